"""The digital uplink: an update arrives whole if its SINR reaches the threshold."""

import math
from collections.abc import Callable

import numpy as np

from channel_emulator.arrays import Floats, Ints, Mask
from channel_emulator.settings import Cell, Radio
from channel_emulator.transmission import Access, Airing, Placement, Status


def slot_seconds(radio: Radio, upload_bits: float) -> float:
    """bits·M / (B·log₂(1 + θ))."""
    return upload_bits / (radio.subcarrier_hz * math.log2(1 + radio.sir_threshold))


def outage_exponent(cell: Cell, radio: Radio) -> float:
    """a = (πλ/M)·θ^δ·πδ/sin(πδ). A device at distance r succeeds with probability exp(−a·r²)."""
    delta = 2 / radio.path_loss_exponent
    spread = math.pi * delta / math.sin(math.pi * delta)
    return float(math.pi * cell.density / radio.subcarriers * radio.sir_threshold**delta * spread)


def shared_sinr(received: Floats, slot: Ints, disturbance: Floats) -> Floats:
    """Each device's power over that of all others on its sub-carrier, inside the cell or not."""
    in_cell = np.bincount(slot, received, disturbance.size)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(received / (in_cell[slot] - received + disturbance[slot]))


def independent_sir(cell: Cell, radio: Radio, distance: Floats, exponential: Floats) -> Floats:
    """An SIR with the shared field's law for each device alone, by inverting exp(−a·r²)."""
    with np.errstate(divide="ignore"):
        margin = exponential / (outage_exponent(cell, radio) * distance**2)
    return np.asarray(radio.sir_threshold * margin ** (radio.path_loss_exponent / 2))


def digital_access(
    cell: Cell,
    radio: Radio,
    placement: Placement,
    power: Floats,
    airing_of_try: Callable[[int], Airing],
    noise_power: float,
    upload_bits: int,
) -> Access:
    """Let every device with some power try until it is heard or out of tries."""
    slot = slot_seconds(radio, upload_bits)
    sending: Mask = power > 0
    status = np.where(sending, Status.OUTAGE, Status.SILENT)
    sinr, subcarrier = np.full(power.size, np.nan), np.full(power.size, -1)
    on_air, finish = np.zeros(power.size), np.zeros(power.size)
    for attempt in range(radio.retransmissions + 1):
        airing = airing_of_try(attempt)
        if radio.outage == "independent":
            now = independent_sir(cell, radio, placement.distance, airing.fading)
        else:
            received = sending * power * placement.path_gain * airing.fading
            slots = placement.occupants.cell_index * radio.subcarriers + airing.subcarrier
            now = shared_sinr(received, slots, airing.interference.ravel() + noise_power)
        heard = sending & (now >= radio.sir_threshold)
        seconds = (
            sending * slot if radio.rate == "fixed" else _adaptive_seconds(radio, now, heard, upload_bits)
        )
        np.copyto(sinr, now, where=sending)
        np.copyto(subcarrier, airing.subcarrier, where=sending)
        on_air += seconds
        finish += seconds + sending * (radio.retry_seconds if attempt else 0.0)
        status[heard] = Status.DELIVERED
        sending = sending & ~heard
    shortest = slot if radio.rate == "fixed" else radio.retry_seconds
    deadline = radio.deadline_seconds or math.inf
    status[(status == Status.DELIVERED) & (finish > deadline)] = Status.LATE
    upload_seconds = min(float(finish.max(initial=shortest)), deadline)
    return Access(status, subcarrier, sinr, np.minimum(on_air, deadline), upload_seconds, np.ones(power.size))


def _adaptive_seconds(radio: Radio, sinr: Floats, heard: Mask, upload_bits: int) -> Floats:
    """Shannon's rate, capped. A device below the threshold learns so from pilots and sends nothing."""
    bits_per_hz = np.minimum(np.log2(1 + np.where(heard, sinr, 1)), radio.max_bits_per_hz)
    return np.asarray(heard * upload_bits / (radio.subcarrier_hz * bits_per_hz))
