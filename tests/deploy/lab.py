"""A station and its nodes as processes on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from support import CELLFED, QUICK, ROOT, as_arguments, cellfed, wait_until

from cellfed_client.flower_environment import flower_environment
from cellfed_server.local.processes import free_port
from cellfed_server.local.tether import is_alive
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder

HERE = Path(__file__).parent
NODE = [sys.executable, "-m", "cellfed_client.node_cli", "--cores=1"]
SMALL = QUICK | {"learning.model": f"{HERE / 'pausable_model.py'}:build"}


class Process:
    def __init__(self, command, folder, environment=None):
        """`folder` takes its log and its temporary files."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        environment = flower_environment(folder / "flower") | {"TMPDIR": str(folder)} | (environment or {})
        with (folder / "log").open("wb") as log:
            self.process = psutil.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            )

    def log(self):
        return (self.folder / "log").read_text()

    def wait_for(self, text, seconds=120):
        wait_until(lambda: text in self.log() or self.process.poll() is not None, seconds)
        assert text in self.log()

    def family(self):
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def descendant(self, program):
        """The oldest process under this one whose own command line names `program`."""
        for process in sorted(self.family()[1:], key=lambda process: process.pid):
            with suppress(psutil.Error):
                if any(program in word for word in process.cmdline()[:3]):
                    return process
        return None

    def kill(self):
        family = self.family()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_until(lambda: not any(map(is_alive, family)))


class Lab:
    def __init__(self, folder):
        self.folder, self.home, self.runs = folder, folder / "home", folder / "runs"
        self.port, self.control_port = free_port(), free_port()
        self.processes = []

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def close(self):
        for process in self.processes:
            process.kill()

    def start(self, name, command, environment=None):
        self.processes.append(Process(command, self.folder / "processes" / name, environment))
        return self.processes[-1]

    def start_station(self, *arguments):
        options = [f"--home={self.home}", f"--runs={self.runs}", "--host=127.0.0.1", f"--port={self.port}"]
        command = [*CELLFED, "station", *options, f"--control-port={self.control_port}", *arguments]
        self.station = self.start("station", command)
        self.station.wait_for("The station is up", 300)
        return self.station

    def cellfed(self, *arguments, status=0):
        done = cellfed(*arguments, f"--home={self.home}", env=os.environ | {"CELLFED_KITS": str(self.folder)})
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    def kit(self, name):
        if not (self.folder / name).exists():
            self.cellfed("enroll", name, f"--address={self.address}")
        return self.folder / name

    def start_node(self, name, *arguments):
        return self.start(name, [*NODE, self.kit(name), f"--station={self.address}", *arguments])

    def submit(self, values, scenario=ROOT / "deploy/default.toml"):
        return RunFolder(Path(self.cellfed("submit", scenario, *as_arguments(values)).strip()))

    def state(self):
        with suppress(FileNotFoundError):
            return json.loads((self.runs / "station.json").read_text())
        return {"nodes": [], "run": None}

    def online(self):
        return {node["name"] for node in self.state()["nodes"] if node["online"]}


def finished(run, seconds=300):
    wait_until(lambda: run.summary()["status"] in FINAL_STATUSES, seconds)
    assert run.summary()["status"] == "finished"
    return run.summary()


def fleet(run):
    """fleet.json's nodes by name."""
    with suppress(FileNotFoundError):
        return {node["name"]: node for node in json.loads((run.path / "fleet.json").read_text())["nodes"]}
    return {}


def last_cell(run):
    """The status of each named device in the latest round."""
    lines = [line for line, _ in run.follow("cells.jsonl")]
    return dict(zip(lines[-1]["name"], lines[-1]["status"], strict=True)) if lines else {}
