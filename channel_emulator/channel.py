"""The cell's radio, round by round: who is there, who sends, and who gets through."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from channel_emulator import analog, mobility
from channel_emulator.arrays import Floats, Ints, Mask
from channel_emulator.digital import digital_access
from channel_emulator.errors import InputError
from channel_emulator.fading import fading_law
from channel_emulator.interference import InterferenceField
from channel_emulator.propagation import Propagation
from channel_emulator.randomness import generator
from channel_emulator.rules.runner import PowerControl, Scheduler
from channel_emulator.rules.view import LinkBudget, RoundView
from channel_emulator.scenario import Scenario
from channel_emulator.transmission import Access, Airing, Placement, Status, Transmission


class Channel:
    """Call `place`, `transmit` and `finish` once a round. None of them needs the updates."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self._radio = scenario, scenario.radio
        self.air_seconds = 0.0
        self._heard: dict[int, tuple[int, int]] = {}  # device → (deliveries, last round)
        self._scheduler = None if self._radio.scheduler == "hopping" else Scheduler(self._radio)
        if self._scheduler is None and self._radio.scheduler_params:
            raise InputError("radio.scheduler_params is set, but hopping takes none. Set radio.scheduler.")
        self._power_control = PowerControl(self._radio)
        self._propagation = Propagation(scenario.cell, self._radio)
        self._fading = fading_law(self._radio)
        is_analog = self._radio.scheme == "analog"
        self.budget = LinkBudget(
            mean_disturbance=np.nan,
            edge_gain=self._propagation.typical_gain(scenario.cell.radius),
            inversion_power=analog.inversion_power(self._propagation, self._fading) if is_analog else np.nan,
        )
        outside_power = self._open_loop_power if self._power_control.network_wide else None
        self.field = InterferenceField(self._propagation, self._fading, outside_power)
        self.budget = replace(self.budget, mean_disturbance=self.field.mean + self._propagation.noise_power)

    @property
    def needs_update_norms(self) -> bool:
        return any(rule.uses_update_norms for rule in (self._scheduler, self._power_control) if rule)

    def place(
        self,
        round_number: int,
        devices: Sequence[int] | None = None,
        pinned: dict[int, complex] | None = None,
        cell_count: int = 1,
    ) -> Placement:
        """Place the given devices, or else draw `cell_count` independent Poisson cells."""
        epochs = mobility.epochs(self.scenario, round_number, self.air_seconds)
        when = (self.scenario, epochs.scenery, self.air_seconds)
        if devices is None:
            occupants = mobility.poisson_occupants(*when, cell_count)
        else:
            occupants = mobility.node_occupants(*when, np.array(sorted(devices), np.int64), pinned or {})
        distance = np.abs(occupants.points)
        chances = self._propagation.chances(
            self._rng("shadowing", epochs.scenery), _row_count(occupants.rows)
        )
        path_gain = self._propagation.gain(distance, chances[occupants.rows])
        interferers = self.field.place(self._rng("interferers", epochs.scenery), cell_count)
        return Placement(round_number, epochs, occupants, distance, path_gain, interferers)

    def transmit(
        self,
        placement: Placement,
        upload_size: int,
        candidates: Mask | None = None,
        update_norms: Floats | None = None,
    ) -> Transmission:
        """Run the upload. `upload_size` is in bits, or for analog in symbols."""
        radio, count = self._radio, placement.distance.size
        airing_of_try = cache(partial(self._air, placement))
        airing = airing_of_try(0)
        chosen = np.arange(count) if candidates is None else np.flatnonzero(candidates)
        view = partial(self._view, placement, airing.fading, update_norms)
        if self._scheduler is not None and chosen.size:
            chosen = np.sort(chosen[self._scheduler(view(chosen, "scheduler", self._scheduler.state))])
            airing_of_try = cache(partial(self._air, placement, separate=chosen))
            airing = airing_of_try(0)
        scheduled = np.zeros(count, dtype=bool)
        scheduled[chosen] = True
        power, received_power = np.zeros(count), None
        if radio.scheme != "ideal" and chosen.size:
            power[chosen], received_power = self._power_control(
                view(chosen, "power", self._power_control.state)
            )

        noise_power = self._propagation.noise_power
        if radio.scheme == "digital":
            cell = self.scenario.cell
            access = digital_access(cell, radio, placement, power, airing_of_try, noise_power, upload_size)
        elif radio.scheme == "analog":
            rng, rows = self._rng("analog", placement.epochs.fading), placement.occupants.rows
            subcarrier = int(rng.integers(radio.subcarriers))
            alignment = analog.misalignment(radio, airing.fading, rng.standard_normal(_row_count(rows))[rows])
            access = analog.analog_access(
                radio,
                placement,
                airing,
                scheduled,
                power,
                received_power,
                alignment,
                subcarrier,
                noise_power,
                upload_size,
            )
        else:
            status = np.where(scheduled, Status.DELIVERED, Status.SILENT)
            access = Access(status, np.full(count, -1), np.full(count, np.nan), power, 0.0, np.ones(count))
        energy = power * access.seconds_on_air * self._propagation.transmit_watts
        air_seconds = access.upload_seconds + radio.compute_seconds + radio.broadcast_seconds
        return Transmission(placement, airing, access, power, energy, air_seconds)

    def finish(self, transmission: Transmission, heard: Sequence[int]) -> None:
        """Advance the clock, and note who was heard if they can come back."""
        self.air_seconds += transmission.air_seconds
        if self.scenario.has_lasting_devices:
            for device in heard:
                self._heard[device] = (self._heard.get(device, (0, 0))[0] + 1, transmission.placement.round)

    def state(self) -> dict[str, Any]:
        """All that a resumed run needs, as JSON values."""
        return {
            "air_seconds": self.air_seconds,
            "heard": [[device, *history] for device, history in self._heard.items()],
            "scheduler": self._scheduler.state if self._scheduler else {},
            "power_control": self._power_control.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.air_seconds = state["air_seconds"]
        self._heard = {device: (deliveries, last) for device, deliveries, last in state["heard"]}
        self._power_control.state = state["power_control"]
        if self._scheduler:
            self._scheduler.state = state["scheduler"]

    def _rng(self, purpose: str, *keys: int) -> np.random.Generator:
        return generator(self.scenario.seed, purpose, *keys)

    def _air(self, placement: Placement, attempt: int, separate: Ints | None = None) -> Airing:
        """Draw one try. The devices in `separate` get a sub-carrier each."""
        rows, subcarriers = placement.occupants.rows, self._radio.subcarriers
        keys = (placement.epochs.fading, attempt)
        fading = self._fading.draw(self._rng("fading", *keys), _row_count(rows))[rows]
        hops = (subcarriers * self._rng("hops", *keys).random(_row_count(rows))[rows]).astype(np.intp)
        if separate is not None:
            hops[separate] = np.resize(self._rng("grants", *keys).permutation(subcarriers), separate.size)
        return Airing(fading, hops, *self.field.draw(self._rng("interference", *keys), placement.interferers))

    def _view(
        self,
        placement: Placement,
        fading: Floats,
        update_norms: Floats | None,
        chosen: Ints,
        purpose: str,
        state: dict[str, Any],
    ) -> RoundView:
        devices = placement.occupants.devices[chosen]
        history = np.zeros((devices.size, 2), dtype=np.int64)
        if self._heard:
            history[:] = [self._heard.get(device, (0, 0)) for device in devices.tolist()]
        return RoundView(
            round=placement.round,
            radio=self._radio,
            budget=self.budget,
            devices=devices,
            distance=placement.distance[chosen],
            path_gain=placement.path_gain[chosen],
            fading=fading[chosen],
            deliveries=history[:, 0],
            rounds_unheard=placement.round - history[:, 1],
            update_norms=None if update_norms is None else update_norms[chosen],
            state=deepcopy(state),  # a checkpoint on its way to disk may still hold the old one
            rng=self._rng(purpose, placement.round),
        )

    def _open_loop_power(self, distance: Floats, path_gain: Floats) -> Floats:
        """What a device of another cell sends with, under a network-wide rule."""
        unknown = np.zeros(distance.size, dtype=np.int64)
        view = RoundView(
            round=0,
            radio=self._radio,
            budget=self.budget,
            devices=unknown,
            distance=distance,
            path_gain=path_gain,
            fading=np.ones(distance.size),
            deliveries=unknown,
            rounds_unheard=unknown,
            update_norms=None,
            state=self._power_control.state,
            rng=self._rng("open-loop"),
        )
        return self._power_control(view)[0]


def _row_count(rows: Ints) -> int:
    return int(rows[-1]) + 1 if rows.size else 0
