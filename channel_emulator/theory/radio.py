"""Closed forms for the paper's radio, with Poisson devices on the unbounded plane."""

import math

import numpy as np

from channel_emulator import analog, digital
from channel_emulator.arrays import Floats
from channel_emulator.fading import Rayleigh
from channel_emulator.geometry import over_directions
from channel_emulator.propagation import Propagation
from channel_emulator.scenario import Scenario
from channel_emulator.settings import Cell, Radio
from channel_emulator.theory.counts import poisson


def why_no_closed_form(scenario: Scenario) -> str | None:
    """The reason that the formulas below do not describe this scenario, if there is one."""
    if scenario.fleet.population != "poisson":
        return "the closed forms are for the poisson population"
    if not scenario.radio.is_paper_radio:
        return "the closed forms are for the paper's radio: its propagation, hopping, power and fixed slot"
    return None


def success_at(cell: Cell, radio: Radio, distance: Floats) -> Floats:
    """The probability that a device at each distance is heard."""
    if radio.scheme == "digital":
        return np.asarray(np.exp(-digital.outage_exponent(cell, radio) * distance**2))
    return np.full_like(distance, math.exp(-radio.fade_cutoff) if radio.scheme == "analog" else 1.0)


def success_probability(cell: Cell, radio: Radio) -> float:
    """p_s. For the digital uplink, ⟨(1 − exp(−a·e²))/(2a)⟩/A."""
    exponent = digital.outage_exponent(cell, radio)
    if radio.scheme != "digital" or exponent == 0:
        return float(success_at(cell, radio, np.zeros(1))[0])
    return over_directions(cell, lambda edge: -np.expm1(-exponent * edge**2) / (2 * exponent)) / cell.area


def mean_delivered(cell: Cell, radio: Radio) -> float:
    """K̄ = λ·A·p_s."""
    return cell.density * cell.area * success_probability(cell, radio)


def empty_probability(cell: Cell, radio: Radio) -> float | None:
    """The exact Pr(K = 0). Under shared outage K is binomial from 0 dB up, and has no closed form below."""
    mean = mean_delivered(cell, radio)
    if radio.scheme != "digital" or radio.outage == "independent":
        return math.exp(-mean)
    if radio.sir_threshold < 1:
        return None
    return math.exp(radio.subcarriers * math.log1p(-mean / radio.subcarriers))


def mean_inverse_poisson(mean: float, order: int = 1) -> float:
    """E[K^−order | K > 0] for Poisson K, summed in logarithms where Ei(K̄) would overflow."""
    return poisson(mean).mean_inverse(order)


def received_power(cell: Cell, radio: Radio) -> float:
    """η = 1/(E[r^α]·E₁(g_th))."""
    return analog.inversion_power(Propagation(cell, radio), Rayleigh())


def mean_interference(cell: Cell, radio: Radio) -> float:
    """E[I] = (λ/M)·⟨e^(2−α)/(α−2)⟩."""
    alpha, at_unit = radio.path_loss_exponent, Propagation(cell, radio).typical_gain(1.0)
    outside = over_directions(cell, lambda edge: edge ** (2 - alpha) / (alpha - 2))
    return cell.density / radio.subcarriers * at_unit * outside


def upload_seconds(radio: Radio, upload_size: int) -> float | None:
    """The slot, for a size from `codec.upload_size`. None where it differs from round to round."""
    if radio.scheme != "digital":
        return analog.slot_seconds(radio, upload_size) if radio.scheme == "analog" else 0.0
    if radio.rate != "fixed" or radio.retransmissions:
        return None
    return min(digital.slot_seconds(radio, upload_size), radio.deadline_seconds or math.inf)


def closed_forms(scenario: Scenario, upload_size: int) -> dict[str, float | None]:
    """Every closed form, or None where it does not apply. A bounded area gets the unbounded limit."""
    cell, radio = scenario.cell, scenario.radio
    mean = mean_delivered(cell, radio)
    forms = {
        "mean_in_cell": cell.density * cell.area,
        "success_probability": success_probability(cell, radio),
        "mean_delivered": mean,
        "p_empty": empty_probability(cell, radio),
        "p_empty_poisson": math.exp(-mean),
        "mean_inverse_poisson": mean_inverse_poisson(mean),
    }
    if radio.scheme == "analog":
        forms["received_power"] = received_power(cell, radio)
        forms["mean_interference"] = mean_interference(cell, radio)
    if why_no_closed_form(scenario):
        in_cell = forms["mean_in_cell"] if scenario.fleet.population == "poisson" else None
        forms = dict.fromkeys(forms) | {"mean_in_cell": in_cell}
    return forms | {"upload_seconds": upload_seconds(radio, upload_size)}
