"""A scenario under other radio settings, with what its rounds deliver."""

from dataclasses import dataclass
from functools import cached_property

from cellfed_server.model_size import model_layout
from cellfed_server.planning.limits import Limits
from cellfed_server.training.roster import surveyed_devices
from channel_emulator.channel import Channel
from channel_emulator.codec import upload_size
from channel_emulator.scenario import Scenario
from channel_emulator.settings import Radio
from channel_emulator.theory.counts import CountLaw
from channel_emulator.theory.delivery import Delivery, closed_delivery, exact_delivery, paper_delivery
from channel_emulator.theory.radio import why_no_closed_form

# The settings within the limits share this multiple of the sampling that one setting gets.
_SEARCH_EFFORT, _PAPER_SEARCH_EFFORT = 2, 0.75
_FEWEST_SHARES = 4
_POISSON_TOLERANCE = 0.01


@dataclass(frozen=True)
class Option:
    scenario: Scenario
    delivery: Delivery
    upload_size: int
    coefficients: int


class Options:
    """The scenario's own setting, and those within the limits."""

    def __init__(self, scenario: Scenario, limits: Limits, effort: int = 1) -> None:
        Channel(scenario)  # finds a wrong rule
        self._scenario, self._layout = scenario, model_layout(scenario)
        self._devices, self._pinned = surveyed_devices(scenario)
        self._radios = limits.radios(scenario, coarse=why_no_closed_form(scenario) is not None)
        self._effort = effort
        self.own = self.exact(scenario.radio)

    @property
    def mean_in_cell(self) -> float:
        return len(self._devices) if self._devices else self._scenario.cell.density * self._scenario.cell.area

    def exact(self, radio: Radio, share: float = 1.0) -> Option:
        scenario, size = self._with(radio)
        delivery = exact_delivery(scenario, size, self._devices, self._pinned, share * self._effort)
        return Option(scenario, delivery, size, self._layout.trainable.size)

    @cached_property
    def within_limits(self) -> list[Option]:
        options = [self._from_formulas(radio) for radio in self._radios]
        effort = _SEARCH_EFFORT if why_no_closed_form(self._scenario) else _PAPER_SEARCH_EFFORT
        share = effort / max(options.count(None), _FEWEST_SHARES)
        return [
            option or self.exact(radio, share) for option, radio in zip(options, self._radios, strict=True)
        ]

    def _from_formulas(self, radio: Radio) -> Option | None:
        """Below 0 dB the exact law has none, but the paper's is often close enough to rank by."""
        scenario, size = self._with(radio)
        if why_no_closed_form(scenario):
            return None
        delivery = closed_delivery(scenario, size)
        if delivery is None:
            delivery = paper_delivery(scenario, size)
            if _poisson_error(delivery.law, radio.subcarriers) > _POISSON_TOLERANCE:
                return None
        return Option(scenario, delivery, size, self._layout.trainable.size)

    def _with(self, radio: Radio) -> tuple[Scenario, int]:
        return self._scenario.model_copy(update={"radio": radio}), upload_size(self._layout, radio)


def _poisson_error(law: CountLaw, subcarriers: int) -> float:
    """Relative, in Pr(K > 0): p₀·K̄²/(2M)/(1 − p₀), to first order, if a sub-carrier carried one device."""
    return 0.0 if law.is_always_empty else law.p_empty * law.mean**2 / (2 * subcarriers) / law.p_nonempty
