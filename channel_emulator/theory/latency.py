"""A scenario's bound on rounds and learning latency, where the convergence theory covers it."""

from dataclasses import dataclass

from channel_emulator.errors import InputError
from channel_emulator.scenario import Scenario
from channel_emulator.theory.assumptions import Constants, Criterion
from channel_emulator.theory.convergence import Convergence
from channel_emulator.theory.delivery import Delivery, is_aligned
from channel_emulator.user_code import is_reference


@dataclass(frozen=True)
class Bound:
    """The figures are None where `reason` says why there are none."""

    rounds: int | None = None
    """N*."""
    air_seconds: float | None = None
    """The expected learning latency: N* times a round's air time."""
    learning_rate: float | None = None
    """The step that the bound assumes."""
    reason: str | None = None


def why_no_bound(scenario: Scenario) -> str | None:
    """The bounds need an unbiased mean of single gradients, from cells that are all new or all frozen."""
    cell, radio, learning = scenario.cell, scenario.radio, scenario.learning
    is_digital, is_analog = radio.scheme == "digital", radio.scheme == "analog"
    outside = {
        f'cell.mobility = "{cell.mobility}"': cell.mobility not in ("high", "low"),
        "local training, or a strategy other than fedsgd": not learning.sends_gradient,
        "radio.top_fraction": is_digital and radio.top_fraction < 1,
        "radio.error_feedback": is_digital and radio.error_feedback,
        "radio.mask_fraction": is_analog and radio.mask_fraction < 1,
        "radio.estimate_error": is_analog and radio.estimate_error > 0,
    }
    found = [what for what, applies in outside.items() if applies] + sources_of_bias(scenario)
    return f"The bounds do not cover {'; '.join(found)}." if found else None


def sources_of_bias(scenario: Scenario) -> list[str]:
    """What makes it matter which devices are delivered, and not only how many."""
    radio, fleet = scenario.radio, scenario.fleet
    is_scheduled = radio.scheduler != "hopping"
    sources = {
        "an analog sum without plain truncated inversion": not is_aligned(radio),
        "a rule of your own": is_reference(radio.scheduler) or is_reference(radio.power_control),
        "a scheduler over devices that come back": is_scheduled and scenario.has_lasting_devices,
        'learning.partition = "position"': scenario.learning.partition == "position",
        "fleet.positions": bool(fleet.positions),
    }
    return [what for what, applies in sources.items() if applies]


def convergence_of(
    scenario: Scenario, delivery: Delivery, coefficients: int, constants: Constants, fixed_data: bool = False
) -> Convergence:
    if reason := why_no_bound(scenario):
        raise InputError(f"{reason} Measure such a scenario with `cellfed sweep`.")
    is_low = scenario.cell.mobility == "low"
    return Convergence.over(
        delivery, scenario.radio, coefficients, constants, "low" if is_low else "high", fixed_data
    )


def latency_bound(
    scenario: Scenario,
    delivery: Delivery,
    coefficients: int,
    constants: Constants,
    criterion: Criterion,
    fixed_data: bool = False,
) -> Bound:
    if reason := why_no_bound(scenario):
        return Bound(reason=reason)
    convergence = convergence_of(scenario, delivery, coefficients, constants, fixed_data)
    rounds = convergence.least_rounds(criterion)
    if rounds is None:
        return Bound(reason=convergence.why_never(criterion))
    return Bound(rounds, rounds * delivery.round_seconds, convergence.learning_rate(rounds))
