import os
import subprocess
import sys
from contextlib import ExitStack, closing
from importlib.util import find_spec

import numpy as np
import pytest
from support import ROOT, finish, wait_until

from cellfed_client.data.catalog import data_root
from cellfed_client.flower_environment import flower_environment
from cellfed_server.local.processes import Child, free_port
from cellfed_server.local.superlink import SuperLink
from channel_emulator.runs.folder import RunFolder
from channel_emulator.runs.writer import create_run
from channel_emulator.scenario_file import load_scenario

EXAMPLES = ROOT / "examples"
SMALL = [
    "learning.dataset=mnist-sample",
    "learning.rounds=3",
    "learning.samples_per_device=10",
    "learning.eval_samples=50",
]


def run_example(path, name, *overrides):
    folder = create_run(path, load_scenario(EXAMPLES / name, overrides))
    finish(folder)
    return folder


def test_the_regression_example_learns_its_own_data(tmp_path):
    summary = run_example(tmp_path, "own-task/scenario.toml").summary()
    assert summary["accuracy"] is None
    assert summary["metric"] > 0.9


def test_outage_at_the_edge_biases_the_non_iid_example(tmp_path):
    by_class = run_example(tmp_path, "non-iid.toml", "learning.rounds=40").rounds()[-1]["class_accuracy"]
    assert np.mean(by_class[:3]) > 0.8 > 0.3 > np.mean(by_class[-3:])


@pytest.mark.parametrize("name", ["urban-lte.toml", "urban-5g.toml", "fast-digital.toml", "fast-analog.toml"])
def test_the_radio_examples_deliver(tmp_path, name):
    summary = run_example(tmp_path, name, *SMALL).summary()
    assert (summary["status"], summary["failed"]) == ("finished", 0)
    assert summary["delivered"] > 0


@pytest.mark.skipif(os.name != "posix", reason="Flower's own programs have been run only on Linux")
def test_the_plain_flower_app_runs_on_stock_supernodes(tmp_path):
    environment, folder = flower_environment(tmp_path), RunFolder(tmp_path / "run")
    with ExitStack() as stack:
        superlink = stack.enter_context(closing(SuperLink(tmp_path)))
        (tmp_path / "config.toml").write_text(
            f'[superlink.here]\naddress = "{superlink.address}"\ninsecure = true\n'
        )
        superlink.wait_until_up()
        for index in range(2):
            command = [
                "flower-supernode",
                "--insecure",
                "--superlink",
                superlink.address,
                "--port",
                str(free_port()),
            ]
            node = Child(
                [*command, "--node-config", f"partition-id={index}"], environment, tmp_path / f"{index}.log"
            )
            stack.enter_context(closing(node))
        config = f'rounds=2 run-folder="{folder.path}"'
        subprocess.run(
            ["flwr", "run", EXAMPLES / "flower-app", "here", "-c", config],
            env=environment,
            check=True,
            timeout=120,
        )
        wait_until(
            lambda: (folder.path / "summary.json").exists() and folder.summary()["status"] == "finished", 240
        )
    assert [line["in_cell"] for line in folder.rounds()] == [2, 2]
    assert (folder.summary()["failed"], folder.summary()["accuracy"] > 0.85) == (0, True)


SIMULATION = """
import socket, sys
assert [name for _, name in socket.if_nameindex()] == ["lo"]
from flwr.serverapp import ServerApp
from flwr.simulation import run_simulation
from plain_app import client_app, server_app

server = ServerApp()

@server.main()
def main(grid, context):
    context.run_config.update({"rounds": 4, "scheme": "analog", "run-folder": sys.argv[1]})
    server_app.app(grid, context)

backend = {"client_resources": {"num_cpus": 1}, "init_args": {"num_cpus": 1, "include_dashboard": False}}
run_simulation(server, client_app.app, 6, backend_config=backend)
"""


@pytest.mark.skipif(sys.platform != "linux" or not find_spec("ray"), reason="needs Ray and namespaces")
def test_the_plain_flower_app_runs_in_flower_s_simulation(tmp_path):
    # Ray calls cloud metadata addresses when it starts, so it gets a network with only loopback.
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this system allows no user namespaces")
    environment = flower_environment(tmp_path) | {"PYTHONPATH": str(EXAMPLES / "flower-app")}
    folder = RunFolder(tmp_path / "run")
    subprocess.run(
        [*isolated, sys.executable, "-Bc", SIMULATION, folder.path], env=environment, check=True, timeout=600
    )
    summary = folder.summary()
    assert (summary["status"], summary["rounds"], summary["failed"]) == ("finished", 4, 0)
    assert summary["accuracy"] > 0.85


@pytest.mark.skipif(not (data_root() / "FashionMNIST").exists(), reason="needs Fashion-MNIST in CELLFED_DATA")
@pytest.mark.parametrize("scheme", ["digital", "analog"])
def test_a_batch_norm_model_learns_fashion_mnist(tmp_path, scheme):
    settings = ["learning.dataset=fashion-mnist", "learning.model=cnn-batchnorm", "learning.rounds=30"]
    settings += ["learning.samples_per_device=32", "learning.eval_samples=300", "learning.learning_rate=0.03"]
    folder = create_run(
        tmp_path, load_scenario(None, [*settings, "cell.density=1", f"radio.scheme={scheme}"])
    )
    assert finish(folder)["accuracy"] > 0.6
