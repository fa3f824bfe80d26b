"""95% intervals over sample paths."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtrit

from channel_emulator.arrays import Floats
from channel_emulator.randomness import generator

TAIL = 0.025
RESAMPLES = 2000

Range = tuple[float, float]
ANY: Range = (-math.inf, math.inf)
AMOUNT: Range = (0, math.inf)
SHARE: Range = (0, 1)


class Interval(NamedTuple):
    """None where there is no such number: too few paths, or a target that is not reached."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, *numbers: float) -> "Interval":
        return cls(*(float(number) if math.isfinite(number) else None for number in numbers))

    @classmethod
    def from_columns(cls, row: Mapping[str, Any], name: str) -> "Interval":
        return cls(row[name], row.get(f"{name}_low"), row.get(f"{name}_high"))

    def columns(self, name: str) -> dict[str, float | None]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def mean_band(samples: Floats, within: Range = ANY) -> tuple[Floats, Floats, Floats]:
    """The mean over the first axis, with Student's interval cut to `within`. NaN for too few samples."""
    count, unknown = len(samples), np.full(samples.shape[1:], np.nan)
    mean = samples.mean(axis=0) if count else unknown
    half = (
        stdtrit(count - 1, 1 - TAIL) * samples.std(axis=0, ddof=1) / math.sqrt(count)
        if count > 1
        else unknown
    )
    return mean, np.clip(mean - half, *within), np.clip(mean + half, *within)


def mean_interval(samples: ArrayLike, within: Range = ANY) -> Interval:
    return Interval.of(*map(float, mean_band(np.asarray(samples, dtype=float), within)))


@cache
def resampling_weights(count: int) -> Floats:
    """Row 0 weighs all paths alike. Each other row is a bootstrap resample, the same on every call."""
    even = np.full(count, 1 / count)
    resamples = generator(0, "bootstrap").multinomial(count, even, RESAMPLES if count > 1 else 0)
    return np.vstack([even, resamples / count])


def percentile_interval(statistic: Floats, count: int) -> Interval:
    """From a statistic under each row of `resampling_weights(count)`. NaN counts against both ends.

    Plain percentiles of so few paths cover too little, so they are widened as far as Student's interval is.
    """
    if count < 2:
        return Interval.of(statistic[0])
    tail = ndtr(stdtrit(count - 1, TAIL) * math.sqrt(count / (count - 1)))
    low, high = (
        np.quantile(np.where(np.isnan(statistic[1:]), worst, statistic[1:]), share, method="nearest")
        for share, worst in ((tail, -np.inf), (1 - tail, np.inf))
    )
    return Interval.of(statistic[0], low, high)
