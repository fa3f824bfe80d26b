"""How single runs differ from one of them, such as a run from its twin on the ideal channel."""

from collections.abc import Sequence
from typing import Any

from cellfed_server.comparing import baseline_index, differing_keys, settings_in_force
from cellfed_server.studies.averages import Row
from cellfed_server.studies.settings import Setting


def compare_runs(runs: Sequence[Setting]) -> list[Row]:
    if len(runs) < 2:
        return []
    baseline = runs[baseline_index([_settings(run) for run in runs])]
    return [_row(run, baseline) for run in runs if run is not baseline]


def _row(run: Setting, baseline: Setting) -> Row:
    own, other = run.summaries[run.label], baseline.summaries[baseline.label]
    mine, theirs = _settings(run), _settings(baseline)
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
            f"{key}: {_spelled(theirs.get(key))} → {_spelled(mine.get(key))}"
            for key in differing_keys([theirs, mine])
        ),
    }


def _settings(run: Setting) -> dict[str, Any]:
    assert run.scenario, "a single run always has one"
    return settings_in_force(run.scenario, run.summaries[run.label].get("source"))


def _spelled(value: Any) -> str:
    return "unset" if value is None else str(value)


def _minus(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else one - other
