import csv
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomli_w
from typer.testing import CliRunner

from cellfed_server.cli.main import build_app
from cellfed_server.studies import runners
from cellfed_server.studies.processes import WorkerProcesses

BASE = {
    "learning.model": "own.py:model",
    "learning.rounds": 6,
    "learning.eval_every": 3,
    "learning.eval_samples": 100,
    "learning.samples_per_device": 10,
}


@dataclass
class Bench:
    """A user's folder, with their own code, and the commands that they run in it."""

    path: Path

    @property
    def out(self):
        return self.path / "out"

    def write(self, sweep, settings=None, name="study"):
        file = self.path / f"{name}.toml"
        file.write_text(tomli_w.dumps(BASE | (settings or {}) | {"sweep": sweep}))
        return file

    def write_trapped(self, traps, paths=2):
        """A study whose rule springs each of `traps` for as long as the file `armed` exists."""
        (self.path / "armed").touch()
        rule = {"radio.scheduler": "own.py:schedule", "radio.scheduler_params.notes": str(self.path)}
        return self.write({"paths": paths, "radio.scheduler_params.trap": traps}, rule)

    def disarm(self):
        (self.path / "armed").unlink()

    def cellfed(self, *arguments):
        return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)

    def sweep(self, *options, out=None):
        where = () if "--scheduler" in options else ("--jobs", 1)
        return self.cellfed("sweep", self.path / "study.toml", "--out", out or self.out, *where, *options)

    def rows(self, file=None):
        with (file or self.out / "results.csv").open(encoding="utf-8", newline="") as lines:
            return list(csv.DictReader(lines))

    def column(self, name, out=None):
        return [row[name] for row in self.rows((out or self.out) / "results.csv")]


@pytest.fixture
def bench(tmp_path):
    for file in (Path(__file__).parent / "user").glob("*.py"):
        shutil.copy(file, tmp_path)
    return Bench(tmp_path)


@pytest.fixture(scope="session")
def lasting_processes():
    with closing(WorkerProcesses()) as processes:
        yield processes


@pytest.fixture(autouse=True)
def share_one_worker(lasting_processes, monkeypatch):
    """Sweeps in this process share a real worker, so that torch is loaded once."""

    class Lent:
        ask = lasting_processes.ask

        def start_ahead(self, count):
            pass

        def close(self):
            pass

    monkeypatch.setattr(runners, "WorkerProcesses", Lent)
