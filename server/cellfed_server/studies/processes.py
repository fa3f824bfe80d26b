"""Worker processes, kept between runs because loading torch takes seconds."""

import os
import queue
import subprocess
import sys
from contextlib import suppress

from cellfed_server.studies.orders import Answer, Order

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerProcesses:
    """Each thread that calls `ask` has a process to itself, so a crash takes only its own run."""

    def __init__(self) -> None:
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._all: list[subprocess.Popen[bytes]] = []
        self._is_closed = False

    def start_ahead(self, count: int) -> None:
        for _ in range(count):
            self._idle.put(self._start())

    def ask(self, order: Order) -> Answer:
        try:
            process = self._idle.get_nowait()
        except queue.Empty:
            process = self._start()
        assert process.stdin and process.stdout
        with suppress(OSError):
            process.stdin.write(order.model_dump_json().encode() + b"\n")
            process.stdin.flush()
            if line := process.stdout.readline():
                self._idle.put(process)
                return Answer.model_validate_json(line)
        return Answer(error=f"Its process died with status {process.wait()}. Was it out of memory?")

    def close(self) -> None:
        self._is_closed = True
        for process in self._all:
            process.kill()
        for process in self._all:
            process.wait()

    def _start(self) -> "subprocess.Popen[bytes]":
        # -P keeps the working directory off the import path, and -B keeps caches out of the user's folders.
        command = [sys.executable, "-P", "-B", "-m", "cellfed_server.studies.worker"]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=_ONE_THREAD | dict(os.environ))
        self._all.append(process)
        if self._is_closed:
            process.kill()
        return process
