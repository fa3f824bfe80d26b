"""Child processes that cannot outlive us."""

import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

_LOG_TAIL_BYTES = 2000


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Child:
    """A command on a tether. Its output goes to `log`, or else to ours."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], log: Path | None = None
    ) -> None:
        self._log = log
        with log.open("ab") if log else nullcontext() as output:
            self._tether = subprocess.Popen(
                [sys.executable, "-m", "cellfed_server.local.tether", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,  # Ctrl-C is ours to handle, so that things stop in order
            )

    @property
    def is_running(self) -> bool:
        return self._tether.poll() is None

    def release(self) -> None:
        """Start ending it. `close` also waits."""
        if self._tether.stdin:
            self._tether.stdin.close()

    def close(self) -> None:
        self.release()
        self._tether.wait()

    def last_words(self) -> str:
        return self._log.read_bytes()[-_LOG_TAIL_BYTES:].decode(errors="replace").strip() if self._log else ""
