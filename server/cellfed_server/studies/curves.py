"""Sample paths' learning curves on common rounds, their average, and where it crosses a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from cellfed_server.studies.intervals import (
    AMOUNT,
    ANY,
    SHARE,
    Interval,
    bootstrap_interval,
    mean_band,
    resampling_weights,
)
from channel_emulator.arrays import Floats
from channel_emulator.runs.folder import RunFolder
from channel_emulator.scenario import Scenario

Measure = Literal["accuracy", "loss"]
Cost = Literal["rounds", "air_seconds", "energy"]
COSTS: tuple[Cost, ...] = ("rounds", "air_seconds", "energy")
_ROUNDING = 1e-12  # a mean of accuracies that equal the target may come out a hair below it
_FIELDS = ("round", "air_seconds", "energy", "accuracy", "loss")


@dataclass(frozen=True)
class SamplePath:
    seed: int
    summary: dict[str, Any]
    log: dict[str, Floats]
    """Of rounds.jsonl, the evaluated rounds and the last one. NaN stands for null."""

    @classmethod
    def read(cls, folder: RunFolder, seed: int, summary: dict[str, Any]) -> Self:
        log = dict(zip(_FIELDS, np.array(folder.columns(_FIELDS, summary)), strict=True))
        is_kept = ~np.isnan(log["accuracy"]) | ~np.isnan(log["loss"])
        is_kept[-1:] = True
        return cls(seed, summary, {field: column[is_kept] for field, column in log.items()})

    @property
    def is_empty(self) -> bool:
        """Whether no update ever got through."""
        return self.summary["status"] != "diverged" and not self.summary["delivered"]

    def measure(self, name: Measure, rounds: Floats) -> Floats:
        """The latest evaluation as of each round. Once diverged, a model has accuracy 0 and no loss."""
        is_known = ~np.isnan(self.log[name])
        latest = np.searchsorted(self.log["round"][is_known], rounds, side="right")
        values = np.append(np.nan, self.log[name][is_known])[latest]
        if self.summary["status"] == "diverged":
            values[rounds > self.summary["rounds"]] = 0.0 if name == "accuracy" else np.nan
        return np.asarray(values)

    def cost(self, name: Cost, rounds: Floats) -> Floats:
        """Cumulative. A path that ended early goes on paying its mean price a round."""
        logged = self.log["round"]
        if name == "rounds" or not logged.size:
            return rounds if name == "rounds" else np.full_like(rounds, np.nan)
        beyond = np.maximum(rounds / logged[-1], 1)
        return np.asarray(np.interp(rounds, logged, self.log[name]) * beyond)


def evaluated_rounds(scenario: Scenario) -> Floats:
    last, every = scenario.learning.rounds, scenario.learning.eval_every
    return np.append(np.arange(every, last, every), last).astype(float)


@dataclass(frozen=True)
class Curves:
    """The paths of one setting. Each matrix has a row a path and a column an evaluated round."""

    paths: Sequence[SamplePath]
    rounds: Floats

    @property
    def last_round(self) -> int | None:
        return int(self.rounds[-1]) if self.paths and self.rounds.size else None

    def non_empty(self) -> "Curves":
        return Curves([path for path in self.paths if not path.is_empty], self.rounds)

    def with_seeds_of(self, other: "Curves") -> "Curves":
        seeds = {path.seed for path in other.paths}
        return Curves([path for path in self.paths if path.seed in seeds], self.rounds)

    def measure(self, name: Measure) -> Floats:
        return self._matrix([path.measure(name, self.rounds) for path in self.paths])

    def band(self, name: Measure) -> tuple[Floats, Floats, Floats]:
        """The averaged curve, and the lower and upper edge of its 95% band."""
        return mean_band(self.measure(name), SHARE if name == "accuracy" else ANY)

    def final(self, name: Measure) -> Interval:
        return Interval.of(*(edge[-1] for edge in self.band(name))) if self.rounds.size else Interval()

    def cost(self, name: Cost) -> Floats:
        return self._matrix([path.cost(name, self.rounds) for path in self.paths])

    def mean_cost(self, name: Cost) -> Floats:
        costs = self.cost(name)
        is_known = ~np.isnan(costs)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nansum(costs, axis=0) / is_known.sum(axis=0))

    def totals(self, field: str) -> Floats:
        """A field of each path's summary."""
        return np.array([path.summary.get(field) for path in self.paths], float)

    def never_reach(self, target: float) -> int:
        return int((~(self.measure("accuracy") >= target).any(axis=1)).sum())

    def to_target(self, name: Cost, target: float) -> Interval:
        """The cost at which the averaged accuracy first crosses `target`: the paper's learning latency."""
        return bootstrap_interval(self.resampled_to_target(name, target), len(self.paths), AMOUNT)

    def resampled_to_target(self, name: Cost, target: float) -> Floats:
        """The same under each bootstrap resample, and infinite where the curve never gets there.

        An average is joined up linearly. A single run gives its first evaluation there, as its summary does.
        """
        if not self.paths or not self.rounds.size:
            return np.full(2, np.inf)
        weights = resampling_weights(len(self.paths))
        accuracy, costs = weights @ self.measure("accuracy"), self.cost(name)
        cost = weights @ np.where(np.isnan(costs), self.mean_cost(name), costs)
        rows, is_there = np.arange(len(accuracy)), accuracy >= target - _ROUNDING
        after = is_there.argmax(axis=1)
        before = np.maximum(after - 1, 0) if len(self.paths) > 1 else after
        rise = accuracy[rows, after] - accuracy[rows, before]
        overshoot = np.divide(accuracy[rows, after] - target, rise, out=np.zeros_like(rise), where=rise > 0)
        crossing = cost[rows, after] - overshoot * (cost[rows, after] - cost[rows, before])
        return np.where(is_there.any(axis=1), crossing, np.inf)

    def _matrix(self, rows: list[Floats]) -> Floats:
        return np.array(rows, float).reshape(len(self.paths), self.rounds.size)
