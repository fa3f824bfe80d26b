"""The figures of a report."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cellfed_server.reports.drawing import (
    COLOURS,
    draw_curve,
    draw_intervals,
    is_wide,
    legend,
    literal,
    panels,
    style,
)
from cellfed_server.reports.findings import Findings
from cellfed_server.studies.averages import Row
from cellfed_server.studies.curves import COSTS, Cost
from cellfed_server.studies.folder import label_of
from cellfed_server.studies.intervals import Interval

MAX_SETTINGS = 48
MAX_KEYS = 6
_SCALE = 1.4
_BAR_GAP = 0.08


@dataclass(frozen=True)
class Drawn:
    name: str
    caption: str
    figure: Figure


def report_figures(findings: Findings) -> Iterator[Drawn]:
    for cost in COSTS:
        yield _learning_curves(findings, cost)
    if findings.measure == "accuracy" and any(row["paths_empty"] for row in findings.averages):
        yield _learning_curves(findings, "rounds", non_empty=True)
    yield _radio(findings)
    points = [setting.point for setting in findings.settings if setting.point]
    keys = dict.fromkeys(key for point in points for key in point.values)
    varied = (key for key in keys if len({str(one.values[key]) for one in points if key in one.values}) > 1)
    for key in islice(varied, MAX_KEYS):
        yield _against(findings, key)


def _cut_note(count: int, limit: int, things: str) -> str:
    return f" The first {limit} of {count} {things}: the CSV files hold all." if count > limit else ""


def _learning_curves(findings: Findings, cost: Cost, non_empty: bool = False) -> Drawn:
    name, axis = {
        "rounds": ("rounds", "Rounds"),
        "air_seconds": ("air-time", "Air time (s)"),
        "energy": ("energy", f"Transmit energy ({findings.energy_unit})"),
    }[cost]
    settings, measure, each = findings.settings[:MAX_SETTINGS], findings.measure, len(COLOURS)
    figure, every = panels(-(-len(settings) // each), columns=2, scale=_SCALE)
    for start, axes in zip(range(0, len(settings), each), every, strict=True):
        ends = []
        for index, setting in enumerate(settings[start : start + each]):
            curves = setting.curves.non_empty() if non_empty else setting.curves
            draw_curve(axes, curves, cost, measure, setting.label, **style(index))
            ends += curves.mean_cost(cost)[-1:].tolist()
        for target in {row["target_accuracy"] for row in findings.averages[start : start + each]} - {None}:
            axes.axhline(target, color="grey", linewidth=0.6)
        if is_wide([end for end in ends if np.isfinite(end)]):
            axes.set_xscale("log")
        axes.set(xlabel=axis, ylabel=f"Test {measure}")
        legend(axes)
    cells = "non-empty cells" if non_empty else "all cells"
    caption = f"Test {measure} against {name.replace('-', ' ')}, averaged over {cells}, with 95% bands."
    file_name = f"{measure}-{name}{'-non-empty' if non_empty else ''}"
    return Drawn(file_name, caption + _cut_note(len(findings.settings), MAX_SETTINGS, "settings"), figure)


def _radio(findings: Findings) -> Drawn:
    rows = findings.averages[:MAX_SETTINGS]
    figure, every = panels(2, scale=_SCALE)
    figure.set_figheight(1.2 + 0.25 * len(rows))
    places, titles = (
        np.arange(len(rows)),
        {"mean_delivered": "Updates delivered a round", "p_empty": "Share of empty rounds"},
    )
    for axes, (name, title) in zip(every, titles.items(), strict=True):
        value, low, high = np.array([Interval.from_columns(row, name) for row in rows], float).T
        theory = np.array([row[f"{name}_theory"] for row in rows], float)
        axes.hlines(places, low, high, COLOURS[0], linewidth=1)
        axes.plot(value, places, "o", color=COLOURS[0], markersize=4, label="Measured")
        if np.isfinite(theory).any():
            axes.plot(
                theory, places, "|", color=COLOURS[1], markersize=11, markeredgewidth=1.5, label="Theory"
            )
        axes.set_yticks(places, [literal(row["setting"]) if axes is every[0] else "" for row in rows])
        axes.set(xlabel=title, ylim=(len(rows) - 0.5, -0.5))
        right = np.nanmax([*value, *high, *theory, 0]) or 1
        axes.set_xlim(-0.04 * right, 1.04 * right)
    legend(every[0], loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    caption = "The radio with 95% intervals, beside its closed forms where they apply."
    return Drawn("radio", caption + _cut_note(len(findings.averages), MAX_SETTINGS, "settings"), figure)


def _against(findings: Findings, key: str) -> Drawn:
    """A line for each combination of the other keys."""
    lines: dict[str, list[tuple[Any, Row]]] = {}
    for setting, row in zip(findings.settings, findings.averages, strict=True):
        if (point := setting.point) and key in point.values:
            others = {other: value for other, value in point.values.items() if other != key}
            label = setting.label.removesuffix(point.label) + label_of(point.variant, others)
            lines.setdefault(label, []).append((point.values[key], row))
    values = [value for line in lines.values() for value, _ in line]
    is_numeric = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(str, values)))
    titles: dict[str, str] = {findings.measure: f"Final test {findings.measure}"}
    if any(row["target_accuracy"] for row in findings.averages):
        titles |= {"air_seconds_to_target": "Latency to the target (s)"}
    figure, every = panels(len(titles), scale=_SCALE)
    for axes, (name, title) in zip(every, titles.items(), strict=True):
        for index, (label, line) in enumerate(islice(lines.items(), len(COLOURS))):
            placed = {value if is_numeric else names.index(str(value)): row for value, row in line}
            places = sorted(placed)
            intervals = [Interval.from_columns(placed[place], name) for place in places]
            if is_numeric:
                draw_intervals(axes, places, intervals, label, index)
            else:  # names have no order for a line to follow, and their bars stand side by side
                shift = _BAR_GAP * (index - (min(len(lines), len(COLOURS)) - 1) / 2)
                beside = [place + shift for place in places]
                draw_intervals(axes, beside, intervals, label, index, linestyle="none")
        if all(row[name] is None for line in lines.values() for _, row in line):
            axes.set_yticks([])
        if not is_numeric:
            axes.set_xticks(range(len(names)), list(map(literal, names)), rotation=20, ha="right")
        elif is_wide(values):
            axes.set_xscale("log")
        axes.set(xlabel=literal(key), ylabel=title)
    if len(lines) > 1:
        legend(every[0])
    caption = (
        f"Against {key}, with 95% intervals. A cross marks a missing value, and an arrowhead an open end."
    )
    file_name = "against-" + "".join(mark if mark.isalnum() else "-" for mark in key)
    return Drawn(file_name, caption + _cut_note(len(lines), len(COLOURS), "lines"), figure)
