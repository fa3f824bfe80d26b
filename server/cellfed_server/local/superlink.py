"""A Flower SuperLink on a loopback port."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from cellfed_client.allocator import REUSE_FREED_MEMORY
from cellfed_client.flower_environment import flower_environment
from cellfed_server.flower_internals.control import Control
from cellfed_server.local.processes import Child, free_port
from channel_emulator.errors import RunError

START_SECONDS = 180.0
STOCK = ("flower-superlink",)
OF_THE_STATION = (sys.executable, "-Pm", "cellfed_server.flower_internals.superlink")


class SuperLink:
    """It keeps its state in memory: run folders hold all that must last."""

    def __init__(self, home: Path, port: int | None = None, program: Sequence[str] = STOCK) -> None:
        port = port or free_port()
        self.address = f"127.0.0.1:{port}"
        command = [*program, "--insecure", "--host", "127.0.0.1", "--port", str(port)]
        command += ["--disable-runtime-dependency-installation"]
        environment = REUSE_FREED_MEMORY | flower_environment(home) | {"FLWR_LOG_LEVEL": "WARNING"}
        self.process = Child(command, environment, home / "superlink.log")
        self.control = Control(self.address)

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.control.is_up():
            if not self.process.is_running or time.monotonic() > deadline:
                raise RunError(f"The SuperLink did not start.\n{self.process.last_words()}")
            time.sleep(0.05)

    def close(self) -> None:
        self.control.close()
        self.process.close()
