"""The radio settings that the planner may choose from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from channel_emulator.errors import InputError, suggest
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import changed
from channel_emulator.settings import Radio

OWN_KEY = {"digital": "sir_threshold_db", "analog": "fade_cutoff"}
"""Each scheme has this setting to tune, besides the sub-carriers."""

_THRESHOLDS_DB = [float(value) for value in range(-60, 61)]
_SUBCARRIERS = [2**power for power in range(13)]
_CUTOFFS = [1e-5, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0]
_COARSE_STRIDE = {"sir_threshold_db": 5, "subcarriers": 2, "fade_cutoff": 3}


@dataclass(frozen=True)
class Limits:
    """Each pair is the lowest and the highest value allowed."""

    sir_threshold_db: tuple[float, float] = (-10.0, 20.0)
    subcarriers: tuple[int, int] = (1, 64)
    fade_cutoff: tuple[float, float] = (0.01, 3.0)
    schemes: tuple[str, ...] = ()
    """Empty: each of the two that the scenario's other settings allow."""

    def __post_init__(self) -> None:
        for key in _COARSE_STRIDE:
            low, high = getattr(self, key)
            for value in (low, high):
                try:
                    changed(Scenario(), {f"radio.{key}": value})
                except InputError as error:
                    raise InputError(f"In the limits, {error}") from error
            if low > high:
                raise InputError(f"The limits of radio.{key} are {low:g} and {high:g}. Give the lower first.")
        for scheme in self.schemes:
            if scheme not in OWN_KEY:
                raise InputError(f"The planner has no scheme {scheme!r}. {suggest(scheme, OWN_KEY)}")

    def radios(self, scenario: Scenario, *, coarse: bool = False) -> list[Radio]:
        """A grid that holds the limits themselves, and the scenario's own values if they lie within."""
        own = scenario.radio

        def values(key: str, ladder: Iterable[Any]) -> list[Any]:
            low, high = getattr(self, key)
            steps = [value for value in ladder if low <= value <= high][
                :: _COARSE_STRIDE[key] if coarse else 1
            ]
            return sorted({low, high, *steps, min(max(getattr(own, key), low), high)})

        ladders = {"sir_threshold_db": _THRESHOLDS_DB, "fade_cutoff": _CUTOFFS}
        return [
            own.model_copy(update={"scheme": scheme, "subcarriers": subcarriers, key: value})
            for scheme in self._usable_schemes(scenario)
            for subcarriers in values("subcarriers", _SUBCARRIERS)
            for key in [OWN_KEY[scheme]]
            for value in values(key, ladders[key])
        ]

    def _usable_schemes(self, scenario: Scenario) -> list[str]:
        usable = []
        for scheme in dict.fromkeys(self.schemes or OWN_KEY):
            try:
                usable.append(changed(scenario, {"radio.scheme": scheme}).radio.scheme)
            except InputError:
                if self.schemes:
                    raise
        return list(usable)


def tuned_settings(radio: Radio) -> dict[str, Any]:
    """The planner's four settings, by dotted key."""
    return {f"radio.{key}": getattr(radio, key) for key in ("scheme", "subcarriers", *OWN_KEY.values())}


def describe(radio: Radio) -> str:
    own = {"digital": f", {radio.sir_threshold_db:g} dB", "analog": f", cutoff {radio.fade_cutoff:g}"}
    plural = "" if radio.subcarriers == 1 else "s"
    return f"{radio.scheme}, {radio.subcarriers} sub-carrier{plural}{own.get(radio.scheme, '')}"
