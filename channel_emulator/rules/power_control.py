"""Baseline power control. Each returns a transmit power a candidate, as a multiple of P."""

import numpy as np

from channel_emulator.arrays import Floats
from channel_emulator.rules.view import PowerPlan, RoundView, network_wide


def full(view: RoundView) -> Floats:
    return np.ones(view.devices.size)


@network_wide
def fractional(view: RoundView, compensation: float = 0.8) -> Floats:
    """Make up this share of the path loss in dB, reaching full power at the cell's edge."""
    return np.asarray(np.minimum((view.budget.edge_gain / view.path_gain) ** compensation, 1.0))


def truncated_inversion(view: RoundView) -> PowerPlan:
    """Send at η/gain, so that all arrive with power η. Stay out when the fading is below g_th."""
    target = view.budget.inversion_power
    return PowerPlan(np.where(view.fading >= view.radio.fade_cutoff, target / view.gain, 0.0), target)


def min_error(view: RoundView) -> PowerPlan:
    """Minimise Σ(amplitude − 1)² + E[I]/η with no device above P.

    The weakest devices send at full power and the rest invert, so only the split has to be found.
    """
    gain = np.sort(view.gain)
    by_split = ((view.budget.mean_disturbance + np.cumsum(gain)) / np.cumsum(np.sqrt(gain))) ** 2
    target = float(by_split.min())
    return PowerPlan(np.minimum(target / view.gain, 1.0), target)


POWER_RULES = {
    "full": full,
    "fractional": fractional,
    "truncated-inversion": truncated_inversion,
    "min-error": min_error,
}
