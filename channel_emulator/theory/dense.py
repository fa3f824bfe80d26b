"""The paper's digital uplink as the density grows without limit."""

import math

from scipy.special import lambertw

from channel_emulator import digital
from channel_emulator.settings import Cell, Radio


def dense_mean_delivered(radio: Radio) -> float:
    """K̄ → πλ/a = M·θ^−δ·sin(πδ)/(πδ), whatever the cell's size and shape."""
    return math.pi / digital.outage_exponent(Cell(density=1), radio)


def saturating_density(cell: Cell, radio: Radio, edge_success: float = 1e-6) -> float:
    """The λ at which a device at the cell's edge has this chance. More devices no longer change K's law."""
    return -math.log(edge_success) * dense_mean_delivered(radio) / (math.pi * cell.radius**2)


def dense_best_threshold_db(path_loss_exponent: float) -> float:
    """The θ ≥ 1 that minimises θ^δ/log₂(1 + θ), and so the air time of a dense cell with one sub-carrier."""
    half = path_loss_exponent / 2
    threshold = math.expm1(half + lambertw(-half * math.exp(-half)).real)
    return 10 * math.log10(max(threshold, 1))
