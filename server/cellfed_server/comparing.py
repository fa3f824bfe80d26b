"""What the dashboard and reports agree on when they set runs side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import flatten

Settings = Mapping[str, Any]


def settings_in_force(scenario: Scenario, source: str | None) -> dict[str, Any]:
    """By dotted key. A user's own app has a [learning] table, but does not go by it."""
    return flatten(scenario.model_dump(exclude={"learning"} if source == "app" else None))


def baseline_index(runs: Sequence[Settings]) -> int:
    """The first run on the ideal channel, or else the first run."""
    return next((index for index, run in enumerate(runs) if run["radio.scheme"] == "ideal"), 0)


def differing_keys(runs: Sequence[Settings]) -> list[str]:
    """How an app learns is unknown, so beside one no [learning] key counts as a difference."""
    has_app = any("learning.model" not in run for run in runs)
    keys = dict.fromkeys(key for run in runs for key in run if not (has_app and key.startswith("learning.")))
    return [key for key in keys if any(run.get(key) != runs[0].get(key) for run in runs)]
