"""The cell's shape. Points are complex numbers, the base station is 0, and a flat side faces +x."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from channel_emulator.arrays import Floats
from channel_emulator.settings import Cell

Points = NDArray[np.complexfloating[Any, Any]]

MIN_DISTANCE_RADII = 1e-3
_SECTOR = np.pi / 3
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


def edge_distance(cell: Cell, angle: Floats) -> Floats:
    """e(φ): from the base station to the cell's edge."""
    if cell.shape == "disk":
        return np.full_like(angle, cell.radius)
    return cell.radius / np.cos(angle - _SECTOR * np.round(angle / _SECTOR))


def over_directions(cell: Cell, function: Callable[[Floats], Floats]) -> float:
    """⟨f⟩: the integral of f(e(φ)) over all directions."""
    angle = (_NODES + 1) * np.pi / 12
    return float(np.pi * np.sum(_WEIGHTS * function(edge_distance(cell, angle))))


def mean_over_cell(cell: Cell, function: Callable[[Floats], Floats]) -> float:
    """E[f(r)] for a device placed uniformly in the cell."""

    def along_ray(edge: Floats) -> Floats:
        distance = edge[:, None] * (_NODES + 1) / 2
        return np.asarray(edge / 2 * np.sum(_WEIGHTS * function(distance) * distance, axis=1))

    return over_directions(cell, along_ray) / cell.area


def uniform_points(cell: Cell, rng: np.random.Generator, count: int) -> Points:
    """Points uniform in the cell. Point i does not depend on `count`, so a device keeps its place."""
    first, second, third = rng.random((count, 3)).T
    if cell.shape == "disk":
        return np.asarray(cell.radius * np.sqrt(1 - first) * np.exp(2j * np.pi * second))
    # A hexagon is three rhombi, each spanned by two corners 120° apart.
    corners = cell.outer_radius * np.exp(1j * (np.pi / 6 + 2 * _SECTOR * np.arange(4)))
    rhombus = (3 * third).astype(np.intp)
    return np.asarray((1 - first) * corners[rhombus] + second * corners[rhombus + 1])


def area_share(cell: Cell, points: Points) -> Floats:
    """The share of the cell's area that lies further in than each point: 0 at the centre, 1 at the edge."""
    return np.asarray((np.abs(points) / edge_distance(cell, np.angle(points))) ** 2)


def from_own_station(cell: Cell, points: Points) -> Points:
    """Each point as seen from the nearest base station of the hexagonal network."""
    # The stations are two rectangular lattices, one shifted by half a step.
    step = 2 * cell.radius * complex(1, np.sqrt(3))

    def offset(shifted: Points) -> Points:
        nearest_x = step.real * np.round(shifted.real / step.real)
        nearest_y = step.imag * np.round(shifted.imag / step.imag)
        return np.asarray(shifted - nearest_x - 1j * nearest_y)

    even, odd = offset(points), offset(points - step / 2)
    return np.where(np.abs(even) <= np.abs(odd), even, odd)


def check_inside(cell: Cell, positions: Mapping[str, Sequence[float]]) -> None:
    for name, (x, y) in positions.items():
        point = complex(x, y)
        if abs(point) < MIN_DISTANCE_RADII * cell.radius:
            raise ValueError(f"fleet.positions.{name} = [{x:g}, {y:g}] is on the base station. Move it out.")
        if area_share(cell, np.array([point]))[0] > 1 + 1e-9:
            raise ValueError(
                f"fleet.positions.{name} = [{x:g}, {y:g}] is outside the cell of radius {cell.radius:g}. "
                "Move it in."
            )
