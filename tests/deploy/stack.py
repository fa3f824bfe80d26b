"""A copy of the checkout under `docker compose`, as a user who is not root would have it."""

import json
import os
import secrets
import shutil
import subprocess

import docker
from support import ROOT, wait_until

from channel_emulator.runs.folder import RunFolder

BASE_IMAGE = os.environ.get("BASE_IMAGE", "python:3.11-slim-bookworm")
OWNER = 1234 if os.geteuid() == 0 else os.geteuid()
_KILL = """
import psutil, sys
others = (one for one in psutil.process_iter() if one.pid not in (1, psutil.Process().pid))
next(one for one in others if any(sys.argv[1] in word for word in one.cmdline()[1:3])).kill()
"""


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


class Stack:
    def __init__(self, folder):
        self.folder, self.project = folder, f"cellfed-test-{secrets.token_hex(3)}"
        self.engine, self.files = docker.from_env(), ["docker-compose.yml"]
        self.variables = {key: value for key, value in os.environ.items() if not key.startswith("CELLFED_")}
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
            if (ROOT / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, folder / name)
                if os.geteuid() == 0:
                    os.chown(folder / name, OWNER, OWNER)
        folder.chmod(0o755)
        if (ROOT / "wheelhouse").is_dir():
            shutil.copytree(ROOT / "wheelhouse", folder / "wheelhouse", copy_function=link_or_copy)

    def close(self):
        self.compose("down", "--volumes", "--rmi=local", "--timeout=1")
        self.engine.close()

    def reset(self):
        """Keep only the images."""
        print(self.compose("logs", "--tail=40"))  # shown when the test has failed
        self.compose("down", "--volumes", "--timeout=1")
        shutil.rmtree(self.folder / "runs", ignore_errors=True)
        self.files = self.files[:1]
        self.variables = {
            key: value for key, value in self.variables.items() if not key.startswith("CELLFED_")
        }

    def compose(self, *arguments):
        command = ["docker", "compose", "-p", self.project, *(f"--file={name}" for name in self.files)]
        done = subprocess.run(
            [*command, *arguments], cwd=self.folder, env=self.variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def up(self, *arguments, **variables):
        self.variables |= variables
        self.compose("up", "--detach", "--wait", "--wait-timeout=600", *arguments)

    def containers(self, service):
        labels = [f"com.docker.compose.project={self.project}", f"com.docker.compose.service={service}"]
        return sorted(self.engine.containers.list(filters={"label": labels}), key=lambda one: one.name)

    @property
    def station(self):
        return self.containers("station")[0]

    def state(self):
        return json.loads((self.folder / "runs/station.json").read_text())

    def online(self):
        return {node["name"] for node in self.state()["nodes"] if node["online"]}

    def run(self):
        return RunFolder(self.folder / "runs" / wait_until(lambda: self.state()["run"]))

    def undisturbed_model(self, scenario):
        """In process, and in the same image, since another torch would give other bits."""
        execute(self.station, "cellfed", "run", scenario, "--out=/tmp/reference", "--set=fleet.time_scale=0")
        return json.loads(execute(self.station, "cat", "/tmp/reference/summary.json"))["model_sha256"]


def execute(container, *command, **options):
    status, output = container.exec_run(list(command), **options)
    assert status == 0, output.decode()
    return output.decode()


def crash(container, program):
    """From inside, as a real crash is. After `docker kill`, Docker restarts nothing."""
    container.exec_run(["python", "-c", _KILL, program])


def wait_for_log(container, text, seconds=120):
    wait_until(lambda: text in container.logs().decode(), seconds)
