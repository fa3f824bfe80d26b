"""Predict rounds to a target accuracy with the bound's shape, and constants fitted to real runs.

N* grows as C², and C = 2LΔ·(1 + a·E[1/K] + b·(E[I]/η)·E[1/K²]) with a = σ²/(2LΔ) and b = Γ²/(2LΔ).
So a run is taken to need N₀·(C/2LΔ)² non-empty rounds, times a log-normal factor of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellfed_server.planning.evidence import Run, crossings, first_difference
from cellfed_server.planning.options import Option
from channel_emulator.arrays import Floats
from channel_emulator.errors import InputError
from channel_emulator.randomness import generator
from channel_emulator.scenario import Scenario
from channel_emulator.theory.convergence import signal_power
from channel_emulator.theory.counts import observed
from channel_emulator.theory.delivery import Delivery, noise_ratio
from channel_emulator.theory.latency import sources_of_bias

COVERAGE = 0.9
# The priors: each value is as likely as the next.
_DATA_WEIGHTS = np.geomspace(0.01, 10, 61)
_NOISE_WEIGHTS = np.geomspace(1e-6, 10, 29)
_SCATTERS = np.geomspace(0.05, 1, 16)
# Carrying runs on by a factor f is taken to be off by this multiple of ln f, and all the same way.
_EXTRAPOLATION_DOUBT = 0.5
_DRAWS = 4000
_LOSSLESS_BITS = 8
_LEAVE_LEARNING_ALONE = {
    *("rounds", "target_accuracy", "stop_at_target", "eval_every", "eval_samples"),
    *("metric", "precision", "device", "record_gradient_norm"),
}


@dataclass(frozen=True)
class Prediction:
    """Means over runs, with intervals for a single run. All None where `reason` says why."""

    rounds: float | None = None
    rounds_interval: tuple[float, float] | None = None
    air_seconds: float | None = None
    air_seconds_interval: tuple[float, float] | None = None
    reason: str | None = None


def slowdown(data_weight: Floats, noise_weight: Floats, penalties: tuple[Any, Any]) -> Floats:
    """(C/2LΔ)²."""
    return np.asarray((1 + data_weight * penalties[0] + noise_weight * penalties[1]) ** 2)


def penalties(scenario: Scenario, delivery: Delivery, coefficients: int) -> tuple[float, float]:
    """What a and b multiply. A fixed analog scale has a known Γ², so there b is 1/(2LΔ)."""
    return delivery.law.mean_inverse(), signal_power(
        scenario.radio, coefficients, 1
    ) * delivery.analog_penalty


def why_no_prediction(scenario: Scenario) -> str | None:
    """Rounds must be alike and independent, and only the number delivered may matter."""
    found = sources_of_bias(scenario)
    if scenario.cell.mobility != "high":
        found.append(f'cell.mobility = "{scenario.cell.mobility}"')
    if scenario.learning.schedule != "constant":
        found.append(f'learning.schedule = "{scenario.learning.schedule}"')
    return f"Predictions do not cover {'; '.join(found)}." if found else None


def target_of(scenario: Scenario) -> float:
    """Refuse a scenario that cannot be calibrated."""
    if reason := why_no_prediction(scenario):
        raise InputError(f"{reason} Change that, or measure the settings with `cellfed sweep`.")
    if scenario.learning.target_accuracy is None:
        raise InputError("A prediction needs a target: add --set learning.target_accuracy=0.95, say.")
    return scenario.learning.target_accuracy


def learning_task(scenario: Scenario) -> dict[str, Any]:
    """What two scenarios must share for one's runs to tell of the other's. Lossy coding is part of it."""
    radio, coding = scenario.radio, {}
    if radio.scheme == "digital" and (radio.bits < _LOSSLESS_BITS or radio.top_fraction < 1):
        coding = radio.model_dump(include={"scheme", "bits", "top_fraction", "error_feedback"})
    if radio.scheme == "analog" and (radio.mask_fraction < 1 or radio.estimate_error > 0):
        coding = radio.model_dump(include={"scheme", "mask_fraction", "estimate_error"})
    return {
        "learning": scenario.learning.model_dump(exclude=_LEAVE_LEARNING_ALONE),
        "fleet": scenario.fleet.model_dump(include={"population", "devices", "data_dir"}),
        "lossy coding": ", ".join(f"{key} {value}" for key, value in coding.items()) or "none",
    }


class Calibration:
    """Draws from the posterior of N₀, a, b and the scatter between runs."""

    def __init__(self, scenario: Scenario, coefficients: int, runs: Sequence[Run]) -> None:
        self.target, self.runs, self._task = target_of(scenario), runs, learning_task(scenario)
        check_comparable(runs, scenario)
        self.crossings = crossings(runs, self.target)
        # A run's own deliveries explain its speed better than their law does.
        felt = [
            penalties(
                run.scenario,
                Delivery(observed(one.delivered, ""), noise_ratio(run.scenario), 0),
                coefficients,
            )
            for run, one in zip(runs, self.crossings, strict=True)
        ]
        self._fit(*np.array(felt).T)

    def _fit(self, data_penalty: Floats, noise_penalty: Floats) -> None:
        """On a grid of a, b and the scatter. ln N₀ has a flat prior, so it integrates out exactly."""
        grid = np.meshgrid(_DATA_WEIGHTS, _NOISE_WEIGHTS, _SCATTERS)
        data_weight, noise_weight, scatter = (axis.ravel() for axis in grid)
        precision, first, second, log_likelihood = np.zeros((4, scatter.size))
        stretches = np.array([one.extrapolation for one in self.crossings])
        # A run that went half as far as another counts half as much.
        shares = stretches.min() / stretches
        for crossing, share, *felt in zip(self.crossings, shares, data_penalty, noise_penalty, strict=True):
            log_base = np.log(
                crossing.nonempty_rounds / slowdown(data_weight, noise_weight, (felt[0], felt[1]))
            )
            variance = scatter**2 / share
            precision += 1 / variance
            first += log_base / variance
            second += log_base**2 / variance
            log_likelihood -= np.log(variance) / 2
        log_likelihood -= (second - first**2 / precision + np.log(precision)) / 2
        posterior = np.exp(log_likelihood - log_likelihood.max())
        rng = generator(0, "calibration")
        drawn = rng.choice(scatter.size, _DRAWS, p=posterior / posterior.sum())
        level, self._run_luck, self._channel_luck = rng.standard_normal((3, _DRAWS))
        # Runs with one seed start from one model, so they fix N₀ no better than one of them.
        runs_per_seed = len(self.runs) / len({run.scenario.seed for run in self.runs})
        doubt = _EXTRAPOLATION_DOUBT * np.average(np.log(stretches), weights=shares)
        self._base_rounds = np.exp(
            (first / precision)[drawn] + level * np.sqrt(runs_per_seed / precision[drawn] + doubt**2)
        )

        def within_step(values: Floats, axis: Floats) -> Floats:
            """A grid point stands for the values around it. Intervals would otherwise collapse onto it."""
            return np.asarray(values[drawn] * (axis[1] / axis[0]) ** rng.uniform(-0.5, 0.5, _DRAWS))

        self._weights = within_step(data_weight, _DATA_WEIGHTS), within_step(noise_weight, _NOISE_WEIGHTS)
        self._scatter = within_step(scatter, _SCATTERS)

    @property
    def knows_analog(self) -> bool:
        return any(run.scenario.radio.scheme == "analog" for run in self.runs)

    def constants(self) -> dict[str, dict[str, Any]]:
        draws = {
            "noiseless_rounds": self._base_rounds,
            "data_weight": self._weights[0],
            "scatter": self._scatter,
        }
        if self.knows_analog:
            draws["noise_weight"] = self._weights[1]
        return {
            name: {"median": float(np.median(one)), "interval": _interval(one)} for name, one in draws.items()
        }

    def predict(self, option: Option) -> Prediction:
        scenario, delivery, law = option.scenario, option.delivery, option.delivery.law
        if reason := why_no_prediction(scenario) or self._why_unknown(option):
            return Prediction(reason=reason)
        nonempty = self._base_rounds * slowdown(
            *self._weights, penalties(scenario, delivery, option.coefficients)
        )
        mean = float(np.median(nonempty * np.exp(self._scatter**2 / 2))) / law.p_nonempty
        # The wait for n non-empty rounds is negative binomial, with a relative variance of p₀/n.
        luck = self._scatter * self._run_luck + np.sqrt(law.p_empty / nonempty) * self._channel_luck
        low, high = _interval(nonempty * np.exp(luck) / law.p_nonempty)
        seconds = delivery.round_seconds
        return Prediction(mean, (low, high), mean * seconds, (low * seconds, high * seconds))

    def _why_unknown(self, option: Option) -> str | None:
        if learning_task(option.scenario) != self._task:
            return "Its coding loses other things than that of the runs."
        if option.scenario.radio.scheme == "analog" and not self.knows_analog:
            return "None of the runs is analog. Add one."
        return "No round delivers anything." if option.delivery.law.is_always_empty else None


def _interval(draws: Floats) -> tuple[float, float]:
    low, high = np.quantile(draws, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    return float(low), float(high)


def check_comparable(runs: Sequence[Run], scenario: Scenario) -> None:
    for run in runs:
        if reason := why_no_prediction(run.scenario):
            raise InputError(f"{run.path}: {reason} Leave this run out.")
        theirs, ours = learning_task(run.scenario), learning_task(scenario)
        if run.scenario.radio.scheme == "analog":
            theirs["radio.analog_scale"] = run.scenario.radio.analog_scale
            ours["radio.analog_scale"] = scenario.radio.analog_scale
        if difference := first_difference(theirs, ours):
            raise InputError(f"{run.path} {difference}. Leave this run out, or change the scenario.")
