"""Call the scenario's rules, check what they return, and keep their memory."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from channel_emulator.arrays import Floats, Ints
from channel_emulator.errors import InputError
from channel_emulator.rules.power_control import POWER_RULES
from channel_emulator.rules.scheduling import SCHEDULERS
from channel_emulator.rules.view import PowerPlan, RoundView
from channel_emulator.settings import Parameters, Radio
from channel_emulator.user_code import choose


class _Rule:
    def __init__(
        self, key: str, name: str, built_in: Mapping[str, Callable[..., Any]], parameters: Parameters
    ) -> None:
        self._label = f'{key} = "{name}"'
        self._function, self._parameters = choose(key, name, built_in), parameters
        self.uses_update_norms = getattr(self._function, "uses_update_norms", False)
        self.network_wide = getattr(self._function, "network_wide", False)
        self.state: dict[str, Any] = {}
        signature = inspect.signature(self._function)
        try:
            signature.bind(None, **parameters)
        except TypeError as error:
            accepted = ", ".join(list(signature.parameters)[1:]) or "none"
            raise InputError(f"{key}_params: {error}. The rule's parameters: {accepted}.") from error

    def _call(self, view: RoundView) -> Any:
        try:
            answer = self._function(view, **self._parameters)
            # Through JSON after every call, so that a resumed run sees just what an unbroken one does.
            self.state = json.loads(json.dumps(view.state, default=lambda value: value.tolist()))
        except Exception as error:
            raise self._error(view, f"raised {type(error).__name__}: {error}") from error
        return answer

    def _error(self, view: RoundView, problem: str) -> InputError:
        return InputError(f"In round {view.round}, {self._label} {problem}")


class Scheduler(_Rule):
    def __init__(self, radio: Radio) -> None:
        super().__init__("radio.scheduler", radio.scheduler, SCHEDULERS, radio.scheduler_params)

    def __call__(self, view: RoundView) -> Ints:
        chosen, count = np.asarray(self._call(view)), view.devices.size
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        is_valid = chosen.ndim == 1 and (chosen.size == 0 or chosen.dtype.kind in "iu")
        if not is_valid or np.unique(chosen).size < chosen.size or np.any((chosen < 0) | (chosen >= count)):
            raise self._error(view, f"returned {chosen}. Return distinct indices below {count}.")
        if view.radio.scheme == "digital" and chosen.size > view.radio.subcarriers:
            problem = f"chose {chosen.size} devices for {view.radio.subcarriers} sub-carriers. Choose fewer."
            raise self._error(view, problem)
        return chosen.astype(np.intp)


class PowerControl(_Rule):
    def __init__(self, radio: Radio) -> None:
        super().__init__("radio.power_control", radio.power_rule, POWER_RULES, radio.power_control_params)

    def __call__(self, view: RoundView) -> tuple[Floats, float | None]:
        """Return the transmit powers, and η if the rule chose it."""
        answer = self._call(view)
        is_plan = isinstance(answer, PowerPlan)
        power, target = (
            np.asarray(answer.power if is_plan else answer),
            answer.received_power if is_plan else None,
        )
        is_numeric = power.shape == view.devices.shape and power.dtype.kind in "fiub"
        if not is_numeric or not np.all(np.isfinite(power) & (power >= 0)):
            raise self._error(view, f"returned {power}. Return a finite power of 0 or more for each device.")
        if target is not None and not 0 < target < np.inf:
            raise self._error(view, f"returned the received power {target}. It must be above 0.")
        return np.minimum(power.astype(float), view.radio.peak_power or np.inf), target
