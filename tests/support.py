"""Helpers that many tests share."""

import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from channel_emulator.runs.folder import RunFolder
from channel_emulator.runs.writer import create_run
from channel_emulator.scenario_file import build_scenario

ROOT = Path(__file__).parent.parent
CELLFED = [sys.executable, "-m", "cellfed_server"]
QUICK = {
    "learning.model": "mlp",
    "learning.rounds": 6,
    "learning.eval_every": 3,
    "learning.eval_samples": 200,
    "learning.samples_per_device": 20,
}


def scenario(values=None):
    return build_scenario(values or {})


def finish(folder, cores=None):
    """Train a run to its end in this process, and return its summary."""
    from cellfed_server.training.loop import train_in_process
    from cellfed_server.training.preparation import Prepared
    from cellfed_server.training.roster import own_files

    with closing(Prepared(folder.scenario(), cores, own_files(folder.scenario()))) as prepared:
        return train_in_process(folder, prepared)


def train(path, values=None, cores=None):
    """A quick in-process run."""
    finish(create_run(path, scenario(QUICK | (values or {}))), cores)
    return RunFolder(path)


def as_arguments(values):
    return [
        f"--set={key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in values.items()
    ]


def cellfed(*arguments, **options):
    return subprocess.run(
        [*CELLFED, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value
