"""What one round delivers: the law of K, the analog sum's noise, and the round's air time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from channel_emulator.channel import Channel
from channel_emulator.errors import InputError
from channel_emulator.interference import near_count
from channel_emulator.propagation import Propagation
from channel_emulator.scenario import Scenario
from channel_emulator.settings import Radio
from channel_emulator.survey import cells_can_share_a_draw, survey
from channel_emulator.theory import counts
from channel_emulator.theory import radio as forms
from channel_emulator.theory.counts import CountLaw
from channel_emulator.theory.dense import saturating_density

# A sample's size follows from a count of its work, and not from a clock, so that it repeats.
_MOST_CELLS, _FEWEST_CELLS = 4000, 8
_MOST_POINTS = 2_000_000
_POINTS_PER_LONE_DRAW = 3500


@dataclass(frozen=True)
class Delivery:
    law: CountLaw
    """Of K, the number of devices delivered."""
    noise_ratio: float
    """E[I]/η under the analog scheme, with any thermal noise in I. Otherwise 0."""
    round_seconds: float
    """Mean air time of a round."""

    @property
    def analog_penalty(self) -> float:
        """(E[I]/η)·E[1/K² | K > 0]."""
        return self.noise_ratio * self.law.mean_inverse(2)


def paper_delivery(scenario: Scenario, upload_size: int) -> Delivery:
    """With the paper's law: K is Poisson, as if devices succeeded independently."""
    if reason := forms.why_no_closed_form(scenario):
        raise InputError(f"The paper's Poisson law does not apply: {reason}. Use exact_delivery.")
    law = counts.poisson(forms.mean_delivered(scenario.cell, scenario.radio))
    return _delivery(scenario, law, upload_size)


def closed_delivery(scenario: Scenario, upload_size: int) -> Delivery | None:
    """With the exact law, where that has a closed form."""
    radio = scenario.radio
    if forms.why_no_closed_form(scenario):
        return None
    if radio.scheme != "digital" or radio.outage == "independent":
        return paper_delivery(scenario, upload_size)
    if radio.sir_threshold < 1:
        return None
    # From 0 dB up, at most one device a sub-carrier succeeds, and sub-carriers are independent.
    p_hit = forms.mean_delivered(scenario.cell, radio) / radio.subcarriers
    return _delivery(scenario, counts.binomial(radio.subcarriers, math.log1p(-p_hit)), upload_size)


def exact_delivery(
    scenario: Scenario,
    upload_size: int,
    devices: Sequence[int] | None = None,
    pinned: dict[int, complex] | None = None,
    effort: float = 1.0,
) -> Delivery:
    """With the exact law: its closed form, or else a sample.

    An `effort` of 1 samples as many cells as take about 0.3 s, and at most 4,000.
    `devices` and `pinned` are those of a `nodes` population, as for `survey`.
    """
    if closed := closed_delivery(scenario, upload_size):
        return closed
    if scenario.fleet.population == "nodes" and devices is None:
        raise InputError("Sampling the nodes population needs its devices. Pass devices=range(count).")
    is_paper = forms.why_no_closed_form(scenario) is None
    drawn = _no_denser_than_matters(scenario) if is_paper else scenario
    affordable = effort * _MOST_POINTS / _points_per_cell(drawn, devices)
    cells = int(max(_FEWEST_CELLS, min(affordable, max(effort, 1) * _MOST_CELLS)))
    sample = survey(drawn, cells, upload_size, devices, pinned)
    law = counts.observed(sample.delivered, f"sampled from {cells:,} cells")
    if is_paper and law.p_empty > 0.5:
        law = _with_mean(law, forms.mean_delivered(scenario.cell, scenario.radio))
    return _delivery(scenario, law, upload_size, float(sample.upload_seconds.mean()))


def noise_ratio(scenario: Scenario) -> float:
    """E[I]/η under truncated inversion, for any propagation."""
    if scenario.radio.scheme != "analog":
        return 0.0
    if scenario.radio.is_paper_radio:
        cell, radio = scenario.cell, scenario.radio
        return forms.mean_interference(cell, radio) / forms.received_power(cell, radio)
    budget = Channel(scenario).budget
    return budget.mean_disturbance / budget.inversion_power


def is_aligned(radio: Radio) -> bool:
    """Whether every delivered update has the same weight in the mean, as `Delivery` takes for granted."""
    inverts = radio.power_rule == "truncated-inversion" and radio.peak_power is None
    return radio.scheme != "analog" or inverts


def _delivery(scenario: Scenario, law: CountLaw, upload_size: int, sampled_seconds: float = 0.0) -> Delivery:
    radio = scenario.radio
    slot = forms.upload_seconds(radio, upload_size)
    seconds = (sampled_seconds if slot is None else slot) + radio.compute_seconds + radio.broadcast_seconds
    return Delivery(law, noise_ratio(scenario), seconds)


def _points_per_cell(scenario: Scenario, devices: Sequence[int] | None) -> float:
    """The work of one cell, in devices and interferers drawn. A further try costs half of the first."""
    cell, radio = scenario.cell, scenario.radio
    near = near_count(Propagation(cell, radio))
    points = near * radio.subcarriers + (cell.density * cell.area if devices is None else len(devices))
    if devices is not None or not cells_can_share_a_draw(scenario):
        points += _POINTS_PER_LONE_DRAW
    return points * (1 + radio.retransmissions / 2)


def _no_denser_than_matters(scenario: Scenario) -> Scenario:
    """On the unbounded plane, like the closed forms."""
    density = min(scenario.cell.density, saturating_density(scenario.cell, scenario.radio))
    cell = scenario.cell.model_copy(update={"density": density, "area_side": None})
    return scenario.model_copy(update={"cell": cell})


def _with_mean(law: CountLaw, mean: float) -> CountLaw:
    """Pr(K > 0) = K̄/E[K | K > 0]. A sparse cell's sample has too few deliveries to count them instead."""
    p_nonempty = mean / float(law.weights @ law.counts)
    return replace(law, log_p_empty=math.log1p(-p_nonempty)) if p_nonempty < 1 else law
