"""The analog uplink: the cell's devices share a sub-carrier, and the air adds their updates."""

import math

import numpy as np

from channel_emulator.arrays import Floats, Ints, Mask
from channel_emulator.fading import Fading
from channel_emulator.geometry import mean_over_cell
from channel_emulator.propagation import Propagation
from channel_emulator.settings import Radio
from channel_emulator.transmission import Access, Airing, Placement, Status


def slot_seconds(radio: Radio, symbols: int) -> float:
    """symbols·M/B."""
    return symbols / radio.subcarrier_hz


def inversion_power(propagation: Propagation, fading: Fading) -> float:
    """η = 1/(E[r^α]·E₁(g_th)), at which the mean transmit power is P, for any path loss and fading."""
    mean_loss = mean_over_cell(propagation.cell, lambda distance: propagation.moment(distance, -1))
    return 1 / (mean_loss * fading.mean_inverse_above(propagation.radio.fade_cutoff))


def misalignment(radio: Radio, estimated_fading: Floats, normal: Floats) -> Floats:
    """Re(h/ĥ), where the true channel is h = √(1 − ε)·ĥ + √ε·e with e ~ CN(0, 1)."""
    error = radio.estimate_error
    return np.asarray(math.sqrt(1 - error) + normal * np.sqrt(error / 2 / estimated_fading))


def analog_access(
    radio: Radio,
    placement: Placement,
    airing: Airing,
    scheduled: Mask,
    power: Floats,
    received_power: float | None,
    alignment: Floats,
    subcarrier: int,
    noise_power: float,
    symbols: int,
) -> Access:
    """Work out how each update enters the sum. With no η given, the mean amplitude is made 1."""
    active = power > 0
    arriving = np.sqrt(power * placement.path_gain * airing.fading)
    if received_power is None:
        received_power = float(arriving[active].mean() ** 2) if active.any() else 1.0
    disturbance = airing.interference[:, subcarrier] + noise_power
    with np.errstate(divide="ignore", invalid="ignore"):
        sinr = np.where(active, arriving**2 / disturbance[placement.occupants.cell_index], np.nan)
    seconds = slot_seconds(radio, symbols)
    return Access(
        status=np.select([active, scheduled], [Status.DELIVERED, Status.OUTAGE], Status.SILENT),
        subcarrier=np.where(active, subcarrier, -1),
        sinr=sinr,
        seconds_on_air=active * seconds,
        upload_seconds=seconds,
        amplitude=alignment * arriving / math.sqrt(received_power),
        received_power=received_power,
        disturbance=float(disturbance.mean()),
    )


def auto_scale(examples: list[float], mean_squares: list[float]) -> float:
    """s: the root mean square of the coefficients sent, each update weighted by K·n_k/Σn."""
    mean_examples = math.fsum(examples) / len(examples)
    weighted = (
        (count / mean_examples) ** 2 * square for count, square in zip(examples, mean_squares, strict=True)
    )
    return math.sqrt(math.fsum(weighted) / len(examples))


def error_deviation(scale: float, disturbance: float, received_power: float, active_count: int) -> float:
    """s·√(I/η)/K: the standard deviation that interference adds to each coefficient of the mean."""
    return scale * math.sqrt(disturbance / received_power) / active_count


def kept_count(size: int, fraction: float) -> int:
    return min(size, max(1, round(size * fraction)))


def shared_mask(rng: np.random.Generator, size: int, fraction: float) -> Ints:
    """The coefficients that all devices send in this round."""
    return rng.choice(size, kept_count(size, fraction), replace=False, shuffle=False)
