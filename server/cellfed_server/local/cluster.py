"""`--nodes N`: train on an unmodified SuperLink and N node processes, and leave nothing running."""

import math
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import httpx
import psutil

from cellfed_client.flower_environment import flower_environment
from cellfed_client.machine import usable_cores
from cellfed_server.local.processes import Child
from cellfed_server.local.superlink import SuperLink
from cellfed_server.training.roster import device_names, own_files
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder
from channel_emulator.scenario import Scenario

_WATCH_SECONDS = 0.25
LEAST_NODE_BYTES = 250_000_000
"""With a CPU build of torch. A CUDA build takes twice that."""


class LocalCluster:
    """The processes start at once, so that they load while the caller checks its input."""

    def __init__(self, scenario: Scenario, node_count: int) -> None:
        if node_count > (room := psutil.virtual_memory().total // LEAST_NODE_BYTES):
            raise InputError(
                f"--nodes {node_count}: this machine's memory holds at most {room}. Use fewer, since a node "
                "hosts any number of Poisson devices, or train in process."
            )
        is_pinned = scenario.fleet.population == "nodes"
        names = (
            device_names(scenario, node_count) if is_pinned else [f"node-{n + 1}" for n in range(node_count)]
        )
        files, cores = own_files(scenario), min(usable_cores(), math.ceil(2 * usable_cores() / node_count))
        with ExitStack() as stack:
            home = Path(
                stack.enter_context(
                    tempfile.TemporaryDirectory(prefix="cellfed-", ignore_cleanup_errors=True)
                )
            )
            self.superlink = stack.enter_context(closing(SuperLink(home)))
            self._nodes = []
            for number, name in enumerate(names):
                command = [
                    sys.executable,
                    "-m",
                    "cellfed_client.node_cli",
                    f"--station={self.superlink.address}",
                ]
                command += [
                    f"--name={name}",
                    f"--cores={cores}",
                    *([f"--data={files[name]}"] if files else []),
                ]
                node = Child(command, flower_environment(home), home / f"node-{number}.log")
                self._nodes.append(stack.enter_context(closing(node)))
            self._stack = stack.pop_all()

    def close(self) -> None:
        for child in (self.superlink.process, *self._nodes):
            child.release()
        self._stack.close()

    def train(self, folder: RunFolder) -> dict[str, Any]:
        """Run the ServerApp on `folder`, and return the summary that it leaves."""
        self.superlink.wait_until_up()
        config: dict[str, Any] = {"folder": str(folder.path.absolute()), "wait-for-nodes": len(self._nodes)}
        try:
            run_id = self.superlink.control.start_run(config)
            while (summary := folder.summary())["status"] not in FINAL_STATUSES:
                if reason := self.superlink.control.why_ended(run_id):
                    if folder.summary()["status"] not in FINAL_STATUSES:
                        raise RunError(folder.summary()["message"] or f"The ServerApp ended: {reason}")
                    continue
                dead = [node for node in self._nodes if not node.is_running]
                if len(dead) == len(self._nodes) or (dead and summary["status"] == "waiting"):
                    raise RunError(f"{len(dead)} of the nodes have ended.\n{dead[0].last_words()}")
                time.sleep(_WATCH_SECONDS)
        except httpx.HTTPError as error:
            raise RunError(f"The SuperLink has ended.\n{self.superlink.process.last_words()}") from error
        return summary
