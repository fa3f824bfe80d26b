"""What a rule sees, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from channel_emulator.arrays import Floats, Ints
from channel_emulator.settings import Radio

_Rule = TypeVar("_Rule", bound=Callable[..., Any])


@dataclass(frozen=True)
class LinkBudget:
    """Figures that hold for the whole run. Powers are multiples of P."""

    mean_disturbance: float
    """Mean interference from outside the cell, plus noise, on one sub-carrier."""
    edge_gain: float
    """Typical large-scale gain at the distance `cell.radius`."""
    inversion_power: float
    """Analog: the received power η at which truncated inversion spends P on average."""


@dataclass(frozen=True)
class RoundView:
    """One round's candidates. Each array has an entry a candidate."""

    round: int
    radio: Radio
    budget: LinkBudget
    devices: Ints
    """Ids, which last as long as the device does."""
    distance: Floats
    path_gain: Floats
    """Path loss and shadowing."""
    fading: Floats
    """This round's fading gain, as the device estimates it."""
    deliveries: Ints
    """How often the device has been heard."""
    rounds_unheard: Ints
    """Rounds since it was last heard, or since the run began."""
    update_norms: Floats | None
    """Euclidean norms of this round's updates, for a rule marked `uses_update_norms`."""
    state: dict[str, Any]
    """The rule's own memory, as JSON values. It survives a resume."""
    rng: np.random.Generator

    @property
    def gain(self) -> Floats:
        return self.path_gain * self.fading


@dataclass(frozen=True)
class PowerPlan:
    """An analog power rule's answer, when it also sets the receiver's scale."""

    power: Floats
    """Each candidate's transmit power. At 0 it stays out."""
    received_power: float
    """η. A device that arrives with this power counts once in the sum."""


def uses_update_norms(rule: _Rule) -> _Rule:
    """Mark a rule that reads `view.update_norms`. Every device then trains before it is called."""
    rule.uses_update_norms = True  # type: ignore[attr-defined]
    return rule


def network_wide(rule: _Rule) -> _Rule:
    """Mark a power rule that reads only `distance` and `path_gain`. Other cells' devices follow it too."""
    rule.network_wide = True  # type: ignore[attr-defined]
    return rule
