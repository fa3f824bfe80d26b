"""What the bounds take as given: the loss's constants, and the criterion to meet."""

from dataclasses import asdict, dataclass

from channel_emulator.errors import InputError

_SMALLEST, _LARGEST = 1e-12, 1e12


def _check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name.replace('_', '-')} = {value:g}: it should be from {low:g} to {high:.12g}.")


@dataclass(frozen=True)
class Constants:
    """What the bounds need to know of the loss. The defaults are round numbers, not measurements."""

    smoothness: float = 1.0
    """L."""
    loss_gap: float = 2.3
    """Δ = F₀ − F*. A classifier of ten classes starts at ln 10."""
    gradient_variance: float = 1.0
    """σ², of one device's gradient."""
    gradient_power: float = 2.0
    """Γ², a bound on a gradient's squared norm. Analog, with the scale `auto`."""
    gradient_peak: float = 0.1
    """A bound on a gradient's largest coefficient. Digital, for the rounding error."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            _check_range(name, value, 0 if name.startswith("gradient") else _SMALLEST, _LARGEST)


@dataclass(frozen=True)
class Criterion:
    """At most the share `delta` of cells may end with ḡ above `epsilon`, or with nothing delivered."""

    epsilon: float = 0.1
    delta: float = 0.1

    def __post_init__(self) -> None:
        _check_range("epsilon", self.epsilon, _SMALLEST, _LARGEST)
        _check_range("delta", self.delta, _SMALLEST, 1 - _SMALLEST)
