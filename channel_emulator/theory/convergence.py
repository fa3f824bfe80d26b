"""Bounds on ḡ, the mean of ‖∇F‖² over a run's non-empty rounds, and the spatial criterion Pr(ḡ > ε) ≤ δ."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from channel_emulator.errors import InputError
from channel_emulator.settings import Radio
from channel_emulator.theory.assumptions import Constants, Criterion
from channel_emulator.theory.counts import CountLaw, mean_inverse_binomial
from channel_emulator.theory.delivery import Delivery


def rounding_variance(radio: Radio, coefficients: int, peak: float) -> float:
    """S·(step/2)², where the step between levels is 2·peak/(2^D − 2)."""
    return coefficients * (peak / max(2**radio.bits - 2, 1)) ** 2 if radio.scheme == "digital" else 0.0


def signal_power(radio: Radio, coefficients: int, power_if_auto: float) -> float:
    """Γ², which bounds S·s²."""
    return power_if_auto if radio.analog_scale == "auto" else coefficients * radio.analog_scale**2


@dataclass(frozen=True)
class Convergence:
    """FedSGD on a loss with these constants, over a cell that delivers by this law."""

    constants: Constants
    law: CountLaw
    mobility: Literal["high", "low"]
    channel_variance: float = 0.0
    """What rounding or interference adds to the variance of the mean gradient."""
    fixed_data: bool = False
    """Low mobility: devices keep their data, so their error is a bias. The paper takes it to be fresh."""

    def __post_init__(self) -> None:
        if self.fixed_data and self.mobility == "high":
            raise InputError('Under high mobility the data is new in every round. Use mobility "low".')

    @classmethod
    def over(
        cls,
        delivery: Delivery,
        radio: Radio,
        coefficients: int,
        constants: Constants,
        mobility: Literal["high", "low"],
        fixed_data: bool = False,
    ) -> "Convergence":
        rounding = (
            rounding_variance(radio, coefficients, constants.gradient_peak) * delivery.law.mean_inverse()
        )
        interference = signal_power(radio, coefficients, constants.gradient_power) * delivery.analog_penalty
        return cls(constants, delivery.law, mobility, rounding + interference, fixed_data)

    @property
    def data_variance(self) -> float:
        """σ²·E[1/K | K > 0]."""
        return self.constants.gradient_variance * self.law.mean_inverse()

    @property
    def floor(self) -> float:
        """The part of the bound that no number of rounds removes."""
        return self.data_variance if self.fixed_data else 0.0

    @property
    def fresh_variance(self) -> float:
        """V, the error of the mean gradient that is new in every round. The paper's C is 2LΔ + V."""
        return self.channel_variance + (0.0 if self.fixed_data else self.data_variance)

    def mean_inverse_rounds(self, rounds: int) -> float:
        """q² = E[1/N_e | N_e ≥ 1], where N_e of the N rounds are not empty."""
        return 1 / rounds if self.mobility == "low" else mean_inverse_binomial(rounds, self.law.log_p_empty)

    def p_never_delivers(self, rounds: int) -> float:
        """p = p₀ under low mobility, and p₀^N under high."""
        return math.exp(self.law.log_p_empty * (1 if self.mobility == "low" else rounds))

    def learning_rate(self, rounds: int) -> float:
        """The paper's μ = q/L."""
        return math.sqrt(self.mean_inverse_rounds(rounds)) / self.constants.smoothness

    def gradient_bound(self, rounds: int, learning_rate: float | None = None) -> float:
        """E[ḡ | N_e ≥ 1] ≤ 2Δ·q²/μ + L·μ·V + floor, for μ ≤ 1/L. At the paper's μ it is C·q + floor."""
        smoothness = self.constants.smoothness
        if learning_rate is not None and learning_rate > 1 / smoothness:
            return math.inf
        step = learning_rate or self.learning_rate(rounds)
        descent = 2 * self.constants.loss_gap * self.mean_inverse_rounds(rounds) / step
        return descent + smoothness * step * self.fresh_variance + self.floor

    def miss_bound(self, rounds: int, epsilon: float, learning_rate: float | None = None) -> float:
        """Pr(ḡ > ε) ≤ (1 − p)·bound/ε + p, by Markov's inequality."""
        never = self.p_never_delivers(rounds)
        return (1 - never) * min(self.gradient_bound(rounds, learning_rate) / epsilon, 1) + never

    def why_never(self, criterion: Criterion) -> str | None:
        """Why no N meets the criterion, and what would, if that is so."""
        p_empty, epsilon, delta = self.law.p_empty, criterion.epsilon, criterion.delta
        more = "raise cell.density or radio.subcarriers, or lower the SIR threshold or the fade cutoff"
        if self.law.is_always_empty:
            return f"No round delivers anything (the law of K is {self.law.label}): {more}."
        if self.mobility == "high":
            return None
        if delta <= p_empty:
            return (
                f"Under low mobility a share {p_empty:.6g} of cells never delivers, and delta = {delta:g} "
                f'allows less. Take a delta above that share, or cell.mobility = "high", or {more}.'
            )
        if (1 - p_empty) * self.floor / epsilon + p_empty >= delta:
            least_epsilon = (1 - p_empty) * self.floor / (delta - p_empty)
            return (
                f"With fixed data the bound never falls below {self.floor:.3g}. Take an epsilon above "
                f'{least_epsilon:.4g}, or cell.mobility = "high", or deliver more devices.'
            )
        return None

    def least_rounds(self, criterion: Criterion) -> int | None:
        """N*, the least N that meets the criterion. None if there is none."""
        if self.why_never(criterion):
            return None
        return _least(lambda rounds: self.miss_bound(rounds, criterion.epsilon) <= criterion.delta)


def _least(is_enough: Callable[[int], bool]) -> int:
    """By bisection. N* can be too large for a range, and so for the standard library's."""
    too_few, enough = 0, 1
    while not is_enough(enough):
        too_few, enough = enough, enough * 1024
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
