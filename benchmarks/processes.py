"""Start a contender's processes, watch their memory, and end them."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from cellfed_client.flower_environment import flower_environment

ROOT = Path(__file__).parent.parent
CELLFED = (sys.executable, "-m", "cellfed_server")
_LOOK_SECONDS = 0.2
_PATIENCE_SECONDS = 1800


class Bench:
    """A scratch folder, and the processes started in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.environment = flower_environment(folder) | {"PYTHONPATH": str(ROOT)}
        self.started: list[psutil.Popen] = []
        self.log = folder / "log"

    def start(self, *command: object) -> psutil.Popen:
        with self.log.open("ab") as log:
            words = list(map(str, command))
            self.started.append(
                psutil.Popen(words, stdout=log, stderr=log, env=self.environment, cwd=self.folder)
            )
        return self.started[-1]

    def run(self, *command: object, status: int = 0) -> str:
        words = list(map(str, command))
        done = subprocess.run(words, capture_output=True, text=True, env=self.environment, cwd=self.folder)
        if done.returncode != status:
            raise RuntimeError(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr[-3000:]}")
        return done.stdout

    def wait(self, is_done: Callable[[], bool], watched: Callable[[], list[psutil.Process]] = list) -> int:
        """Return the most resident bytes that any watched process held, with its children."""
        peak, deadline = 0, time.monotonic() + _PATIENCE_SECONDS
        while not is_done():
            if any(process.poll() for process in self.started) or time.monotonic() > deadline:
                raise RuntimeError(f"A contender failed:\n{self.log.read_text()[-3000:]}")
            with suppress(psutil.Error):
                peak = max(peak, max(map(resident_bytes, watched()), default=0))
            time.sleep(_LOOK_SECONDS)
        return peak


def family(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def resident_bytes(process: psutil.Process) -> int:
    return sum(one.memory_info().rss for one in family(process))


def as_options(settings: Mapping[str, object]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


@contextmanager
def fresh_bench() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as folder:
        bench = Bench(Path(folder))
        try:
            yield bench
        finally:
            left = [one for process in bench.started if process.poll() is None for one in family(process)]
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            for process in bench.started:
                process.wait()
