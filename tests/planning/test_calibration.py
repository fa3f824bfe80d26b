"""Calibration, on made-up runs whose true constants are known."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, scenario

from cellfed_server.planning.calibration import Calibration
from cellfed_server.planning.evidence import Run, crossings
from cellfed_server.planning.limits import Limits
from cellfed_server.planning.options import Options
from cellfed_server.planning.plan import Plan
from channel_emulator.errors import InputError
from channel_emulator.theory.assumptions import Constants, Criterion

TARGET = {"learning.target_accuracy": 0.95}
BASE_ROUNDS, DATA_WEIGHT, NOISE_WEIGHT = 100, 0.4, 2.0
PILOTS = [
    {"radio.subcarriers": 1},
    {"radio.subcarriers": 8},
    {"radio.scheme": "analog", "radio.subcarriers": 1, "radio.fade_cutoff": 2},
]
OPTIONS = Options(scenario(TARGET), Limits())


def option_of(values):
    return OPTIONS.exact(scenario(values).radio)


def true_nonempty_rounds(option):
    delivery = option.delivery
    factor = 1 + DATA_WEIGHT * delivery.law.mean_inverse() + NOISE_WEIGHT * delivery.analog_penalty
    return BASE_ROUNDS * factor**2


def made_up_run(values, seed, scatter=0.0, share=1.2):
    """Its error falls as a power of the non-empty rounds. It runs for `share` of what the target takes."""
    rng, option = np.random.default_rng(seed), option_of(values)
    needed = true_nonempty_rounds(option) * rng.lognormal(0, scatter)
    chances = option.delivery.law.probabilities()
    delivered = rng.choice(chances.size, int(share * needed / (1 - chances[0])), p=chances)
    error = 0.05 * (np.maximum(np.cumsum(delivered > 0), 1) / needed) ** -0.6
    return Run(Path(f"run-{seed}"), scenario(values | {"seed": seed}), delivered, 1 - np.minimum(error, 0.9))


def calibrate(runs, values=None):
    return Calibration(scenario(TARGET | (values or {})), OPTIONS.own.coefficients, runs)


def pilots(paths, first_seed=0, **arguments):
    return [made_up_run(values, seed, **arguments) for seed, values in enumerate(PILOTS * paths, first_seed)]


@pytest.mark.parametrize("share", [1.2, 0.5])
def test_the_constants_and_unseen_settings_are_recovered_from_whole_or_short_runs(share):
    fitted = calibrate(pilots(10, share=share))
    constants = fitted.constants()
    for name, true in [("noiseless_rounds", BASE_ROUNDS), ("data_weight", DATA_WEIGHT)]:
        low, high = constants[name]["interval"]
        assert low <= true <= high
    for values in ({"radio.subcarriers": 2, "radio.sir_threshold_db": 15}, {"radio.subcarriers": 32}):
        option = option_of(values)
        prediction = fitted.predict(option)
        true = true_nonempty_rounds(option) / option.delivery.law.p_nonempty
        assert prediction.rounds == pytest.approx(true, rel=0.1)
        assert prediction.air_seconds == pytest.approx(prediction.rounds * option.delivery.round_seconds)


def test_analog_noise_is_measured_when_it_matters():
    low, high = calibrate(pilots(10)).constants()["noise_weight"]["interval"]
    assert NOISE_WEIGHT / 2 < low <= high < NOISE_WEIGHT * 2


def test_the_interval_holds_nine_runs_in_ten():
    values, inside = {"radio.subcarriers": 2, "radio.sir_threshold_db": 10}, []
    for trial in range(30):
        low, high = calibrate(pilots(3, 100 * trial, scatter=0.2)).predict(option_of(values)).rounds_interval
        fresh = [made_up_run(values, 100 * trial + 50 + path, 0.2, share=2) for path in range(10)]
        inside += [low <= crossings([run], 0.95)[0].delivered.size <= high for run in fresh]
    assert 0.82 < np.mean(inside) < 0.97


def test_less_evidence_gives_a_wider_interval():
    def width(runs):
        low, high = calibrate(runs).predict(option_of({"radio.subcarriers": 2})).rounds_interval
        return high / low

    assert width(pilots(3)) < width(pilots(3, share=0.3))
    assert width(pilots(3)) < width(pilots(1)[:1])


def test_the_recommendation_is_the_truly_fastest_setting():
    plan = Plan(OPTIONS, Constants(), Criterion(), calibrate(pilots(3)))
    true = {
        one.scenario.radio.model_dump_json(): true_nonempty_rounds(one)
        * one.delivery.round_seconds
        / one.delivery.law.p_nonempty
        for one in OPTIONS.within_limits
    }
    assert true[plan.recommended.scenario.radio.model_dump_json()] < 1.02 * min(true.values())
    assert plan.to_json()["recommended"]["basis"] == "prediction"


def test_only_what_the_runs_tell_of_is_predicted():
    digital = calibrate([made_up_run(PILOTS[0], 0)])
    assert "analog" in digital.predict(option_of(PILOTS[2])).reason
    assert "coding" in digital.predict(option_of({"radio.top_fraction": 0.1})).reason
    assert Plan(OPTIONS, Constants(), Criterion(), digital).recommended.scenario.radio.scheme == "digital"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"learning.learning_rate": 0.01}, "learning.learning_rate = 0.1, and the scenario has 0.01"),
        ({"radio.bits": 2}, "lossy coding"),
        ({"radio.analog_scale": 1}, "radio.analog_scale"),
        ({"cell.mobility": "low"}, "do not cover cell.mobility"),
        ({"learning.schedule": "cosine"}, "do not cover learning.schedule"),
        ({"learning.target_accuracy": None}, "needs a target"),
        ({"learning.target_accuracy": 0.999}, "too far from 0.999"),
        ({"learning.target_accuracy": 1}, "too far from 1"),
    ],
)
def test_runs_that_say_nothing_of_the_scenario_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        calibrate(pilots(1), values)


@pytest.mark.parametrize("accuracy", [[], [np.nan] * 9, [0.1] * 9])
def test_a_run_that_did_not_learn_is_refused(accuracy):
    run = Run(Path("flat"), scenario(), np.ones(len(accuracy), int), np.array(accuracy))
    with pytest.raises(InputError, match="flat reached"):
        calibrate([run])


def test_the_check_leaves_out_pilots_and_unfinished_settings(tmp_path, capsys):
    check, mnist = runpy.run_path(ROOT / "examples/planning/check.py"), {"learning.dataset": "mnist"}
    fitted = calibrate([made_up_run(PILOTS[0] | mnist, 0)], mnist)
    seconds = fitted.predict(Options(scenario(mnist | {"radio.subcarriers": 2}), Limits()).own).air_seconds
    table = tmp_path / "results.csv"
    rows = ["1,0,5", f"2,0,{seconds}", f"2,1,{3 * seconds}", "4,0,5", "4,1,"]
    table.write_text("\n".join(["radio.subcarriers,seed,air_seconds_to_target", *rows]))
    check["report_errors"](fitted, check["read_results"]([table, table]))
    printed = capsys.readouterr().out
    for words in ("A pilot's setting", "A run fell short", "on 1 settings: 50.0%", "interval: 1 of 2"):
        assert words in printed
