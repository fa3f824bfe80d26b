"""Turn each round's outcome into the lines of rounds.jsonl and cells.jsonl, and keep the run's totals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from channel_emulator.arrays import Floats
from channel_emulator.scenario import Scenario
from channel_emulator.transmission import Status
from channel_emulator.uplink import RoundOutcome

MAX_DRAWN_DEVICES = 2000
MAX_DRAWN_INTERFERERS = 100
DRAWN_RADII = 3.0


def finite(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float | np.number) and math.isfinite(value) else None


@dataclass
class Ledger:
    """The fields are JSON values, so that a checkpoint can hold them."""

    rounds: int = 0
    empty_rounds: int = 0
    delivered: int = 0
    failed: int = 0
    air_seconds: float = 0.0
    wall_seconds: float = 0.0
    energy: float = 0.0
    uplink_bytes: int = 0
    accuracy: float | None = None
    loss: float | None = None
    metric: float | None = None
    rounds_to_target: int | None = None
    air_seconds_to_target: float | None = None
    gradient_norm_squared_sum: float | None = None
    times_heard: dict[str, int] = field(default_factory=dict)
    """By name or id, for devices that last longer than a round."""

    def enter(
        self,
        scenario: Scenario,
        outcome: RoundOutcome,
        wall_seconds: float,
        measures: Mapping[str, Any],
        names: Mapping[int, str],
    ) -> dict[str, Any]:
        """Add a round, with what was measured on the model, and return its line of rounds.jsonl."""
        delivered, placement = len(outcome.senders), outcome.transmission.placement
        self.rounds, self.air_seconds, self.wall_seconds = placement.round, outcome.air_seconds, wall_seconds
        self.empty_rounds += delivered == 0
        self.delivered += delivered
        self.failed += outcome.count(Status.FAILED)
        self.energy += float(outcome.transmission.energy.sum())
        self.uplink_bytes += delivered * outcome.upload_bytes
        if scenario.has_lasting_devices:
            for device, status in zip(
                placement.occupants.devices.tolist(), outcome.status.tolist(), strict=True
            ):
                name = names.get(device, str(device))
                self.times_heard[name] = self.times_heard.get(name, 0) + (status == Status.DELIVERED)
        self._enter_measures(measures, scenario.learning.target_accuracy, delivered)
        error = outcome.analog_error
        return {
            "round": self.rounds,
            "in_cell": outcome.status.size,
            **{status.name.lower(): outcome.count(status) for status in Status},
            "air_seconds": self.air_seconds,
            "wall_seconds": round(wall_seconds, 4),
            "energy": self.energy,
            "uplink_bytes": self.uplink_bytes,
            "accuracy": None,
            "loss": None,
            **measures,
            **(
                {"analog_error": finite(error.measured), "analog_error_expected": finite(error.expected)}
                if error
                else {}
            ),
        }

    def _enter_measures(self, measures: Mapping[str, Any], target: float | None, delivered: int) -> None:
        for name in ("accuracy", "loss", "metric"):
            if measures.get(name) is not None:
                setattr(self, name, measures[name])
        if target is not None and self.rounds_to_target is None and (self.accuracy or 0) >= target:
            self.rounds_to_target, self.air_seconds_to_target = self.rounds, self.air_seconds
        if delivered and (squared := measures.get("gradient_norm_squared")) is not None:
            self.gradient_norm_squared_sum = (self.gradient_norm_squared_sum or 0.0) + squared

    def summary(self) -> dict[str, Any]:
        totals = dict(vars(self))
        times_heard, norm_sum = totals.pop("times_heard"), totals.pop("gradient_norm_squared_sum")
        return totals | {
            "mean_gradient_norm_squared": None
            if norm_sum is None
            else norm_sum / (self.rounds - self.empty_rounds),
            "never_heard": [name for name, count in times_heard.items() if count == 0],
        }


def cell_line(scenario: Scenario, outcome: RoundOutcome, names: Mapping[int, str]) -> dict[str, Any]:
    """Where everyone was and how they fared. The order is random, so the first devices are a fair sample."""
    sent, drawn = outcome.transmission, slice(MAX_DRAWN_DEVICES)
    occupants, others = sent.placement.occupants, sent.placement.interferers
    decimals = 3 - math.floor(math.log10(scenario.cell.radius))
    near = np.flatnonzero(others.distance < DRAWN_RADII * scenario.cell.radius)
    near = near[np.argsort(others.distance[near])[:MAX_DRAWN_INTERFERERS]]
    near_points = others.distance[near] * np.exp(1j * others.angle[near])
    devices = occupants.devices[drawn].tolist()
    with np.errstate(divide="ignore", invalid="ignore"):
        sir_db = 10 * np.log10(sent.access.sinr[drawn])
    return {
        "round": sent.placement.round,
        "device": devices,
        "name": [names.get(device) for device in devices] if names else None,
        "x": _rounded(occupants.points.real[drawn], decimals),
        "y": _rounded(occupants.points.imag[drawn], decimals),
        "subcarrier": sent.access.subcarrier[drawn].tolist(),
        "sir_db": _rounded(sir_db, 2),
        "status": outcome.status[drawn].tolist(),
        "energy": [float(f"{energy:.4g}") for energy in sent.energy[drawn].tolist()],
        "interferers": {
            "x": _rounded(near_points.real, decimals),
            "y": _rounded(near_points.imag, decimals),
            "subcarrier": sent.airing.interferer_subcarrier[near].tolist(),
        },
    }


def _rounded(values: Floats, decimals: int) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.round(decimals).tolist()]
