"""The [cell] and [radio] tables. Validation, the template and the reference all come from here."""

import math
from numbers import Real
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_MEAN_DEVICES = 200_000
MIN_DENSITY = 1e-12

_Choices = TypeVar("_Choices")


def _whole(value: Any) -> Any:
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    return int(value) if is_whole else value


def _fold_case(value: Any) -> Any:
    """Lower a built-in name. A path or a reference to a function keeps its case."""
    is_name = isinstance(value, str) and not any(mark in value for mark in ":/\\.")
    return value.strip().lower() if is_name else value


Whole = Annotated[int, BeforeValidator(_whole)]
Choice = Annotated[_Choices, BeforeValidator(_fold_case)]
Name = Choice[str]
Parameters = dict[str, bool | int | float | str]


class Table(BaseModel):
    """One table of a scenario: frozen, strictly typed, finite, with no unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


class Cell(Table):
    """Where devices are. Lengths are in the unit of `radius`."""

    density: float = Field(default=5.0, ge=0)
    """Devices per unit area (λ), a Poisson process over the plane."""
    radius: float = Field(default=1.0, ge=1e-3, le=1e5)
    """From the base station to the cell's nearest edge (R)."""
    shape: Choice[Literal["hexagon", "disk"]] = "hexagon"
    """The disk is the hexagon's inscribed disk."""
    area_side: float | None = Field(default=None, gt=0, le=1e9)
    """Side of the square that holds devices. Unset: the unbounded plane."""
    mobility: Choice[Literal["high", "low", "static", "moving"]] = "high"
    """high: a new cell each round. low: all frozen. static: places frozen. moving: see speed_mps."""
    radius_m: float | None = Field(default=None, ge=1, le=1e5)
    """The radius in metres. Needed for noise, 3GPP path loss and moving devices."""
    speed_mps: float = Field(default=1.4, ge=0, le=1e6)
    """Speed of moving devices, in metres per second of air time."""

    @property
    def area(self) -> float:
        return (2 * math.sqrt(3) if self.shape == "hexagon" else math.pi) * self.radius**2

    @property
    def outer_radius(self) -> float:
        """From the base station to the cell's farthest point."""
        return self.radius * (2 / math.sqrt(3) if self.shape == "hexagon" else 1)

    @property
    def metres_per_unit(self) -> float:
        return 1.0 if self.radius_m is None else self.radius_m / self.radius

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.density * self.area > MAX_MEAN_DEVICES:
            raise ValueError(
                f"cell.density = {self.density:g} with cell.radius = {self.radius:g} puts "
                f"{self.density * self.area:.3g} devices in the cell. The limit is {MAX_MEAN_DEVICES:,}: "
                "lower one of them. To give the cell a size in metres, use cell.radius_m."
            )
        if 0 < self.density < MIN_DENSITY:
            raise ValueError(f"cell.density = {self.density:g}: use 0, or at least {MIN_DENSITY:g}.")
        if self.area_side is not None and self.area_side < 2 * self.outer_radius:
            raise ValueError(
                f"cell.area_side = {self.area_side:g} does not hold the cell. "
                f"Make it more than {2 * self.outer_radius:.4g}."
            )
        if self.mobility == "moving" and self.radius_m is None:
            raise ValueError('cell.mobility = "moving" needs the cell\'s size: set cell.radius_m.')
        return self


class Radio(Table):
    """How updates cross the air. Powers are multiples of the transmit power P."""

    scheme: Choice[Literal["digital", "analog", "ideal"]] = "digital"
    """ideal: every update arrives, unchanged, in no time."""
    path_loss_exponent: float = Field(default=4.0, gt=2, le=10)
    """α of the power law."""
    subcarriers: Whole = Field(default=8, ge=1, le=4096)
    """Frequency-hopping processing gain (M)."""
    bandwidth_hz: float = Field(default=1e6, ge=1, le=1e12)
    """The whole uplink (B)."""
    sir_threshold_db: float = Field(default=0.0, ge=-60, le=60)
    """Digital: an update arrives if its SIR, or SINR, reaches this (θ)."""
    bits: Whole = Field(default=16, ge=1, le=16)
    """Digital: bits per coefficient sent (D)."""
    outage: Choice[Literal["shared", "independent"]] = "shared"
    """Digital. shared: one interference field. independent: each device alone, as the paper assumes."""
    fade_cutoff: float = Field(default=0.1, ge=1e-6, le=20)
    """Analog: a device whose fading gain is below this stays out (g_th)."""
    analog_scale: Choice[Literal["auto"] | Annotated[float, Field(gt=0, le=1e12)]] = "auto"
    """Analog: devices send their update divided by this (s). auto: the round's root mean square."""
    compute_seconds: float = Field(default=0.0, ge=0, le=1e9)
    """Added to each round's air time."""
    broadcast_seconds: float = Field(default=0.0, ge=0, le=1e9)
    """Added to each round's air time."""

    scheduler: Name = "hopping"
    """hopping (all send), random, round-robin, best-channel, proportional-fair, or FILE.py:FUNCTION."""
    scheduler_params: Parameters = {}
    """Keyword arguments of the scheduler."""
    power_control: Name = "auto"
    """full, fractional, truncated-inversion, min-error, or FILE.py:FUNCTION. auto: as in the paper."""
    power_control_params: Parameters = {}
    """Keyword arguments of the power control."""
    peak_power: float | None = Field(default=None, gt=0)
    """No device sends with more than this."""

    top_fraction: float = Field(default=1.0, gt=0, le=1)
    """Digital: send only this share of the coefficients, the largest ones."""
    error_feedback: bool = False
    """Digital: a device adds what coding lost to its next update."""
    mask_fraction: float = Field(default=1.0, gt=0, le=1)
    """Analog: send only this share of the coefficients, through a random mask that all devices share."""
    estimate_error: float = Field(default=0.0, ge=0, lt=1)
    """Analog: share of the fading's power that a device's channel estimate misses."""

    path_loss: Choice[Literal["power-law", "uma", "umi"]] = "power-law"
    """uma and umi: 3GPP TR 38.901 urban macro and street-canyon micro cells."""
    carrier_hz: float = Field(default=3.5e9, ge=5e8, le=1e11)
    """Used once cell.radius_m is set."""
    transmit_power_dbm: float = Field(default=23.0, ge=-50, le=60)
    """P, used once cell.radius_m is set."""
    noise_figure_db: float | None = Field(default=None, ge=0, le=60)
    """Adds thermal noise with this receiver noise figure. Unset: no noise."""
    rician_k_db: float | None = Field(default=None, ge=-30, le=30)
    """Rician fading with this K-factor. Unset: Rayleigh."""
    shadowing_db: float | None = Field(default=None, ge=0, le=12)
    """Standard deviation of log-normal shadowing. Unset: none, or the standard's for uma and umi."""
    rate: Choice[Literal["fixed", "adaptive"]] = "fixed"
    """Digital. fixed: the threshold's rate. adaptive: each device sends at the rate its SINR allows."""
    max_bits_per_hz: float = Field(default=7.4, gt=0, le=30)
    """The highest adaptive rate. The default is about that of 256-QAM."""
    retransmissions: Whole = Field(default=0, ge=0, le=16)
    """Digital: further tries after an outage."""
    retry_seconds: float = Field(default=0.01, ge=0, le=1e9)
    """The wait before each further try."""
    deadline_seconds: float | None = Field(default=None, gt=0)
    """Digital: the upload ends after this much air time, and unfinished updates are late."""

    @property
    def sir_threshold(self) -> float:
        return float(10 ** (self.sir_threshold_db / 10))

    @property
    def subcarrier_hz(self) -> float:
        return self.bandwidth_hz / self.subcarriers

    @property
    def power_rule(self) -> str:
        """`power_control`, with auto resolved."""
        if self.power_control != "auto":
            return self.power_control
        return "truncated-inversion" if self.scheme == "analog" else "full"

    @property
    def has_paper_propagation(self) -> bool:
        """Power-law path loss and Rayleigh fading, with no shadowing and no noise."""
        plain = self.rician_k_db is None and self.noise_figure_db is None and not self.shadowing_db
        return plain and self.path_loss == "power-law"

    @property
    def is_paper_radio(self) -> bool:
        """Whether who gets through follows the paper's formulas."""
        if self.scheme == "ideal":
            return self.scheduler == "hopping"
        paper_power = "truncated-inversion" if self.scheme == "analog" else "full"
        one_slot = self.rate == "fixed" and not self.retransmissions and self.deadline_seconds is None
        return (
            self.has_paper_propagation
            and self.scheduler == "hopping"
            and self.power_rule == paper_power
            and self.peak_power is None
            and (one_slot or self.scheme == "analog")
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.scheme == "digital" and self.outage == "independent" and not self.is_paper_radio:
            raise ValueError(
                'radio.outage = "independent" draws from the paper\'s formula, which holds only for '
                'the paper\'s radio. Use "shared" with other propagation, rules, rates or deadlines.'
            )
        if self.scheme == "digital" and self.power_control in ("truncated-inversion", "min-error"):
            raise ValueError(
                f'radio.power_control = "{self.power_control}" aligns an over-the-air sum. '
                'Set radio.scheme = "analog", or use full or fractional.'
            )
        return self
