import json
import shutil
import signal
import subprocess

import psutil
import pytest
from support import CELLFED, finish, wait_until

from cellfed_server.local.tether import is_alive
from cellfed_server.studies.folder import StudyFolder
from cellfed_server.studies.writer import locked
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import RunFolder
from channel_emulator.runs.writer import create_run


def test_a_grid_gives_a_row_a_run_with_the_same_cells_and_no_models(bench):
    bench.write({"paths": 2, "radio.sir_threshold_db": [-5, 10]}, {"seed": 7})
    assert bench.sweep().exit_code == 0
    rows = bench.rows()
    assert [(row["radio.sir_threshold_db"], row["seed"], row["status"]) for row in rows] == [
        (threshold, seed, "finished") for threshold in ("-5", "10") for seed in "78"
    ]
    runs = [RunFolder(bench.out / row["run"]) for row in rows]
    places = [[line["x"] for line, _ in run.follow("cells.jsonl")] for run in runs]
    assert places[0] == places[2] != places[1] == places[3]
    assert not list(bench.out.rglob("*.safetensors"))
    alone = finish(create_run(bench.path / "alone", runs[3].scenario()))
    assert alone["model_sha256"] == rows[3]["model_sha256"]

    bench.sweep("--keep-models")
    assert len(list(bench.out.rglob("model.safetensors"))) == 4


def test_more_values_and_paths_run_only_what_is_new(bench):
    bench.write({"paths": 1, "cell.density": [2]})
    bench.sweep()
    (first,) = bench.rows()
    bench.write({"paths": 2, "cell.density": [1, 2.0]})
    assert "4 runs: 1 done, 3 to do" in bench.sweep().stdout
    assert bench.rows()[2] == first | {"cell.density": "2.0"}
    assert "4 done, 0 to do" in bench.sweep().stdout


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("study.toml", '"learning.samples_per_device" = 10', '"learning.samples_per_device" = 11'),
        ("own.py", "nn.Flatten(),", "nn.Flatten(), nn.Tanh(),"),
        ("own_sizes.py", "4", "7"),
    ],
)
def test_a_change_never_mixes_old_results_with_new_and_can_be_undone(bench, file, old, new):
    bench.write({"paths": 2})
    bench.sweep()
    before, text = bench.rows(), (bench.path / file).read_text()
    (bench.path / file).write_text(text.replace(old, new))
    assert "0 done, 2 to do" in bench.sweep().stdout
    assert not set(bench.column("model_sha256")) & {row["model_sha256"] for row in before}
    assert {f"runs/{run.name}" for run in (bench.out / "runs").iterdir()} == set(bench.column("run"))
    (bench.path / file).write_text(text)
    assert "2 done, 0 to do" in bench.sweep().stdout
    assert bench.rows() == before


def test_a_run_that_fails_or_crashes_spares_the_rest_and_is_tried_again(bench):
    bench.write_trapped(["none", "raise", "crash", "last"], paths=1)
    result = bench.sweep()
    assert result.exit_code == 1
    assert bench.column("status") == ["finished", "failed", "failed", "finished"]
    assert "a slip of the pen" in bench.column("message")[1]
    assert "status 7" in bench.column("message")[2]
    assert "trap=raise, path 0: failed" in result.stdout
    bench.disarm()
    result = bench.sweep()
    assert (result.exit_code, "2 done, 2 to do" in result.stdout) == (0, True)
    assert len(set(bench.column("model_sha256"))) == 1


@pytest.mark.parametrize(("new", "reason"), [(b'"format": 2', "Upgrade"), (b"\0", "is damaged")])
def test_a_damaged_or_newer_run_is_named_and_left_untouched(bench, new, reason):
    bench.write({"paths": 1})
    bench.sweep()
    run = bench.out / bench.column("run")[0]
    (run / "summary.json").write_bytes((run / "summary.json").read_bytes().replace(b'"format": 1', new))
    before = {file: file.read_bytes() for file in run.iterdir()}
    bench.write({"paths": 2})
    result = bench.sweep()
    assert (result.exit_code, bench.column("status")) == (1, ["damaged", "finished"])
    assert "0 done, 1 damaged, 1 to do" in result.stdout and reason in result.stdout
    assert {file: file.read_bytes() for file in run.iterdir()} == before
    shutil.rmtree(run)
    assert bench.sweep().exit_code == 0


def test_divergence_sets_the_exit_status_and_an_empty_cell_does_not(bench):
    bench.write({"cell.density": [0]})
    assert (bench.sweep().exit_code, bench.column("status")) == (0, ["empty_cell"])
    bench.write({"learning.learning_rate": [0.1, 1e12]}, {"learning.model": "mlp"})
    assert (bench.sweep().exit_code, bench.column("status")) == (1, ["finished", "diverged"])


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130)])
def test_a_sweep_that_is_stopped_leaves_no_worker_and_goes_on_to_the_same_results(bench, stop, status):
    study, held = bench.write_trapped(["none", "hold"]), bench.path / "held.json"
    with subprocess.Popen([*CELLFED, "sweep", study, "--out", bench.out, "--jobs", "1"]) as sweep:
        try:
            wait_until(held.exists)
            wait_until(lambda: list(bench.out.rglob("checkpoint.safetensors")))
            worker = psutil.Process(json.loads(held.read_text())["pid"])
            with pytest.raises(InputError, match="Another sweep is writing"):
                bench.sweep()
            sweep.send_signal(stop)
            assert sweep.wait(120) == status
        finally:
            sweep.kill()
    wait_until(lambda: not is_alive(worker))
    begun = {run.name: RunFolder(run).rounds()[0] for run in (bench.out / "runs").iterdir()}
    assert len(begun) == 3

    bench.disarm()
    result = bench.sweep()
    assert (result.exit_code, "2 done, 2 to do" in result.stdout) == (0, True)
    # A first round that was done again would have another wall time.
    assert begun == {name: RunFolder(bench.out / "runs" / name).rounds()[0] for name in begun}
    unbroken, resumed = bench.column("model_sha256")[:2], bench.column("model_sha256")[2:]
    assert unbroken == resumed


def test_studies_in_one_command_share_their_common_runs(bench):
    files = [bench.write({"cell.density": values}, name=name) for name, values in (("a", [1, 2]), ("b", [2]))]
    assert "2 runs: 0 done" in bench.cellfed("sweep", *files, "--out", bench.out, "--jobs", 1).stdout
    assert bench.rows(bench.out / "a" / "results.csv")[1:] == bench.rows(bench.out / "b" / "results.csv")


def test_a_dry_run_estimates_and_writes_nothing(bench):
    bench.write({"paths": 3})
    assert "3 to do. Estimated time: " in bench.sweep("--dry-run").stdout
    assert not bench.out.exists()


@pytest.mark.parametrize(
    ("model", "complaint"), [("own.py:modle", "Did you mean model"), ("lost.py:model", "cannot read")]
)
def test_a_study_that_cannot_start_writes_nothing(bench, model, complaint):
    bench.write({"paths": 2}, {"learning.model": model})
    with pytest.raises(InputError, match=complaint):
        bench.sweep()
    assert not bench.out.exists()


def test_a_folder_in_other_use_is_refused(bench):
    bench.write({"paths": 1})
    bench.out.mkdir()
    (bench.out / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="that no sweep wrote"):
        bench.sweep()
    with locked(StudyFolder(bench.path / "busy")), pytest.raises(InputError, match="Another sweep"):
        bench.sweep(out=bench.path / "busy")
    assert (bench.out / "results.csv").read_text() == "mine"
