"""The plain install, with no extra. The last test adds one."""

import csv
import json
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest
from support import QUICK, ROOT, as_arguments

from channel_emulator.runs.folder import RunFolder

STATIC = ROOT / "server/cellfed_server/dashboard/static"


@pytest.fixture(scope="module")
def trained(installed):
    installed.run("cellfed", "init", "scenario.toml")
    installed.run("cellfed", "run", "scenario.toml", "--out=runs/first", *as_arguments(QUICK))
    return RunFolder(installed.home / "runs/first")


@pytest.fixture(scope="module")
def swept(installed):
    (installed.home / "study.toml").write_text('[sweep]\npaths = 2\n"cell.density" = [1, 5]\n')
    installed.run("cellfed", "sweep", "study.toml", "--out=runs/study", "--jobs=2", *as_arguments(QUICK))
    return installed.home / "runs/study"


@contextmanager
def dashboard(installed):
    command = installed.command("cellfed", "dashboard", "--port=0")
    with psutil.Popen(
        command, cwd=installed.home, env=installed.environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                yield client
        finally:
            for process in (*server.children(recursive=True), server):  # on Windows it is a launcher
                process.terminate()


def test_it_has_no_plotting_dask_or_test_packages(installed):
    listing = json.loads(installed.run("python", "-m", "pip", "list", "--format=json").stdout)
    names = {package["name"].lower() for package in listing}
    assert {"cellfed", "flwr", "torch"} <= names
    assert not names & {"matplotlib", "dask", "distributed", "ray", "pytest", "hypothesis", "playwright"}
    assert "Usage" in installed.run("cellfed-node", "--help").stdout


def test_it_trains_from_its_own_scenario_and_data(trained):
    summary = trained.summary()
    assert (summary["status"], summary["rounds"]) == ("finished", QUICK["learning.rounds"])
    assert summary["delivered"] > 0


def test_two_real_nodes_give_the_same_model(installed, trained):
    installed.run("cellfed", "run", trained.path / "scenario.toml", "--nodes=2", "--out=runs/nodes")
    summary = RunFolder(installed.home / "runs/nodes").summary()
    assert (summary["failed"], summary["model_sha256"]) == (0, trained.summary()["model_sha256"])


def test_a_sweep_finishes(swept):
    rows = csv.DictReader((swept / "results.csv").read_text(encoding="utf-8").splitlines())
    assert [row["status"] for row in rows] == ["finished"] * 4


def test_the_dashboard_has_its_whole_page(installed, trained, swept):
    with dashboard(installed) as client:
        for path in filter(lambda path: path.is_file(), STATIC.rglob("*")):
            assert client.get(path.relative_to(STATIC).as_posix()).status_code == 200, path
        assert client.get("api/run", params={"run": "first"}).json()["summary"]["status"] == "finished"
        assert len(client.get("api/study", params={"study": "study"}).json()["settings"]) == 2
        assert f"cellfed_round {QUICK['learning.rounds']}" in client.get("metrics").text


@pytest.mark.parametrize(
    ("arguments", "package"),
    [
        (["run", "--set=learning.model=resnet18"], "torchvision"),
        (["sweep", "study.toml", "--out=unused", "--scheduler=tcp://127.0.0.1:0"], "dask[distributed]"),
    ],
)
def test_a_missing_extra_names_its_install_command(installed, swept, arguments, package):
    message = installed.run("cellfed", *arguments, status=2).stderr
    assert f'-m pip install "{package}>=' in message
    assert message.count("\n") == 1


def test_the_named_command_brings_the_extra(installed, swept):
    message = installed.run("cellfed", "report", swept, status=2).stderr
    installed.shell(message.partition("Install it with: ")[2].strip())
    installed.run("cellfed", "report", swept)
    assert list(swept.rglob("*.png"))
