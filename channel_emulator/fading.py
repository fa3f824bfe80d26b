"""Small-scale fading: the power gain G, with mean 1."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from channel_emulator.arrays import Floats
from channel_emulator.settings import Radio


class Fading(Protocol):
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Gain i does not depend on `count`."""

    def moment(self, order: int) -> float:
        """E[G^order]."""

    def mean_inverse_above(self, cutoff: float) -> float:
        """E[1/G; G ≥ cutoff], the mean power that inverting the fading takes."""


class Rayleigh:
    """G ~ Exp(1)."""

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_exponential(count)

    def moment(self, order: int) -> float:
        return math.factorial(order)

    def mean_inverse_above(self, cutoff: float) -> float:
        from scipy.special import exp1  # slow to import, and only the analog uplink needs it

        return float(exp1(cutoff))


@dataclass(frozen=True)
class Rician:
    """A steady ray with K times the power of the scattered ones."""

    k_factor: float

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.noncentral_chisquare(2, 2 * self.k_factor, count) / (2 * self.k_factor + 2)

    def moment(self, order: int) -> float:
        laguerre = sum(math.comb(order, i) * self.k_factor**i / math.factorial(i) for i in range(order + 1))
        return math.factorial(order) * laguerre / (self.k_factor + 1) ** order

    def mean_inverse_above(self, cutoff: float) -> float:
        from scipy.special import i0e

        k = self.k_factor
        log_gain = np.linspace(math.log(cutoff), math.log(cutoff + 40), 100_001)
        scaled = np.sqrt((k + 1) * np.exp(log_gain))
        density = (k + 1) * np.exp(-((scaled - math.sqrt(k)) ** 2)) * i0e(2 * math.sqrt(k) * scaled)
        return max(float(np.trapezoid(density, log_gain)), 1e-100)


def fading_law(radio: Radio) -> Fading:
    return Rayleigh() if radio.rician_k_db is None else Rician(10 ** (radio.rician_k_db / 10))
