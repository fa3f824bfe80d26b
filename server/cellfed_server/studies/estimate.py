"""How long runs will take, from timing a few rounds of each kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from cellfed_server.studies.orders import Answer, Order, Speed
from cellfed_server.studies.runners import Runner
from cellfed_server.training.roster import DEFAULT_DEVICES
from channel_emulator.scenario import Scenario
from channel_emulator.settings import Cell, Radio
from channel_emulator.theory.radio import success_probability

ROUND_COST_IN_UPDATES = 0.5
"""The station's own work in a round: drawing the radio, stepping and logging."""
_DECIDE_SPEED: Any = {
    "radio": {"scheme", "scheduler", "power_control"},
    "learning": {
        *("dataset", "model", "precision", "device", "eval_samples"),
        *("samples_per_device", "local_steps", "local_epochs", "batch_size"),
    },
}


@dataclass(frozen=True)
class Estimate:
    seconds: dict[str, float]
    """By run, on one core. Runs that could not be timed count for nothing."""
    problems: list[str]
    """Why some settings cannot start."""
    can_any_start: bool

    def wall_seconds(self, slots: int) -> float:
        return sum(self.seconds.values()) / max(min(slots, len(self.seconds)), 1)


def estimate(orders: Mapping[str, Order], runner: Runner) -> Estimate:
    """Of each kind the lightest setting is timed, or the next one for as long as they cannot start."""
    untried: dict[str, dict[str, Order]] = {}
    for order in sorted(orders.values(), key=lambda order: _updates_per_round(order.scenario)):
        settings = untried.setdefault(_kind(order.scenario), {})
        settings.setdefault(order.scenario.model_dump_json(exclude={"seed"}), order)
    turns = {kind: iter(settings.values()) for kind, settings in untried.items()}
    answers: dict[str, Answer] = {}
    problems: dict[str, None] = {}
    while trials := {
        kind: runner.submit(lightest.model_copy(update={"folder": None}))
        for kind, turn in turns.items()
        if (kind not in answers or answers[kind].cannot_start) and (lightest := next(turn, None))
    }:
        answers |= {kind: trial.result() for kind, trial in trials.items()}
        problems |= {str(answer.error): None for answer in answers.values() if answer.cannot_start}
    return Estimate(
        {name: _seconds(one.scenario, answers[_kind(one.scenario)].speed) for name, one in orders.items()},
        list(problems),
        not all(answer.cannot_start for answer in answers.values()),
    )


def _kind(scenario: Scenario) -> str:
    return scenario.model_dump_json(include=_DECIDE_SPEED)


def _seconds(scenario: Scenario, speed: Speed | None) -> float:
    if speed is None:
        return 0.0
    learning = scenario.learning
    training = learning.rounds * (_updates_per_round(scenario) + ROUND_COST_IN_UPDATES) * speed.update_seconds
    return (
        speed.start_seconds + training + -(-learning.rounds // learning.eval_every) * speed.evaluation_seconds
    )


def _updates_per_round(scenario: Scenario) -> float:
    """Exact for the paper's radio, and a guess for others."""
    cell, radio, fleet = scenario.cell, scenario.radio, scenario.fleet
    in_cell = cell.density * cell.area if fleet.population == "poisson" else fleet.devices or DEFAULT_DEVICES
    if fleet.train_all:
        return in_cell
    if radio.scheduler != "hopping":
        return min(in_cell, radio.subcarriers)
    return in_cell * _success_probability(cell, radio.model_dump_json())


@cache
def _success_probability(cell: Cell, radio_json: str) -> float:
    return success_probability(cell, Radio.model_validate_json(radio_json))
