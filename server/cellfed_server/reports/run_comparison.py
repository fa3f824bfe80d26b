"""How single runs differ from one of them, such as a run from its twin on the ideal channel."""

from collections.abc import Sequence
from typing import Any

from cellfed_server.studies.averages import Row
from cellfed_server.studies.settings import Setting
from channel_emulator.scenario_file import flatten


def compare_runs(runs: Sequence[Setting]) -> list[Row]:
    """The baseline is the first run on the ideal channel, or else the first run."""
    if len(runs) < 2:
        return []
    baseline = next((run for run in runs if run.scenario and run.scenario.radio.scheme == "ideal"), runs[0])
    return [_row(run, baseline) for run in runs if run is not baseline]


def _row(run: Setting, baseline: Setting) -> Row:
    own, other = run.summaries[run.label], baseline.summaries[baseline.label]
    has_app = "app" in (own.get("source"), other.get("source"))
    mine, theirs = _settings(run, has_app), _settings(baseline, has_app)
    return {
        "run": run.label,
        "baseline": baseline.label,
        "accuracy_lost": _minus(other.get("accuracy"), own.get("accuracy")),
        **{
            f"extra_{field}": _minus(own.get(field), other.get(field))
            for field in ("loss", "rounds", "air_seconds", "uplink_bytes", "energy", "delivered")
        },
        "never_heard": own.get("never_heard", []),
        "settings_changed": "; ".join(
            f"{key}: {theirs.get(key, 'unset')} → {mine.get(key, 'unset')}"
            for key in theirs | mine
            if mine.get(key) != theirs.get(key)
        ),
    }


def _settings(run: Setting, has_app: bool) -> dict[str, Any]:
    """An app trains in its own way, so its [learning] table says nothing."""
    unknown = {"learning"} if has_app else None
    return flatten(run.scenario.model_dump(exclude_none=True, exclude=unknown)) if run.scenario else {}


def _minus(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else one - other
