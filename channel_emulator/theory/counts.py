"""Laws of a count, such as the devices delivered in a round, stable from tiny means to huge ones."""

import math
from dataclasses import dataclass

import numpy as np

from channel_emulator.arrays import Floats, Ints

# Above this mean, four terms of the series for E[1/X] are good to 3e-11.
_SERIES_FROM_MEAN = 1000
# Dividing by a smaller probability could overflow.
_NEVER = 1e-36


@dataclass(frozen=True)
class CountLaw:
    """Pr(K = 0) and the law of K given K > 0, kept apart so that neither is lost in the other's rounding."""

    label: str
    log_p_empty: float
    counts: Ints
    """The positive values that carry any weight."""
    weights: Floats
    """Pr(K = count | K > 0)."""

    @property
    def p_empty(self) -> float:
        return math.exp(self.log_p_empty)

    @property
    def p_nonempty(self) -> float:
        return abs(math.expm1(self.log_p_empty))

    @property
    def is_always_empty(self) -> bool:
        return self.p_nonempty < _NEVER

    @property
    def mean(self) -> float:
        return self.p_nonempty * float(np.sum(self.weights * self.counts))

    @property
    def variance(self) -> float:
        spread = float(np.sum(self.weights * (self.counts - self.mean) ** 2))
        return self.p_nonempty * spread + self.p_empty * self.mean**2

    def probabilities(self) -> Floats:
        """Pr(K = k) for k from 0."""
        whole = np.zeros(self.counts[-1] + 1)
        whole[0], whole[self.counts] = self.p_empty, self.p_nonempty * self.weights
        return whole

    def mean_inverse(self, order: int = 1) -> float:
        """E[K^−order | K > 0]."""
        return float(np.sum(self.weights / self.counts**order))


def poisson(mean: float) -> CountLaw:
    if mean == 0:
        return observed(np.zeros(1, np.int64), "Poisson")
    counts = _likely_counts(mean)
    return CountLaw("Poisson", -mean, counts, _from_ratios(np.log(mean / counts)))


def binomial(trials: int, log_p_miss: float) -> CountLaw:
    """Each trial misses with probability exp(`log_p_miss`)."""
    p_hit = -math.expm1(log_p_miss)
    if p_hit in (0, 1):
        return observed(np.array([trials * round(p_hit)]), "binomial")
    counts = _likely_counts(trials * p_hit, trials)
    odds = p_hit / math.exp(log_p_miss)
    weights = _from_ratios(np.log(odds * (float(trials) + 1 - counts) / counts))
    return CountLaw("binomial", trials * log_p_miss, counts, weights)


def observed(draws: Ints, label: str) -> CountLaw:
    """The law of some draws. With none above 0, K given K > 0 is 1: the limit of a sparse cell."""
    counts, times = np.unique(draws[draws > 0], return_counts=True)
    if not counts.size:
        return CountLaw(label, 0.0, np.ones(1, np.int64), np.ones(1))
    empty_share = 1 - times.sum() / draws.size
    return CountLaw(label, math.log(empty_share) if empty_share else -math.inf, counts, times / times.sum())


def mean_inverse_binomial(trials: int, log_p_miss: float) -> float:
    """E[1/X | X > 0], for any number of trials."""
    mean, miss = -trials * math.expm1(log_p_miss), math.exp(log_p_miss)
    if mean < _SERIES_FROM_MEAN:
        return binomial(trials, log_p_miss).mean_inverse()
    return (1 + miss / mean * (1 + (1 + miss + (1 + 4 * miss + miss**2) / mean) / mean)) / mean


def _likely_counts(mean: float, most: float = math.inf) -> Ints:
    reach = 12 * math.sqrt(mean) + 30
    return np.arange(max(1, int(mean - reach)), int(min(mean + reach, most)) + 1)


def _from_ratios(log_ratios: Floats) -> Floats:
    """Weights from the logarithms of Pr(k)/Pr(k − 1), so that no factorial is formed."""
    log_weights = np.cumsum(log_ratios)
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())
