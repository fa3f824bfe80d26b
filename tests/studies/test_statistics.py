"""Studies whose curves are written here, so that every average can be worked out apart."""

import json
import math

import numpy as np
import pytest
from scipy import stats

from cellfed_server.studies.averages import curve_rows, setting_row
from cellfed_server.studies.curves import Curves, SamplePath
from cellfed_server.studies.differences import difference_row, pairs
from cellfed_server.studies.folder import Manifest, PointRecord, StudyFolder
from cellfed_server.studies.intervals import Interval
from cellfed_server.studies.settings import read_study
from channel_emulator.runs.writer import create_run
from channel_emulator.scenario_file import build_scenario

EVERY, SLOT_SECONDS, ROUND_ENERGY = 10, 2.0, 3.0
SETTINGS = {"learning.rounds": 30, "learning.eval_every": EVERY, "learning.target_accuracy": 0.8}
RISING = [[0.5, 0.7, 0.9], [0.6, 0.9, 0.95], [0.4, 0.5, 0.76]]


def write_run(path, settings, accuracies, status="finished"):
    """`accuracies` has one for each evaluation. An empty cell ends after its first round."""
    folder, every = create_run(path, build_scenario(SETTINGS | settings)), EVERY
    if status == "empty_cell":
        every = 1
    rounds = every * len(accuracies)
    lines = [
        {
            "round": number,
            "air_seconds": SLOT_SECONDS * number,
            "energy": 0 if status == "empty_cell" else ROUND_ENERGY * number,
            "accuracy": None if number % every else accuracies[number // every - 1],
            "loss": None if number % every else 1.0,
        }
        for number in range(1, rounds + 1)
    ]
    (path / "rounds.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    totals = {"delivered": 0, "empty_rounds": 1} if status == "empty_cell" else {"delivered": 2 * rounds}
    summary = folder.summary() | totals | {"status": status, "rounds": rounds}
    (path / "summary.json").write_text(json.dumps(summary))


@pytest.fixture
def study(tmp_path):
    def study(settings=None, **variants):
        """A path is its accuracies, or a pair of those and a status."""
        folder, points = StudyFolder(tmp_path), []
        for variant, paths in variants.items():
            names = [f"{variant}-{seed}" for seed in range(len(paths))]
            points.append(PointRecord(variant=variant, values={}, settings={}, seed=0, runs=names))
            for name, path in zip(names, paths, strict=True):
                write_run(
                    folder.run(name).path, settings or {}, *(path if isinstance(path, tuple) else [path])
                )
        (tmp_path / "study.json").write_text(Manifest(name="made", points=points).model_dump_json())
        return read_study(folder)

    return study


def test_a_band_is_student_s_interval_cut_to_what_an_accuracy_can_be(study):
    (setting,) = study(a=RISING)
    first, _, last = curve_rows(setting)
    band = stats.ttest_1samp([0.5, 0.6, 0.4], 0).confidence_interval()
    assert Interval.from_columns(first, "accuracy") == pytest.approx((0.5, *band))
    assert (first["round"], first["air_seconds"], first["energy"]) == (10, 20, 30)
    assert (last["accuracy"], last["accuracy_high"]) == (pytest.approx(0.87), 1)


def test_latency_is_where_the_averaged_curve_crosses_and_counts_a_path_that_never_does(study):
    row = setting_row(*study(a=RISING))
    rounds = 20 + 10 * (0.8 - 0.7) / (0.87 - 0.7)
    assert [row[f"{cost}_to_target"] for cost in ("rounds", "air_seconds", "energy")] == pytest.approx(
        [rounds, rounds * SLOT_SECONDS, rounds * ROUND_ENERGY]
    )
    assert row["paths_never_reach_target"] == 1
    # One resample in 27 holds only the fastest path, and one only the path that never gets there.
    assert 0 <= row["rounds_to_target_low"] < 10 + 20 / 3
    assert row["rounds_to_target_high"] is None


def test_a_target_that_the_average_misses_has_no_latency(study):
    row = setting_row(*study(a=RISING), target=0.93)
    assert (row["air_seconds_to_target"], row["paths_never_reach_target"]) == (None, 2)


def test_an_empty_cell_counts_among_all_cells_and_goes_on_paying_its_slot(study):
    (setting,) = study(a=[*RISING[:2], ([0.1], "empty_cell")])
    row = setting_row(setting)
    assert (row["paths"], row["paths_empty"], row["paths_never_reach_target"]) == (3, 1, 1)
    assert (row["accuracy"], row["accuracy_non_empty"]) == pytest.approx((0.65, 0.925))
    assert (row["rounds_to_target"], row["rounds_to_target_non_empty"]) == (None, pytest.approx(20))
    assert [one["air_seconds"] for one in curve_rows(setting)] == [20, 40, 60]
    assert (row["mean_delivered"], row["p_empty"]) == pytest.approx((4 / 3, 1 / 3))


def test_a_diverged_path_counts_as_nothing_and_a_failed_one_is_counted_apart(study):
    row = setting_row(*study(a=[RISING[0], ([0.7], "diverged"), ([0.99], "failed")]))
    assert (row["paths"], row["paths_diverged"], row["paths_incomplete"]) == (3, 1, 1)
    assert row["accuracy"] == pytest.approx(0.45)


def test_differences_are_paired_by_seed(study):
    better = [([0.1], "failed"), [0.7, 0.9, 0.96], [0.6, 0.7, 0.78]]
    ((setting, baseline),) = pairs(study(a=RISING, b=better))
    row = difference_row(setting, baseline)
    band = stats.ttest_rel([0.96, 0.78], [0.95, 0.76]).confidence_interval()
    assert (row["setting"], row["baseline"], row["pairs"]) == ("b", "a", 2)
    assert Interval.from_columns(row, "accuracy") == pytest.approx((0.015, *band))
    assert row["rounds_to_target"] == pytest.approx(20 - (20 + 10 * 0.1 / 0.155))


def test_theory_stands_beside_the_paper_s_radio(study):
    row = setting_row(*study({"cell.density": 1, "cell.shape": "disk", "radio.subcarriers": 1}, a=RISING))
    mean = 2 / math.pi * (1 - math.exp(-(math.pi**2) / 2))
    assert (row["mean_delivered_theory"], row["p_empty_theory"]) == pytest.approx((mean, 1 - mean))


@pytest.mark.parametrize(
    "other",
    [
        {"radio.rician_k_db": 6},
        {"radio.shadowing_db": 4},
        {"radio.scheduler": "random"},
        {"radio.power_control": "fractional"},
        {"radio.retransmissions": 1},
        {"radio.path_loss": "uma", "cell.radius_m": 200},
        {"fleet.population": "nodes"},
    ],
    ids=str,
)
def test_theory_never_stands_beside_another_radio(study, other):
    row = setting_row(*study(other, a=RISING[:1]))
    assert (row["mean_delivered"], row["mean_delivered_theory"], row["p_empty_theory"]) == (2, None, None)


@pytest.mark.parametrize("paths", [2, 3, 5, 10])
def test_the_interval_to_a_target_covers_the_truth_in_95_of_100_studies(paths):
    """Paths rise in straight lines, so the true average crosses 0.5 at round 50."""
    rounds, rng, studies = np.arange(20.0, 101, 20), np.random.default_rng(0), 1000
    covered = 0
    for slopes in rng.normal(0.01, 0.001, (studies, paths)):
        logs = [{"round": rounds, "accuracy": slope * rounds} for slope in slopes]
        curves = Curves([SamplePath(0, {"status": "finished"}, log) for log in logs], rounds)
        _, low, high = curves.to_target("rounds", 0.5)
        covered += low <= 50 <= high
    assert covered / studies == pytest.approx(0.95, abs=3 * math.sqrt(0.95 * 0.05 / studies))
