"""Runs on a station without Docker."""

import subprocess
import sys
import time
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from deploy.lab import HERE, SMALL, finished, fleet, last_cell
from support import ROOT, as_arguments, train, wait_until

from cellfed_client.flower_environment import flower_environment
from cellfed_server.local.processes import free_port
from cellfed_server.local.tether import is_alive
from cellfed_server.station import kit
from cellfed_server.station.home import Home
from channel_emulator.runs.folder import RunFolder
from channel_emulator.transmission import Status

NAMED = SMALL | {"fleet.population": "nodes", "fleet.devices": 2, "radio.scheme": "ideal"}
PACED = {"radio.compute_seconds": 0.2, "fleet.time_scale": 1, "radio.scheme": "ideal"}
ODD_NODES = [sys.executable, HERE / "odd_nodes.py"]


def test_a_run_waits_is_joined_stopped_and_resumed_at_a_new_address(lab, tmp_path):
    values = SMALL | PACED | {"learning.rounds": 150}
    lab.start_station()
    assert "no run to stop" in lab.cellfed("stop", status=2)
    run = lab.submit(values)
    lab.station.wait_for("Waiting for nodes: 0 of 1 ready")
    assert run.summary()["status"] == "waiting"
    assert "cellfed stop" in lab.cellfed("submit", ROOT / "deploy/default.toml", status=2)

    late_kit, first = lab.kit("pi-2"), lab.start_node("pi-1")
    wait_until(run.rounds)
    second = lab.start_node(late_kit.name)
    wait_until(lambda: fleet(run).get("pi-2", {}).get("updates"))
    assert f"cellfed submit {run.path}" in lab.cellfed("stop")
    assert run.summary()["status"] == "stopped"

    family = lab.station.family()
    lab.station.process.terminate()
    assert lab.station.process.wait(60) == 0
    wait_until(lambda: not any(map(is_alive, family)))
    first.kill()
    second.kill()
    lab.port = free_port()
    lab.start_station().wait_for("nothing to train")
    lab.start_node("pi-1")
    lab.cellfed("submit", run.path)
    reference = train(tmp_path / "reference", values | {"fleet.time_scale": 0})
    assert finished(run)["model_sha256"] == reference.summary()["model_sha256"]


def test_a_spoiled_reply_counts_as_failed_and_never_reaches_the_model(lab):
    values = NAMED | {"learning.rounds": 8, "fleet.train_all": True}
    lab.start_station()
    lab.start_node("good")
    models = set()
    for behaviour in ("faulty", "crashing"):
        lab.cellfed("enroll", "odd", "--replace")
        odd = lab.start(behaviour, [*ODD_NODES, behaviour, lab.kit("odd")])
        run = lab.submit(values)
        models.add(finished(run)["model_sha256"])
        assert [(line["delivered"], line["failed"]) for line in run.rounds()] == [(1, 1)] * 8
        odd.kill()
    assert len(models) == 1, "as if the node had sent nothing at all"


def test_a_slow_board_counts_until_the_deadline(lab):
    lab.start_station()
    lab.start_node("quick")
    slow = lab.start_node("slow")
    for deadline_seconds, hold_seconds, failed in ((3600, 30, False), (8, 12, True)):
        run = lab.submit(NAMED | PACED | {"learning.rounds": 20, "fleet.deadline_seconds": deadline_seconds})
        wait_until(run.rounds)
        (slow.folder / "hold").touch()
        wait_until((slow.folder / "holding").exists)
        time.sleep(hold_seconds)  # 30 s is longer than a silent node is waited for
        for name in ("hold", "holding"):
            (slow.folder / name).unlink()
        assert bool(finished(run)["failed"]) == failed
        assert max(b["wall_seconds"] - a["wall_seconds"] for a, b in pairwise(run.rounds())) > min(
            hold_seconds, deadline_seconds
        )


def test_a_restarted_board_is_the_same_device_with_its_own_files(lab, tmp_path):
    files, generator = tmp_path / "files", np.random.default_rng(0)
    files.mkdir()
    for name in ("pi-1", "pi-2"):
        np.savez(files / name, x=generator.integers(256, size=(30, 28, 28), dtype="u1"), y=np.arange(30) % 10)
    values = NAMED | {"learning.partition": "local", "learning.rounds": 20}
    boards = [lab.start_node(path.stem, f"--data={path}") for path in files.iterdir()]
    lab.start_station()
    run = lab.submit(values | PACED | {"radio.compute_seconds": 0.5})
    wait_until(lambda: run.summary()["rounds"])
    for process in (lab.station, *boards):  # a power cut
        process.kill()
    assert run.summary()["status"] != "finished"
    for path in sorted(files.iterdir(), reverse=True):
        lab.start_node(path.stem, f"--data={path}")
    lab.start_station()
    reference = train(
        tmp_path / "reference", values | {"fleet.data_dir": str(files), "radio.scheme": "ideal"}
    )
    assert finished(run)["model_sha256"] == reference.summary()["model_sha256"]


def test_the_demo_is_paced_and_shows_an_unplugged_board(lab):
    lab.start_station()
    boards = {name: lab.start_node(name) for name in ("pi-1", "pi-2")}
    run = lab.submit({"fleet.devices": 2}, ROOT / "examples/demo.toml")
    wait_until(lambda: len(run.rounds()) >= 6)
    rounds = run.rounds()
    assert rounds[0]["air_seconds"] == pytest.approx(2, rel=0.1)
    assert min(b["wall_seconds"] - a["wall_seconds"] for a, b in pairwise(rounds)) == pytest.approx(
        2, rel=0.2
    )
    assert sum(line["delivered"] for line in rounds) > 0.7 * 2 * len(rounds)

    boards["pi-2"].kill()
    wait_until(lambda: last_cell(run)["pi-2"] == Status.FAILED, seconds=30)
    down_from = len(run.rounds())
    wait_until(lambda: len(run.rounds()) >= down_from + 2)
    assert [line["failed"] for line in run.rounds()[down_from - 1 :]] == [1] * (
        len(run.rounds()) - down_from + 1
    )
    lab.start_node("pi-2")
    wait_until(lambda: last_cell(run)["pi-2"] != Status.FAILED, seconds=30)
    places = {(*line["name"], *line["x"], *line["y"]) for line, _ in run.follow("cells.jsonl")}
    assert places == {("pi-1", "pi-2", 0.25, -0.3, 0.1, 0.4)}


def test_flwr_run_trains_on_a_stock_supernode_beside_ours(lab, tmp_path):
    values = SMALL | {"learning.rounds": 2, "radio.scheme": "ideal"}
    reference = train(tmp_path / "reference", values)
    lab.start_station()
    lab.start_node("ours")
    stock = lab.kit("stock")
    command = ["flower-supernode", f"--superlink={lab.address}", f"--port={free_port()}"]
    command += [f"--root-certificates={stock}/ca.crt", f"--auth-supernode-private-key={stock}/node.key"]
    wait_until(lambda: "stock" in [node["name"] for node in lab.state()["nodes"]])
    lab.start("stock", command)
    (tmp_path / "config.toml").write_text(
        f'[superlink]\ndefault = "cellfed"\n[superlink.cellfed]\n'
        f'address = "127.0.0.1:{lab.control_port}"\ninsecure = true\n'
    )
    config = f"scenario='{reference.path}/scenario.toml' wait-for-nodes=2"
    command = ["flwr", "run", ".", "cellfed", "--run-config", config]
    subprocess.run(command, cwd=ROOT, env=flower_environment(tmp_path), check=True, timeout=300)
    run = RunFolder(wait_until(lambda: next(lab.runs.glob("*/summary.json"), None)).parent)
    assert finished(run)["model_sha256"] == reference.summary()["model_sha256"]
    assert fleet(run)["stock"]["updates"] and fleet(run)["ours"]["updates"]


def test_an_idle_station_with_32_nodes_uses_under_a_tenth_of_a_core(lab):
    kits = [lab.folder / f"pi-{number}" for number in range(32)]
    for folder in kits:
        kit.enroll(Home(lab.home), folder.name, lab.address, False, partial(kit.write_folder, folder))
    lab.start_station()
    lab.start("nodes", [*ODD_NODES, "idle", *kits])
    wait_until(lambda: len(lab.online()) == 32)
    time.sleep(45)  # the nodes slow down to their idle pace

    def cpu_seconds():
        return sum(sum(process.cpu_times()[:4]) for process in lab.station.family())

    before, started = cpu_seconds(), time.monotonic()
    time.sleep(30)
    cores = (cpu_seconds() - before) / (time.monotonic() - started)
    print(f"The idle station used {cores:.3f} of a core.")
    assert len(lab.online()) == 32
    assert cores < 0.1


def test_a_bad_scenario_ends_the_station_at_once(lab):
    options = [f"--runs={lab.runs}", "--host=127.0.0.1", f"--port={lab.port}"]
    options += [f"--control-port={lab.control_port}", *as_arguments({"learning.model": "nope"})]
    message = lab.cellfed("station", *options, status=2)
    assert "learning.model" in message and "Traceback" not in message
    assert not lab.runs.exists()
