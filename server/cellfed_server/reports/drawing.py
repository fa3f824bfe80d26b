"""Marks and a style for figures that go into a paper. No window is ever opened."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellfed_server.studies.curves import Cost, Curves, Measure
from cellfed_server.studies.intervals import Interval

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes and markers survive grey print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#777777")
DASHES = ("-", "--", "-.", ":")
MARKERS = "osD^v<>p"
PANEL_INCHES = (3.5, 2.8)
_MAX_LABEL = 60
_LOG_AXIS_RATIO = 15


def style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def literal(text: str) -> str:
    """Matplotlib reads $…$ as mathematics, and hides a label that starts with an underscore."""
    short = text if len(text) <= _MAX_LABEL else f"{text[: _MAX_LABEL // 2]}…{text[1 - _MAX_LABEL // 2 :]}"
    return (" " if short.startswith("_") else "") + short.replace("$", r"\$")


def panels(count: int, columns: int = 3, scale: float = 1.0) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    size = (PANEL_INCHES[0] * columns * scale, PANEL_INCHES[1] * rows * scale)
    figure = Figure(figsize=size, layout="constrained")
    every = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes in every:
        axes.grid(alpha=0.25, linewidth=0.5)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(which="both", labelsize=8)
    return figure, every


def legend(axes: Axes, **placement: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, frameon=False, **placement)


def draw_curve(axes: Axes, curves: Curves, cost: Cost, measure: Measure, label: str, **look: Any) -> None:
    """The averaged curve with its 95% band."""
    mean, low, high = curves.band(measure)
    spent = curves.mean_cost(cost)
    is_point = np.isfinite(mean).sum() == 1 or (spent.size > 0 and spent[0] == spent[-1])
    axes.plot(spent, mean, label=literal(label), linewidth=1.3, marker="." if is_point else None, **look)
    axes.fill_between(spent, low, high, color=look["color"], alpha=0.15, linewidth=0)


def draw_intervals(
    axes: Axes, places: Sequence[Any], intervals: Sequence[Interval], label: str, index: int, **own: Any
) -> None:
    """Points with 95% bars. A missing value is a cross at the top, and an open end an arrowhead there."""
    look, (value, low, high) = style(index) | own, np.array(intervals, float).reshape(-1, 3).T
    axes.plot(places, value, label=literal(label), marker=MARKERS[index % len(MARKERS)], markersize=4, **look)
    axes.vlines(places, low, np.where(np.isnan(high), value, high), look["color"], linewidth=1)
    for marker, is_marked in (("x", np.isnan(value)), ("^", np.isnan(high) & ~np.isnan(low + value))):
        if marked := [place for place, is_so in zip(places, is_marked, strict=True) if is_so]:
            top, across = [0.97 - 0.04 * (index % len(COLOURS))] * len(marked), axes.get_xaxis_transform()
            axes.plot(marked, top, marker, color=look["color"], transform=across, scaley=False)


def is_wide(values: Sequence[float]) -> bool:
    """Whether values call for a logarithmic axis."""
    return bool(values) and min(values) > 0 and max(values) / min(values) > _LOG_AXIS_RATIO


def rendered(figure: Figure) -> dict[str, bytes]:
    """By file suffix. Fonts are embedded as TrueType, which publishers ask for."""
    files = {}
    with warnings.catch_warnings(), mpl.rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {"Software": None})):
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=200, metadata=metadata, bbox_inches="tight")
            files[suffix] = content.getvalue()
    return files
