"""Who is in the cell in a round, and where."""

import math
from dataclasses import dataclass

import numpy as np

from channel_emulator.arrays import Ints
from channel_emulator.geometry import Points, area_share, from_own_station, uniform_points
from channel_emulator.propagation import LIGHT_SPEED_MPS
from channel_emulator.randomness import generator
from channel_emulator.scenario import Scenario
from channel_emulator.settings import Cell

# About the distance over which shadowing decorrelates in TR 38.901's urban macro cell.
SCENERY_METRES = 50.0
TOWN_SIDE_RADII = 12
_DEVICES_PER_ROUND = 2**24


@dataclass(frozen=True)
class Epochs:
    """Draws with the same epoch are the same draw, so these two numbers are the mobility."""

    scenery: int
    """Keys positions, interferers, line of sight and shadowing."""
    fading: int
    """Keys fading and hops."""


@dataclass(frozen=True)
class Occupants:
    """The devices of one cell, or of several independent cells end to end."""

    devices: Ints
    """Ids. An id comes back in a later round only if that device, with its data, does."""
    rows: Ints
    """Where each device finds its own numbers in a stream that all devices share."""
    points: Points
    cell_index: Ints


def epochs(scenario: Scenario, round_number: int, air_seconds: float) -> Epochs:
    match scenario.cell.mobility:
        case "high":
            return Epochs(round_number, round_number)
        case "static":
            return Epochs(0, round_number)
        case "low":
            return Epochs(0, 0)
        case "moving":
            metres = scenario.cell.speed_mps * air_seconds
            half_wavelength_m = LIGHT_SPEED_MPS / scenario.radio.carrier_hz / 2
            return Epochs(int(metres / SCENERY_METRES), int(metres / half_wavelength_m))


def poisson_occupants(scenario: Scenario, epoch: int, air_seconds: float, cell_count: int = 1) -> Occupants:
    """Poisson(λA) devices, placed uniformly."""
    cell = scenario.cell
    if cell.mobility == "moving":
        return _passers_by(scenario, air_seconds)
    counts = generator(scenario.seed, "count", epoch).poisson(cell.density * cell.area, cell_count)
    rows = np.arange(counts.sum())
    points = uniform_points(cell, generator(scenario.seed, "position", epoch), rows.size)
    return Occupants(
        epoch * _DEVICES_PER_ROUND + rows, rows, points, np.repeat(np.arange(cell_count), counts)
    )


def node_occupants(
    scenario: Scenario, epoch: int, air_seconds: float, devices: Ints, pinned: dict[int, complex]
) -> Occupants:
    """The given devices, each placed uniformly unless it is pinned."""
    cell, count = scenario.cell, int(devices.max(initial=-1)) + 1
    is_moving = cell.mobility == "moving"
    points = uniform_points(cell, generator(scenario.seed, "position", 0 if is_moving else epoch), count)
    if is_moving:
        points = _walk_inside(cell, points, _headings(scenario.seed, count), _walked(cell, air_seconds))
    for device, point in pinned.items():
        if device < count:
            points[device] = point
    return Occupants(devices, devices, points[devices], np.zeros_like(devices))


def _walked(cell: Cell, air_seconds: float) -> float:
    return cell.speed_mps * air_seconds / cell.metres_per_unit


def _headings(seed: int, count: int) -> Points:
    return np.asarray(np.exp(2j * np.pi * generator(seed, "heading").random(count)))


def _passers_by(scenario: Scenario, air_seconds: float) -> Occupants:
    """Devices walk straight across a square town that wraps around, which keeps them Poisson."""
    cell = scenario.cell
    side = TOWN_SIDE_RADII * cell.radius
    rng = generator(scenario.seed, "town")
    count = rng.poisson(cell.density * side**2)
    starts = (side * rng.random((count, 2))).view(np.complex128)[:, 0]
    moved = starts + _walked(cell, air_seconds) * _headings(scenario.seed, count)
    points = moved.real % side + 1j * (moved.imag % side) - complex(side, side) / 2
    devices = np.flatnonzero(area_share(cell, points) <= 1)
    return Occupants(devices, devices, points[devices], np.zeros_like(devices))


def _walk_inside(cell: Cell, starts: Points, headings: Points, walked: float) -> Points:
    """A real node cannot leave, so it comes back in on the far side."""
    if cell.shape == "hexagon":
        return from_own_station(cell, starts + walked * headings)
    relative = starts / headings
    half_chord = np.sqrt(math.pow(cell.radius, 2) - relative.imag**2)
    along = (relative.real + half_chord + walked) % (2 * half_chord) - half_chord
    return np.asarray((along + 1j * relative.imag) * headings)
