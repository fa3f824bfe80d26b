"""Run a command for as long as our standard input stays open, then end it and all that it started.

The parent holds the other end of that pipe, so this works even when the parent is killed outright.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

GRACE_SECONDS = 3.0
_SURVEY_SECONDS = 1.0


def main(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    released = threading.Event()

    def wait_for_release() -> None:
        os.read(sys.stdin.fileno(), 1)
        released.set()

    def wait_for_child() -> None:
        child.wait()
        released.set()

    for wait in (wait_for_release, wait_for_child):
        threading.Thread(target=wait, daemon=True).start()
    # Looked up as we go: once a process dies, its children can no longer be found through it.
    family: set[psutil.Process] = set()
    while True:
        is_over = released.wait(_SURVEY_SECONDS)
        family = {process for process in family if process.is_running()} | {*psutil.Process().children(True)}
        if is_over:
            break
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(is_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.02)
    return child.wait()


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
