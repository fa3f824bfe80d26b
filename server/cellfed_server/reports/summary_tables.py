"""The report's tables as text, for the terminal and the page alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cellfed_server.reports.findings import Findings
from cellfed_server.studies.averages import Row
from cellfed_server.studies.intervals import Interval

MISSING = "–"
_MAX_NAMES = 20

Columns = dict[str, Callable[[Row], str]]


@dataclass(frozen=True)
class TextTable:
    title: str
    note: str
    headings: list[str]
    rows: list[list[str]]


def number(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return MISSING
    sign = "+" if signed else ""
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.4g}"


def with_interval(row: Row, name: str, *, signed: bool = False) -> str:
    value, low, high = Interval.from_columns(row, name)
    text = number(value, signed=signed)
    if value is None or (low is None and high is None) or low == high:
        return text
    ends = ("open" if end is None else number(end, signed=signed) for end in (low, high))
    return f"{text} [{', '.join(ends)}]"


def _figure(name: str, *, signed: bool = False) -> Callable[[Row], str]:
    return lambda row: with_interval(row, name, signed=signed)


def _to_target(name: str, *, signed: bool = False) -> Callable[[Row], str]:
    def show(row: Row) -> str:
        is_missed = row["target_accuracy"] is not None and row["rounds"] is not None and row[name] is None
        missed = "one or both fall short" if signed else "not reached"
        return missed if is_missed else with_interval(row, name, signed=signed)

    return show


def _text(name: str) -> Callable[[Row], str]:
    return lambda row: MISSING if row[name] in (None, "") else str(row[name])


def _never_heard(row: Row) -> str:
    names = row["never_heard"]
    listed = ", ".join(map(str, names[:_MAX_NAMES])) + (", …" if len(names) > _MAX_NAMES else "")
    return f"{len(names)}: {listed}" if names else "none"


def _table(title: str, note: str, rows: Sequence[Row], columns: Columns) -> TextTable:
    """Columns that no row has a value for are left out."""
    cells = {heading: [show(row) for row in rows] for heading, show in columns.items()}
    kept = {heading: column for heading, column in cells.items() if set(column) - {MISSING}}
    return TextTable(title, note, list(kept), [list(row) for row in zip(*kept.values(), strict=True)])


def summary_tables(findings: Findings) -> list[TextTable]:
    tables = [*_averages(findings), *_differences(findings)]
    return [table for table in tables if table.rows and len(table.headings) > 1]


def _averages(findings: Findings) -> list[TextTable]:
    measure, rows, energy = findings.measure, findings.averages, f"Energy ({findings.energy_unit})"
    has_empty = any(row["paths_empty"] for row in rows)
    name: Columns = {"Setting": _text("setting")}
    learning = name | {
        "Paths": _text("paths"),
        "Incomplete": lambda row: str(row["paths_incomplete"] or MISSING),
        "Diverged": lambda row: str(row["paths_diverged"] or MISSING),
        "Empty cells": _text("paths_empty"),
        "Rounds": _text("rounds"),
        f"{measure.capitalize()}, all cells": _figure(measure),
        **({"Accuracy, non-empty cells": _figure("accuracy_non_empty")} if has_empty else {}),
    }
    latency = name | {
        "Target": _text("target_accuracy"),
        "Paths never there": _text("paths_never_reach_target"),
        "Rounds": _to_target("rounds_to_target"),
        "Air time (s)": _to_target("air_seconds_to_target"),
        energy: _to_target("energy_to_target"),
        **({"Air time, non-empty cells": _to_target("air_seconds_to_target_non_empty")} if has_empty else {}),
    }
    radio = name | {
        "Delivered a round": _figure("mean_delivered"),
        "Delivered, theory": _figure("mean_delivered_theory"),
        "Empty rounds": _figure("p_empty"),
        "Empty, theory": _figure("p_empty_theory"),
        "Air time (s)": lambda row: number(row["air_seconds"]),
        "Uplink bytes": lambda row: number(row["uplink_bytes"]),
    }
    has_theory = any(row["mean_delivered_theory"] is not None for row in rows)
    theory = "Theory is for the unbounded plane, averaged over all cells."
    return [
        _table("Learning", "In the last round. Brackets hold 95% intervals over paths.", rows, learning),
        _table("To the target", "Where the accuracy, averaged over all cells, crosses it.", rows, latency),
        _table("Radio", theory if has_theory else "No closed form applies.", rows, radio),
    ]


def _differences(findings: Findings) -> list[TextTable]:
    measure, energy = findings.measure, f"({findings.energy_unit})"
    paired: Columns = {
        "Setting": _text("setting"),
        "Baseline": _text("baseline"),
        "Pairs": _text("pairs"),
        f"Final {measure}": _figure(measure, signed=True),
        "Rounds to target": _to_target("rounds_to_target", signed=True),
        "Air time to target (s)": _to_target("air_seconds_to_target", signed=True),
        f"Energy to target {energy}": _to_target("energy_to_target", signed=True),
    }
    runs: Columns = {
        "Run": _text("run"),
        "Baseline": _text("baseline"),
        "Accuracy lost": _figure("accuracy_lost"),
        "Loss": _figure("extra_loss", signed=True),
        "Air time (s)": _figure("extra_air_seconds", signed=True),
        "Uplink bytes": _figure("extra_uplink_bytes", signed=True),
        f"Energy {energy}": _figure("extra_energy", signed=True),
        "Nodes never heard": _never_heard,
        "Settings changed": _text("settings_changed"),
    }
    return [
        _table(
            "Paired differences",
            "The setting minus its baseline, seed by seed.",
            findings.differences,
            paired,
        ),
        _table(
            "Differences", "Signed figures are the run minus its baseline.", findings.run_differences, runs
        ),
    ]
