"""Measure the radio alone, on an independent cell for each round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from channel_emulator.arrays import Floats, Ints
from channel_emulator.channel import Channel
from channel_emulator.scenario import Scenario
from channel_emulator.transmission import Status
from channel_emulator.user_code import is_reference

_POINTS_PER_BATCH = 30_000


@dataclass(frozen=True)
class Survey:
    """Each array has an entry a round."""

    in_cell: Ints
    delivered: Ints
    interference: Floats
    """From outside the cell, on one sub-carrier."""
    transmit_power: Floats
    """Summed over the cell's devices."""
    upload_seconds: Floats

    def figures(self) -> dict[str, float | None]:
        devices = int(self.in_cell.sum())
        return {
            "mean_in_cell": float(self.in_cell.mean()),
            "success_probability": float(self.delivered.sum() / devices) if devices else None,
            "mean_delivered": float(self.delivered.mean()),
            "var_delivered": float(self.delivered.var(ddof=1)) if self.delivered.size > 1 else None,
            "p_empty": float(np.mean(self.delivered == 0)),
            "mean_interference": float(self.interference.mean()),
            "mean_transmit_power": float(self.transmit_power.sum() / devices) if devices else None,
            "upload_seconds": float(self.upload_seconds.mean()),
        }


def survey(
    scenario: Scenario,
    rounds: int,
    upload_size: int = 1,
    devices: Sequence[int] | None = None,
    pinned: dict[int, complex] | None = None,
) -> Survey:
    """Draw `rounds` cells through the same `Channel` that training uses. Updates count as equally large."""
    cell = scenario.cell.model_copy(update={"mobility": "high"})
    channel = Channel(scenario.model_copy(update={"cell": cell}))
    points_per_cell = cell.density * cell.area + channel.field.mean_near_count + scenario.radio.subcarriers
    is_batched = devices is None and cells_can_share_a_draw(scenario)
    batch = max(1, int(_POINTS_PER_BATCH / points_per_cell)) if is_batched else 1
    in_cell, delivered = np.empty((2, rounds), dtype=np.int64)
    interference, transmit_power, upload_seconds = np.empty((3, rounds))
    for number, start in enumerate(range(0, rounds, batch), start=1):
        count = min(batch, rounds - start)
        placement = channel.place(number, devices, pinned, count)
        norms = np.ones(placement.distance.size) if channel.needs_update_norms else None
        sent = channel.transmit(placement, upload_size, update_norms=norms)
        cell_index, heard = placement.occupants.cell_index, sent.access.status == Status.DELIVERED
        if devices is not None:
            channel.finish(sent, placement.occupants.devices[heard].tolist())
        these = slice(start, start + count)
        in_cell[these] = np.bincount(cell_index, minlength=count)
        delivered[these] = np.bincount(cell_index[heard], minlength=count)
        interference[these] = sent.airing.interference[:, 0]
        transmit_power[these] = np.bincount(cell_index, sent.power, count)
        upload_seconds[these] = sent.access.upload_seconds
    return Survey(in_cell, delivered, interference, transmit_power, upload_seconds)


def cells_can_share_a_draw(scenario: Scenario) -> bool:
    """Whether no decision looks at a cell as a whole."""
    radio = scenario.radio
    power_is_per_device = radio.power_rule != "min-error" and not is_reference(radio.power_rule)
    return (
        radio.scheduler == "hopping"
        and power_is_per_device
        and radio.rate == "fixed"
        and not radio.retransmissions
    )
