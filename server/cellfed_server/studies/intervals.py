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


def bootstrap_interval(statistic: Floats, count: int, within: Range = ANY) -> Interval:
    """From a statistic under each row of `resampling_weights(count)`. NaN counts against both ends.

    Plain percentiles of few paths cover too little, so they are taken as far out as Student's interval is.
    No resample lies beyond the paths, so each end also reaches t standard errors of its own side.
    """
    if count < 2:
        return Interval.of(statistic[0])
    value, reach, ends = statistic[0], stdtrit(count - 1, 1 - TAIL) * math.sqrt(count / (count - 1)), []
    for side in (-1, 1):
        outward = np.where(np.isnan(statistic[1:]), np.inf, side * statistic[1:])
        end = np.quantile(outward, ndtr(reach), method="nearest")
        if math.isfinite(end) and math.isfinite(value):
            beyond = np.maximum(np.minimum(outward, end) - side * value, 0)
            end = max(end, side * value + reach * math.sqrt(2 * np.mean(beyond**2)))
        ends.append(np.clip(side * end, *within))
    return Interval.of(value, *ends)
