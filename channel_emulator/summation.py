"""Running weighted sums of updates, so that memory does not grow with the number of devices."""

from types import ModuleType
from typing import Any

import numpy as np

from channel_emulator.arrays import Floats
from channel_emulator.errors import DivergedError

# A unit is 2⁻²⁴ of one sample's share: under 1e-9 of the mean for a device with a hundred samples.
_UNITS_PER_ONE = 2.0**24
_RANGE = 2.0**63 / _UNITS_PER_ONE
MAX_UPDATE_NORM = 1e6
"""An update with a larger norm comes from a broken node or a diverged model."""
_BLOCK = 2**16


class FixedPointSum:
    """A sum in int64, which is associative: nodes may add up any share of the devices, in any order.

    `xp` is NumPy, or torch for updates that live on a GPU. Both give the same bits.
    """

    def __init__(self, size: int, xp: ModuleType = np, device: Any = None) -> None:
        self._xp = xp
        self._block = _BLOCK if xp is np else max(size, 1)
        self.units = xp.zeros(size, dtype=xp.int64, device=device)

    def add(self, update: Any, weight: float) -> None:
        for start in range(0, len(update), self._block):
            block = slice(start, start + self._block)
            scaled = update[block] * (weight * _UNITS_PER_ONE)
            self.units[block] += self._xp.asarray(scaled, dtype=self._xp.int64)

    def add_units(self, units: Any) -> None:
        self.units += units

    @staticmethod
    def is_within(units: Any, bound: float) -> bool:
        """Whether a node's sum can have come from updates whose weighted norms add up to `bound`."""
        return max(int(units.max()), -int(units.min())) <= 1.01 * bound * _UNITS_PER_ONE + 1

    def value(self, bound: float) -> Floats:
        """The sum, given a bound on its magnitude that shows that it has not wrapped around."""
        if not bound < _RANGE:
            raise DivergedError("the round's updates are too large to add up")
        return np.asarray(self.units / _UNITS_PER_ONE)


class FloatSum:
    """A float64 sum for updates of any size. It repeats only if they come in the same order."""

    def __init__(self, size: int) -> None:
        self._total = np.zeros(size)

    def add(self, update: Floats, weight: float) -> None:
        self._total += np.multiply(update, weight, dtype=np.float64)

    def value(self, bound: float) -> Floats:
        return self._total


def mean_square(update: Floats) -> float:
    """Not through BLAS, whose result changes with its thread count."""
    with np.errstate(over="ignore", invalid="ignore"):
        blocks = (update[start : start + _BLOCK] for start in range(0, update.size, _BLOCK))
        return sum(float(np.einsum("i,i", block, block)) for block in blocks) / max(update.size, 1)


def is_usable(square: float, size: int) -> bool:
    """Whether an update with this mean square is finite and of a sane size."""
    return square * size < MAX_UPDATE_NORM**2
