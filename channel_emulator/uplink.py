"""One round of uploads from start to finish, whichever Flower API carries them."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from channel_emulator.arrays import Floats, Ints, NamedArrays
from channel_emulator.channel import Channel
from channel_emulator.codec import upload_size
from channel_emulator.errors import BadUpdateError, DivergedError
from channel_emulator.layout import Layout
from channel_emulator.reception import AnalogError, Reception
from channel_emulator.scenario import Scenario
from channel_emulator.summation import FixedPointSum, FloatSum, mean_square
from channel_emulator.transmission import Placement, Status, Transmission
from channel_emulator.upload import Sender, Upload

logger = logging.getLogger("cellfed")


@dataclass(frozen=True)
class RoundOutcome:
    transmission: Transmission
    status: Ints
    """The radio's verdict on each device, overruled by real faults."""
    senders: list[Sender]
    """Of the updates that arrived, in device order."""
    air_seconds: float
    """Of all rounds so far."""
    upload_bytes: int
    """Of one update: the payload if digital, the plain arrays if ideal, and 0 for analog symbols."""
    analog_error: AnalogError | None

    def count(self, status: Status) -> int:
        return int(np.count_nonzero(self.status == status))


class Uplink:
    """Each round: `open`, `place`, `invite`, `accept` what comes back, `close`, and `merge` the result.

    `summed` adds updates up as they come. `any_order` makes that sum independent of their order.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        updates_are_gradients: bool = False,
        statistics: Collection[str] = (),
        frozen: Collection[str] = (),
        summed: bool = False,
        any_order: bool = False,
    ) -> None:
        self.scenario, self.channel = scenario, Channel(scenario)
        self.residuals: dict[int, Floats] = {}
        """Error feedback. The station keeps it for the devices, so that it outlives any node."""
        self.is_summed = summed or scenario.radio.scheme == "analog"
        self.trains_all = scenario.fleet.train_all or self.channel.needs_update_norms
        self._updates_are_gradients, self._any_order = updates_are_gradients, any_order
        self.statistics, self._frozen = statistics, frozen

    def open(self, arrays: NamedArrays) -> None:
        """Begin a round on the global model."""
        self.layout = Layout.of(arrays, self.statistics, self._frozen)
        self._arrays = arrays
        self._origin = None if self._updates_are_gradients else self.layout.trainable.flatten(arrays)
        self._held: dict[int, Upload] = {}
        self._plain: dict[int, NamedArrays] = {}

    def place(
        self, round_number: int, devices: Sequence[int] | None, pinned: dict[int, complex] | None = None
    ) -> Placement:
        """With no `devices`, the cell's Poisson devices take part."""
        self.placement = self.channel.place(round_number, devices, pinned)
        return self.placement

    def invite(self, sampled: Collection[int], offline: Collection[int] = ()) -> dict[int, float]:
        """Return the sampled devices that should train, each with its amplitude in an analog sum.

        Who gets through does not depend on the updates, so by default only they are asked.
        """
        self._failed = set(offline)
        self._sampled = set(sampled) - self._failed
        if not self.channel.needs_update_norms:
            self._transmit(None)
        invited = dict.fromkeys(sorted(self._sampled), 1.0) if self.trains_all else self._reception.amplitudes
        self._awaited = set(invited)
        return invited

    def accept(self, upload: Upload) -> None:
        """Take an upload, or raise BadUpdateError and change nothing."""
        devices = [sender.device for sender in upload.senders]
        if len(set(devices)) < len(devices) or not self._awaited.issuperset(devices):
            raise BadUpdateError("it was not asked for")
        if self.trains_all:
            self._held[devices[0]] = upload
        else:
            self._reception.add(upload)
        self._awaited.difference_update(devices)

    def accept_weights(self, device: int, arrays: NamedArrays, examples: float) -> None:
        """Take the reply of a client that knows nothing of the channel."""
        self.layout.check(arrays)
        update = self.layout.trainable.flatten(arrays)
        if self._origin is not None:
            update -= self._origin
        sender = Sender(device, examples, mean_square(update), self.layout.side.flatten(arrays))
        self.accept(Upload("raw", update, [sender]))
        if self.scenario.radio.scheme == "ideal":
            # Subtracting the global model and adding it back would change the last bit.
            self._plain[device] = {key: arrays[key] for key in self.layout.trainable.shapes}

    def fail(self, device: int, reason: str) -> None:
        logger.warning("Round %d: device %d failed: %s", self.placement.round, device, reason)
        self._failed.add(device)

    def close(self) -> RoundOutcome:
        """End the upload. A device that was asked and has not been accepted has failed."""
        self._failed |= self._awaited
        devices = self.placement.occupants.devices
        if self.channel.needs_update_norms:
            self._sampled -= self._failed
            squares = {device: upload.senders[0].mean_square for device, upload in self._held.items()}
            size = self.layout.trainable.size
            self._transmit(np.sqrt([size * squares.get(device, 0.0) for device in devices.tolist()]))
        for device in sorted(self._held.keys() & self._reception.amplitudes.keys()):
            try:
                self._reception.add(self._held[device])
            except BadUpdateError as error:
                self.fail(device, str(error))
        self._held.clear()
        self._mean = None
        if self.is_summed and self._reception.examples > 0:
            self._mean = self._reception.mean_update(self.channel.budget.mean_disturbance)
        heard = sorted(self._reception.senders)
        self.channel.finish(self._transmission, heard)
        has_failed = np.isin(devices, list(self._failed - set(heard)))
        return RoundOutcome(
            self._transmission,
            np.where(has_failed, Status.FAILED, self._transmission.access.status),
            [self._reception.senders[device] for device in heard],
            self.channel.air_seconds,
            self._upload_bytes(),
            self._reception.analog_error,
        )

    def received(self, device: int, clip_norm: float | None = None) -> NamedArrays:
        """A device's trainable arrays as the station has them. From a sum, all devices get the mean."""
        if device in self._plain:
            return self._plain.pop(device)
        update = cast(Floats, self._mean) if self.is_summed else self._reception.updates.pop(device)
        if clip_norm is not None and (norm := np.sqrt(update.size * mean_square(update))) > clip_norm:
            update = update * float(clip_norm / norm)
        return self.layout.trainable.split(update if self._origin is None else self._origin + update)

    def merge(self, trainable: NamedArrays) -> NamedArrays:
        """The new global model: the strategy's arrays, and the delivered devices' mean side arrays."""
        side = self.layout.side.split(self._reception.mean_side())
        arrays = self.layout.restore(self._arrays | trainable | side)
        for key in self.layout.trainable.shapes:
            if not np.isfinite(arrays[key]).all():
                raise DivergedError(f"the array {key} is no longer finite")
        return arrays

    def state(self) -> tuple[dict[str, Any], NamedArrays]:
        residuals = {str(device): residual for device, residual in self.residuals.items()}
        return self.channel.state(), residuals

    def restore(self, channel_state: dict[str, Any], residuals: NamedArrays) -> None:
        self.channel.restore(channel_state)
        self.residuals = {int(device): residual for device, residual in residuals.items()}

    def _upload_bytes(self) -> int:
        sent = self.layout.trainable.shapes | self.layout.side.shapes
        plain = sum(self._arrays[key].nbytes for key in sent)
        return {"digital": -(-self._upload_size // 8), "ideal": plain, "analog": 0}[
            self.scenario.radio.scheme
        ]

    def _transmit(self, update_norms: Floats | None) -> None:
        self._upload_size = upload_size(self.layout, self.scenario.radio)
        candidates = np.isin(self.placement.occupants.devices, list(self._sampled))
        self._transmission = self.channel.transmit(
            self.placement, self._upload_size, candidates, update_norms
        )
        size = self.layout.trainable.size
        total = (FixedPointSum(size) if self._any_order else FloatSum(size)) if self.is_summed else None
        self._reception = Reception(self.scenario, self.layout, self._transmission, self.residuals, total)
