"""Turn the uploads of the devices that got through into what the strategy may see."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from channel_emulator import analog
from channel_emulator.arrays import Floats
from channel_emulator.codec import Codec
from channel_emulator.layout import Layout
from channel_emulator.randomness import generator
from channel_emulator.scenario import Scenario
from channel_emulator.summation import MAX_UPDATE_NORM, FixedPointSum, FloatSum
from channel_emulator.transmission import Status, Transmission
from channel_emulator.upload import Sender, Upload


@dataclass(frozen=True)
class AnalogError:
    """Mean squared error that interference and noise add to a coefficient of the mean."""

    measured: float
    expected: float
    """s²·E[I]/(η·K²)."""


class Reception:
    """One round at the receiver. With `total`, updates are added up as they come, and not kept."""

    def __init__(
        self,
        scenario: Scenario,
        layout: Layout,
        transmission: Transmission,
        residuals: dict[int, Floats],
        total: FixedPointSum | FloatSum | None,
    ) -> None:
        self._seed, self._radio, self._layout = scenario.seed, scenario.radio, layout
        self._round, self._access = transmission.placement.round, transmission.access
        self._residuals, self._total = residuals, total
        self._codec = Codec(layout.trainable, self._radio)
        through = self._access.status == Status.DELIVERED
        devices = transmission.placement.occupants.devices[through].tolist()
        self.amplitudes: dict[int, float] = dict(
            zip(devices, self._access.amplitude[through].tolist(), strict=True)
        )
        """Of each device that the radio lets through."""
        self.senders: dict[int, Sender] = {}
        self.updates: dict[int, Floats] = {}
        self.analog_error: AnalogError | None = None

    def add(self, upload: Upload) -> None:
        if upload.form == "sum":
            cast(FixedPointSum, self._total).add_units(upload.payload)
        elif self._total is None:
            self.updates[upload.senders[0].device] = self._update(upload)
        else:
            self._total.add(self._update(upload), self._weight(upload.senders[0]))
        self.senders |= {sender.device: sender for sender in upload.senders}

    @property
    def examples(self) -> float:
        return math.fsum(sender.examples for sender in self.senders.values())

    def mean_update(self, mean_disturbance: float) -> Floats:
        """The mean weighted by sample counts, as the station estimates it."""
        size, dtype = self._layout.trainable.size, self._layout.trainable.dtype
        bound = math.fsum(
            abs(self._weight(sender)) * math.sqrt(size * sender.mean_square)
            for sender in self.senders.values()
        )
        mean = (cast(FloatSum, self._total).value(bound) / self.examples).astype(dtype, copy=False)
        return self._over_the_air(mean, mean_disturbance) if self._radio.scheme == "analog" and size else mean

    def mean_side(self) -> Floats:
        total = FloatSum(self._layout.side.size)
        for _, sender in sorted(self.senders.items()):
            total.add(sender.side, sender.examples / self.examples)
        return total.value(0)

    def _weight(self, sender: Sender) -> float:
        return sender.examples * self.amplitudes[sender.device]

    def _update(self, upload: Upload) -> Floats:
        """Decode an encoded update. Put a raw one through the codec that its device would have run."""
        if upload.form == "encoded":
            return self._codec.decode(cast(bytes, upload.payload), MAX_UPDATE_NORM)
        update, device = cast(Floats, upload.payload), upload.senders[0].device
        if self._radio.scheme != "digital":
            return update
        if device in self._residuals:
            update = update + self._residuals[device]
        decoded = self._codec.decode(self._codec.encode(update, self._seed, self._round, device))
        if self._radio.error_feedback:
            self._residuals[device] = update - decoded
        return decoded

    def _over_the_air(self, mean: Floats, mean_disturbance: float) -> Floats:
        """ĝ = mean(u) + s·√(I/η)/K·z on the coefficients sent, scaled up to stay unbiased."""
        radio, senders = self._radio, self.senders.values()
        scale = radio.analog_scale
        if scale == "auto":
            scale = analog.auto_scale([one.examples for one in senders], [one.mean_square for one in senders])
        deviation, expected = (
            analog.error_deviation(scale, disturbance, self._access.received_power, len(senders))
            for disturbance in (self._access.disturbance, mean_disturbance)
        )
        rng = generator(self._seed, "analog-noise", self._round)
        sent = (
            analog.shared_mask(rng, mean.size, radio.mask_fraction)
            if radio.mask_fraction < 1
            else slice(None)
        )
        normal = rng.standard_normal(mean[sent].size, dtype=np.float32)
        self.analog_error = AnalogError(deviation**2 * float(np.mean(normal**2)), expected**2)
        estimate = np.zeros_like(mean)
        with np.errstate(over="ignore", invalid="ignore"):
            estimate[sent] = (mean[sent] + deviation * normal) * (mean.size / normal.size)
        return estimate
