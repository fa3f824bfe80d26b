"""The real command, with real processes."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress

import psutil
import pytest
from support import CELLFED, QUICK, ROOT, as_arguments, cellfed, finish, scenario, train, wait_until

from cellfed_server.local.cluster import LocalCluster
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import RunFolder

LONG = QUICK | {"learning.rounds": 40, "fleet.time_scale": 0.002}


@contextmanager
def running(*arguments):
    """Yields the process, and a function that lists everything alive that it started."""
    mark = uuid.uuid4().hex

    def family():
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CELLFED_TEST_MARK") == mark:
                    found.append(process)
        return found

    environment = os.environ | {"CELLFED_TEST_MARK": mark}
    with subprocess.Popen(
        [*CELLFED, *map(str, arguments)], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, family
        finally:
            process.kill()


def has_rounds(path, count):
    return lambda: len(RunFolder(path).rounds()) >= count


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "cell.densty=3"], "Did you mean cell.density?"),
        (["run", "--set", "radio.bits=many"], "radio.bits = 'many'"),
        (["run", "missing.toml"], "missing.toml"),
        (["run", "--set", "radio.scheduler=nope.py:rule"], "nope.py"),
        (
            ["run", "--nodes", "2", "--set", "fleet.population=nodes", "--set", "fleet.devices=3"],
            "Make them equal",
        ),
        (["run", "--set", "learning.dataset=./nothing.npz"], "nothing.npz"),
        (["resume", "."], "not a run folder"),
        (["channel", "--json", "--set", "cell.density=-1"], "cell.density = -1"),
    ],
)
def test_bad_input_is_one_message_and_nothing_is_written(tmp_path, arguments, message):
    done = cellfed(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_more_nodes_than_the_memory_holds_are_refused_before_any_starts(monkeypatch):
    small = psutil.virtual_memory()._replace(total=2**30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: small)
    with pytest.raises(InputError, match=r"--nodes 5: .* at most 4"):
        LocalCluster(scenario(), 5)


def test_a_folder_that_holds_a_run_is_left_alone(tmp_path):
    before = (train(tmp_path).path / "summary.json").read_bytes()
    refused, resumed = cellfed("run", "--out", tmp_path), cellfed("resume", tmp_path)
    assert (refused.returncode, "already holds" in refused.stderr) == (2, True)
    assert (resumed.returncode, "Finished after 6 rounds" in resumed.stdout) == (0, True)
    assert (tmp_path / "summary.json").read_bytes() == before


def test_init_writes_a_scenario_and_never_overwrites_one(tmp_path):
    assert [cellfed("init", "mine.toml", cwd=tmp_path).returncode for _ in range(2)] == [0, 2]
    answer = json.loads(cellfed("channel", "mine.toml", "--json", "--rounds", 10, cwd=tmp_path).stdout)
    assert answer["theory"]["upload_seconds"] == pytest.approx(582_026 * 16 * 8 / 1e6, rel=1e-3)


def test_help_loads_nothing_slow():
    program = "import sys; from cellfed_server.cli.main import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "torch", "flwr", "matplotlib", "fastapi"} & set(loaded)


def test_kill_9_and_resume_give_the_same_model_and_every_round_once(tmp_path):
    expected = train(tmp_path / "whole", LONG | {"fleet.time_scale": 0})
    with running("run", "--out", tmp_path / "run", *as_arguments(LONG)):
        wait_until(has_rounds(tmp_path / "run", 10))
    folder = RunFolder(tmp_path / "run")
    assert folder.summary()["rounds"] < len(folder.rounds()) < 40
    assert cellfed("resume", folder.path).returncode == 0
    assert [line["round"] for line in folder.rounds()] == list(range(1, 41))
    assert folder.summary()["model_sha256"] == expected.summary()["model_sha256"]


@pytest.mark.parametrize(
    ("nodes", "values"),
    [
        (1, {"radio.scheme": "analog"}),
        (3, {"radio.bits": 5}),
        (
            2,
            {
                "radio.scheme": "analog",
                "fleet.population": "nodes",
                "fleet.devices": 2,
                "radio.fade_cutoff": 0.5,
            },
        ),
    ],
)
def test_real_nodes_give_the_in_process_model_and_leave_nothing_behind(tmp_path, monkeypatch, nodes, values):
    expected = train(tmp_path / "here", values)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with running("run", "--nodes", nodes, "--out", tmp_path / "run", *as_arguments(QUICK | values)) as (
        process,
        family,
    ):
        assert process.wait(300) == 0
        assert family() == []
    summary = RunFolder(tmp_path / "run").summary()
    assert (summary["model_sha256"], summary["failed"]) == (expected.summary()["model_sha256"], 0)
    assert not (tmp_path / "home" / ".flwr").exists()
    fleet = json.loads((tmp_path / "run" / "fleet.json").read_text())["nodes"]
    assert sum(node["updates"] for node in fleet) == summary["delivered"]
    assert len([node for node in fleet if node["updates"]]) == nodes
    if "radio.bits" in values:
        assert sum(node["bytes_up"] for node in fleet) == pytest.approx(
            summary["delivered"] * 199_210 * 5 / 8, rel=0.01
        )


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_ctrl_c_or_a_crash_leaves_nothing_running_and_a_run_that_resumes(tmp_path, ending):
    from channel_emulator.runs.writer import create_run
    from channel_emulator.scenario_file import load_scenario

    example = ROOT / "examples" / "own-task" / "scenario.toml"
    expected = finish(create_run(tmp_path / "whole", load_scenario(example)))
    with running("run", example, "--nodes", 1, "--out", tmp_path / "run") as (process, family):
        wait_until(has_rounds(tmp_path / "run", 2), 300)
        assert len(family()) > 4
        process.send_signal(getattr(signal, ending))
        assert process.wait(60) == (130 if ending == "SIGINT" else -9)
        wait_until(lambda: not family(), 30)
    assert finish(RunFolder(tmp_path / "run"))["model_sha256"] == expected["model_sha256"]


def test_two_runs_at_once_share_no_port_and_no_folder(tmp_path):
    command = [*CELLFED, "run", "--nodes=1", *as_arguments(QUICK)]
    runs = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
    assert [run.wait(600) for run in runs] == [0, 0]
    first, second = (RunFolder(path).summary() for path in (tmp_path / "runs").iterdir())
    assert (first["status"], first["model_sha256"]) == ("finished", second["model_sha256"])
