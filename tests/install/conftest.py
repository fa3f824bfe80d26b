"""cellfed, installed as a user installs it: with pip, in a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import ROOT


def pytest_addoption(parser):
    parser.addoption("--python", default=sys.executable, help="The interpreter to install for.")
    parser.addoption("--from", default="wheel", choices=["wheel", "git"], help="git takes the last commit.")
    parser.addoption("--torch", default="", help="A requirement that picks a build of torch.")


@dataclass(frozen=True)
class Installation:
    home: Path

    @property
    def environment(self):
        """Not activated, so that a program looked up on PATH alone is missed."""
        dropped = ("PYTHONPATH", "VIRTUAL_ENV", "CELLFED_DATA")
        kept = {name: value for name, value in os.environ.items() if name not in dropped}
        folders = [folder for folder in os.get_exec_path() if not shutil.which("flwr", path=folder)]
        return kept | {"PATH": os.pathsep.join(folders)}

    def command(self, program, *arguments):
        scripts = self.home / "venv" / ("Scripts" if os.name == "nt" else "bin")
        return [str(scripts / program), *map(str, arguments)]

    def run(self, program, *arguments, status=0):
        return self.shell(self.command(program, *arguments), status)

    def shell(self, command, status=0):
        result = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=self.home,
            env=self.environment,
            capture_output=True,
            errors="replace",
            timeout=1800,
        )
        assert result.returncode == status, result.stdout[-3000:] + result.stderr[-3000:]
        return result


@pytest.fixture(scope="session")
def installed(request, tmp_path_factory):
    option, new = request.config.getoption, Installation(tmp_path_factory.mktemp("café home"))
    subprocess.run([option("python"), "-m", "venv", new.home / "venv"], check=True)
    if option("from") == "git":
        source = f"git+{ROOT.as_uri()}"
    else:
        new.run("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir=dist", ROOT)
        (source,) = new.home.glob("dist/*.whl")
    new.run("python", "-m", "pip", "install", "--no-compile", source, *option("torch").split())
    yield new
    shutil.rmtree(new.home / "venv", ignore_errors=True)  # gigabytes, which pytest would keep
