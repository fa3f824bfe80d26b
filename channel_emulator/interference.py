"""Interference from every device outside the cell, on a bounded or unbounded plane.

Nearby interferers are drawn one by one. The rest of the plane is a sum of many small terms, so each
sub-carrier gets one shifted gamma variable with that sum's first three cumulants. Nothing is cut off:
near α = 2 the far field is nearly all there is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from channel_emulator.arrays import Floats, Ints
from channel_emulator.fading import Fading
from channel_emulator.geometry import edge_distance, from_own_station, uniform_points
from channel_emulator.propagation import Propagation
from channel_emulator.randomness import generator

# Interferers drawn one by one, per sub-carrier. Shadowing lets far ones stand out, so it needs more.
NEAR_COUNT = 24
NEAR_COUNT_SHADOWED = 200
_FAR_DECADES = 3
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)

OpenLoopPower = Callable[[Floats, Floats], Floats]
"""Transmit power from a device's distance and large-scale gain to its own base station."""


def near_count(propagation: Propagation) -> int:
    return NEAR_COUNT_SHADOWED if propagation.is_random else NEAR_COUNT


@dataclass(frozen=True)
class Interferers:
    """The nearby devices outside one cell, or outside several independent cells."""

    distance: Floats
    angle: Floats
    mean_power: Floats
    """At the base station, before fading."""
    cell_index: Ints
    cell_count: int


class InterferenceField:
    def __init__(self, propagation: Propagation, fading: Fading, power: OpenLoopPower | None = None) -> None:
        self._propagation, self._fading, self._power = propagation, fading, power
        self._cell = cell = propagation.cell
        self._subcarriers = propagation.radio.subcarriers
        self._half_side = math.inf if cell.area_side is None else cell.area_side / 2
        ring_area = near_count(propagation) * self._subcarriers / cell.density if cell.density else 0.0
        reach = math.sqrt(cell.outer_radius**2 + ring_area / math.pi)
        self._near_radius = min(reach, math.sqrt(2) * self._half_side)
        self.mean_near_count = cell.density * math.pi * (self._near_radius**2 - cell.radius**2)

        mean, variance, third = (self._cumulant(self._near_radius, order) for order in (1, 2, 3))
        self._far_scale = third / (2 * variance) if third > 0 else 0.0
        self._far_shape = variance / self._far_scale / self._far_scale if third > 0 else 0.0
        self._far_shift = mean - self._far_shape * self._far_scale
        self.mean = self._cumulant(cell.radius, 1)
        """E[I] on one sub-carrier."""

    def place(self, rng: np.random.Generator, cell_count: int) -> Interferers:
        cell = self._cell
        counts = rng.poisson(self.mean_near_count, cell_count)
        total = int(counts.sum())
        distance = np.sqrt(rng.uniform(cell.radius**2, self._near_radius**2, total))
        angle = rng.uniform(-np.pi, np.pi, total)
        kept = np.ones(total, dtype=bool)
        doubtful = np.flatnonzero((distance < cell.outer_radius) | (distance > self._half_side))
        reach, bearing = distance[doubtful], angle[doubtful]
        from_axis = bearing - np.pi / 2 * np.round(bearing / (np.pi / 2))
        kept[doubtful] = (reach > edge_distance(cell, bearing)) & (
            reach * np.cos(from_axis) <= self._half_side
        )
        distance, angle = distance[kept], angle[kept]
        mean_power = self._draw_gain(rng, distance)
        if self._power is not None:
            own = np.abs(from_own_station(cell, distance * np.exp(1j * angle)))
            mean_power = mean_power * self._power(own, self._draw_gain(rng, own))
        cell_index = np.repeat(np.arange(cell_count), counts)[kept]
        return Interferers(distance, angle, mean_power, cell_index, cell_count)

    def draw(self, rng: np.random.Generator, interferers: Interferers) -> tuple[Floats, Ints]:
        """Return I by cell and sub-carrier, and the sub-carrier that each nearby interferer hopped to."""
        count, slots = interferers.distance.size, interferers.cell_count * self._subcarriers
        hops = rng.integers(self._subcarriers, size=count, dtype=np.int16)
        received = interferers.mean_power * self._fading.draw(rng, count)
        near = np.bincount(interferers.cell_index * self._subcarriers + hops, received, slots)
        far = np.maximum(self._far_shift + rng.gamma(self._far_shape, self._far_scale, slots), 0)
        return np.asarray(near + far, dtype=float).reshape(-1, self._subcarriers), hops

    def _draw_gain(self, rng: np.random.Generator, distance: Floats) -> Floats:
        return self._propagation.gain(distance, self._propagation.chances(rng, distance.size))

    def _cumulant(self, start: float, order: int) -> float:
        """Campbell's theorem, for the interferers on one sub-carrier that are further out than `start`."""
        cell, half_side = self._cell, self._half_side
        end = start * 10**_FAR_DECADES if cell.area_side is None else math.sqrt(2) * half_side
        kinks = sorted({start, end, *(kink for kink in (cell.outer_radius, half_side) if start < kink < end)})
        integral = 0.0
        for low, high in pairwise(np.log(kinks)):
            distance = np.exp(low + (high - low) * (_NODES + 1) / 2)
            integrand = self._propagation.moment(distance, order) * self._open_angle(distance) * distance**2
            integral += (high - low) / 2 * float(np.sum(_WEIGHTS * integrand))
        if cell.area_side is None:
            integral += self._tail(end, order)
        marks = self._fading.moment(order) * self._power_moment(order)
        return cell.density / self._subcarriers * marks * integral

    def _tail(self, start: float, order: int) -> float:
        """The integral out to infinity, where every path loss has become a power law."""
        at_start, at_double = self._propagation.moment(np.array([start, 2 * start]), order)
        if at_double <= 0:
            return 0.0
        return float(2 * math.pi * at_start * start**2 / (math.log2(at_start / at_double) - 2))

    def _open_angle(self, distance: Floats) -> Floats:
        """How much of each circle lies outside the cell and inside the square."""
        cell = self._cell
        outside = np.minimum(12 * np.arccos(np.minimum(cell.radius / distance, 1)), 2 * np.pi)
        beyond = 8 * np.arccos(np.minimum(self._half_side / distance, 1))
        return np.asarray(np.maximum((outside if cell.shape == "hexagon" else 2 * np.pi) - beyond, 0))

    def _power_moment(self, order: int) -> float:
        if self._power is None:
            return 1.0
        rng = generator(0, "power-moment")
        own = np.abs(uniform_points(self._cell.model_copy(update={"shape": "hexagon"}), rng, 20_000))
        return float(np.mean(self._power(own, self._draw_gain(rng, own)) ** order))
