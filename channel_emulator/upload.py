"""What reaches the station from one device, or from several that a node has summed."""

import math
from dataclasses import dataclass, field
from typing import Literal

from channel_emulator.arrays import Floats, Ints
from channel_emulator.errors import BadUpdateError

Form = Literal["raw", "encoded", "sum"]


@dataclass(frozen=True)
class Sender:
    """What a device sends on the side."""

    device: int
    examples: float
    mean_square: float
    """Of its update's coefficients."""
    side: Floats
    """Its integer arrays and normalisation statistics."""
    metrics: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= self.examples < math.inf:
            raise BadUpdateError(f"its sample count is {self.examples}")
        if not 0 <= self.mean_square < math.inf:
            raise BadUpdateError("its update is not finite")


@dataclass(frozen=True)
class Upload:
    form: Form
    """raw: the update itself. encoded: the codec's bytes. sum: the units of a `FixedPointSum`."""
    payload: Floats | Ints | bytes
    senders: list[Sender]
    """One, unless the form is a sum."""
