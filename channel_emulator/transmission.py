"""What the radio knows about one round."""

from dataclasses import dataclass
from enum import IntEnum

from channel_emulator.arrays import Floats, Ints
from channel_emulator.interference import Interferers
from channel_emulator.mobility import Epochs, Occupants


class Status(IntEnum):
    DELIVERED = 0
    OUTAGE = 1
    """Below the SIR threshold, or too deep in a fade to join the analog sum."""
    SILENT = 2
    """Not sampled, or not scheduled."""
    FAILED = 3
    """A real fault: no reply, an error or a malformed update."""
    LATE = 4
    """Still sending at `radio.deadline_seconds`."""


@dataclass(frozen=True)
class Placement:
    """A round before anyone transmits."""

    round: int
    epochs: Epochs
    occupants: Occupants
    distance: Floats
    path_gain: Floats
    interferers: Interferers


@dataclass(frozen=True)
class Airing:
    """One try's fading, hops and outside interference."""

    fading: Floats
    subcarrier: Ints
    interference: Floats
    """By cell and sub-carrier."""
    interferer_subcarrier: Ints


@dataclass(frozen=True)
class Access:
    """How the upload went. Each array has an entry a device."""

    status: Ints
    subcarrier: Ints
    sinr: Floats
    """Of the device's last try. NaN if it made none."""
    seconds_on_air: Floats
    upload_seconds: float
    amplitude: Floats
    """The factor with which an update enters the analog sum. Otherwise 1."""
    received_power: float = 1.0
    """Analog: η."""
    disturbance: float = 0.0
    """Analog: interference plus noise."""


@dataclass(frozen=True)
class Transmission:
    placement: Placement
    airing: Airing
    """The first try."""
    access: Access
    power: Floats
    energy: Floats
    """In joules once `cell.radius_m` is set, else in seconds at the power P."""
    air_seconds: float
