import csv
import json
import subprocess
import sys

import pytest
from support import QUICK, as_arguments, cellfed, scenario, train
from typer.testing import CliRunner

from cellfed_server.cli.main import build_app
from cellfed_server.planning.limits import Limits
from cellfed_server.planning.options import Options
from cellfed_server.planning.pilots import pilot_study
from channel_emulator.errors import InputError
from channel_emulator.scenario_file import load_scenario

APP = build_app()
SPARSE_LOW = as_arguments({"cell.mobility": "low", "cell.density": 0.1})


def invoke(*arguments):
    result = CliRunner().invoke(APP, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def plan(*arguments):
    return json.loads(invoke("plan", "--json", *arguments))


def test_the_default_plan_is_only_json_and_loads_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "cellfed_server", "plan", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "flwr", "matplotlib", "scipy.stats"}
    result = json.loads(done.stdout)
    assert result["theory"] == json.loads(invoke("channel", "--json", "--rounds=1"))["theory"]
    assert result["bound"]["air_seconds"] == result["bound"]["rounds"] * result["theory"]["upload_seconds"]
    assert result["recommended"]["bound"]["air_seconds"] < result["bound"]["air_seconds"]
    assert (result["recommended"]["basis"], result["prediction"]) == ("bound", None)


def test_the_text_says_what_is_a_bound():
    text = invoke("plan", "--set=cell.mobility=low")
    for words in ("Success probability", "Poisson law", "keep their data", "Recommended by the bound"):
        assert words in text
    assert "  PREDICTION" not in text


def test_a_dense_digital_cell_wants_one_subcarrier_near_6_db():
    settings = plan("--scheme=digital", "--set=cell.density=1000")["recommended"]["settings"]
    assert (settings["radio.subcarriers"], settings["radio.sir_threshold_db"]) == (1, 6)


def test_the_search_is_close_to_the_exact_law_on_both_sides_of_0_db():
    options = Options(scenario(), Limits(sir_threshold_db=(-4, 0), subcarriers=(1, 16), schemes=("digital",)))
    for option in options.within_limits:
        exact = options.exact(option.scenario.radio, share=0.3).delivery.law
        # Four standard errors of a share of 0.6, between samples of 1,500 and 4,000. Poisson is 0.19 off.
        assert option.delivery.law.p_nonempty == pytest.approx(exact.p_nonempty, abs=0.06)


def test_the_theory_object_has_the_closed_forms():
    theory = plan("--set=cell.shape=disk", "--set=cell.density=1", "--set=radio.subcarriers=1")["theory"]
    assert theory == pytest.approx(
        {
            "mean_in_cell": 3.1415927,
            "success_probability": 0.2011850,
            "mean_delivered": 0.6320413,
            "p_empty": 0.3679587,
            "p_empty_poisson": 0.5315057,
            "mean_inverse_poisson": 0.8483590,
            "upload_seconds": (582_026 * 16 + 8 * 32) / 1e6,  # with a scale for each of 8 arrays
        }
    )


def test_the_written_plan_keeps_to_the_limits_and_is_never_overwritten(tmp_path):
    limits = ["--threshold-db", -3, 2.5, "--subcarriers", 3, 6, "--fade-cutoff", 1, 2]
    result = plan(*limits, "--set=seed=7", "--out", tmp_path)
    rows = list(csv.DictReader((tmp_path / "settings.csv").read_text().splitlines()))
    digital, analog = ([row for row in rows if row["radio.scheme"] == one] for one in ("digital", "analog"))
    assert {int(row["radio.subcarriers"]) for row in rows} == {3, 4, 6}
    assert {float(row["radio.sir_threshold_db"]) for row in digital} == {-3, -2, -1, 0, 1, 2, 2.5}
    assert {float(row["radio.fade_cutoff"]) for row in analog} == {1, 1.5, 2}
    best = result["recommended"]["bound"]
    assert best["air_seconds"] == min(float(row["air_seconds"]) for row in rows)
    assert load_scenario(tmp_path / "scenario.toml").seed == 7
    assert plan(tmp_path / "scenario.toml")["bound"] == best
    assert (tmp_path / "latency.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="already holds"):
        plan("--out", tmp_path)


def test_where_no_n_meets_the_criterion_the_plan_says_so(tmp_path):
    result = plan(*SPARSE_LOW, "--out", tmp_path / "plan")
    assert (result["bound"]["rounds"], result["bound"]["air_seconds"], result["recommended"]) == (None,) * 3
    assert "delta" in result["bound"]["reason"]
    assert "nothing was written" in result["notes"][-1]
    assert not (tmp_path / "plan").exists()
    assert plan(*SPARSE_LOW, "--delta=0.9")["recommended"]["bound"]["rounds"] > 0


@pytest.mark.parametrize("in_cell", [1e-6, 1e5])
def test_sparse_and_crowded_cells_get_a_plan(in_cell):
    result = plan(f"--set=cell.density={in_cell / 3.4641}", "--set=radio.sir_threshold_db=-3")
    assert 0 < result["recommended"]["bound"]["air_seconds"] < result["bound"]["air_seconds"]


def test_another_radio_is_sampled_and_never_given_the_papers_formulas():
    result = plan("--set=radio.rician_k_db=10", "--subcarriers", 1, 2)
    assert (result["theory"]["success_probability"], result["bound_poisson"]) == (None, None)
    assert result["delivery"]["law"].startswith("sampled")
    assert result["recommended"]["delivery"]["law"].startswith("sampled")
    assert result["bound"]["rounds"] > 0


def test_nothing_is_recommended_outside_the_bounds():
    result = plan("--set=radio.top_fraction=0.01")
    assert "top_fraction" in result["bound"]["reason"]
    assert result["recommended"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--threshold-db", 5, 1], "lower first"),
        (["--subcarriers", 0, 4], "radio.subcarriers = 0"),
        (["--fade-cutoff", "nan", 1], "radio.fade_cutoff = nan"),
        (["--scheme=analogue"], "Did you mean analog"),
        (["--delta=2"], "delta = 2"),
        (["--calibrate=nowhere"], "not a run folder"),
        (["--pilot=pilots"], "needs a target"),
        (["--pilot=pilots", "--set=learning.target_accuracy=0.9", *SPARSE_LOW], "do not cover"),
        (["--pilot=pilots", "--set=learning.target_accuracy=0.9", "--set=cell.density=1e-3"], "denser"),
    ],
)
def test_bad_input_is_refused_with_nothing_written(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        plan(*arguments, "--out=plan")
    assert not list(tmp_path.iterdir())


def test_the_pilots_do_not_depend_on_the_seeds_samples():
    for seed in range(3):
        options = Options(scenario({"seed": seed, "learning.target_accuracy": 0.9}), Limits())
        assert [point.variant for point in pilot_study(options, 1).points] == [
            "pilot 1: digital, 1 sub-carrier, -2 dB",
            "pilot 2: digital, 32 sub-carriers, 14 dB",
            "pilot 3: analog, 1 sub-carrier, cutoff 2",
        ]


def test_real_pilots_give_a_prediction_and_a_scenario_that_reaches_the_target(tmp_path):
    values = QUICK | {"learning.target_accuracy": 0.5, "learning.rounds": 40, "learning.eval_every": 2}
    pilots, common = tmp_path / "pilots", [*as_arguments(values), "--pilot-paths=1"]
    result = plan(*common, "--pilot", pilots, "--out", tmp_path)
    best = result["recommended"]["prediction"]
    assert best["rounds_interval"][0] < best["rounds"] < best["rounds_interval"][1]
    assert best["air_seconds"] < result["prediction"]["air_seconds"]
    assert result["calibration"]["runs"] == 3

    written = {path: path.stat().st_mtime_ns for path in pilots.glob("runs/*/rounds.jsonl")}
    assert plan(*common, "--pilot", pilots, "--calibrate", pilots)["prediction"] == result["prediction"]
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert "Recommended by the prediction" in invoke("plan", *common, "--calibrate", pilots)

    invoke("run", tmp_path / "scenario.toml", "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["rounds_to_target"] is not None


def test_the_share_of_cells_that_miss_is_measured_beside_its_bound(tmp_path):
    values = {"learning.record_gradient_norm": True, "learning.rounds": 2, "cell.mobility": "low"}
    values |= {"cell.density": 0.3}
    folders = [train(tmp_path / str(seed), values | {"seed": seed}) for seed in range(5)]
    means = [folder.summary()["mean_gradient_norm_squared"] for folder in folders]
    heard = sorted(mean for mean in means if mean is not None)
    assert 2 <= len(heard) < 5
    arguments = [tmp_path / "0/scenario.toml", *(f"--measured={folder.path}" for folder in folders)]

    assert plan(*arguments, "--epsilon", heard[0])["measured"]["missed"] == 4
    generous = plan(*arguments, "--epsilon=1e9")
    measured = generous["measured"]
    assert (measured["cells"], measured["missed"]) == (5, 5 - len(heard))
    assert measured["bound"] == pytest.approx(generous["delivery"]["p_empty"])
    assert measured["share_interval"][0] < measured["share"] < measured["share_interval"][1]
    assert "1/L" in invoke("plan", *arguments, "--smoothness=100")
    with pytest.raises(InputError, match=r"cell\.density = 0\.3"):
        plan(*arguments, "--set=cell.density=2")


def test_bad_input_exits_with_2():
    done = cellfed("plan", "--epsilon=0", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: epsilon = 0")
