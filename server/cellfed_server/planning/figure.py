"""Latency against each setting that the planner tunes."""

import io
from typing import Any

import numpy as np

from cellfed_server.planning.calibration import COVERAGE, Prediction
from cellfed_server.planning.plan import Plan
from channel_emulator.errors import import_extra

_PANELS = {
    "sir_threshold_db": ("SIR threshold (dB)", "linear", ["digital"]),
    "subcarriers": ("Sub-carriers", "log", ["digital", "analog"]),
    "fade_cutoff": ("Fade cutoff", "log", ["analog"]),
}
_COLOURS = {"digital": "#0072b2", "analog": "#d55e00"}


def latency_png(plan: Plan) -> bytes:
    """A panel a setting and a colour a scheme, on one scale."""
    panels = {key: one for key, one in _PANELS.items() if plan.best_by_scheme.keys() & one[2]}
    figure = import_extra("matplotlib.figure", "station").Figure(
        figsize=(3.6 * len(panels), 3.4), layout="constrained"
    )
    row = figure.subplots(1, len(panels), sharey=True)
    for axes, (key, (label, scale, schemes)) in zip(row, panels.items(), strict=True):
        axes.set(xlabel=label, xscale=scale, yscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        for scheme in filter(plan.best_by_scheme.__contains__, schemes):
            _draw_curve(axes, plan, scheme, key)
        axes.legend()
    row[0].set_ylabel("Air time (s)")
    if plan.calibration:
        title = f"Prediction to the accuracy {plan.calibration.target:g}, and {COVERAGE:.0%} of runs"
    else:
        title = (
            f"Bound, not a prediction, for ε = {plan.criterion.epsilon:g} and δ = {plan.criterion.delta:g}"
        )
    figure.suptitle(f"{title}. ★: each scheme's best", fontsize=10)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=150)
    return content.getvalue()


def _draw_curve(axes: Any, plan: Plan, scheme: str, key: str) -> None:
    curve, colour = plan.curve(scheme, key), _COLOURS[scheme]
    values = [getattr(one.radio, key) for one in curve]
    seconds = np.array([one.figures.air_seconds for one in curve], float)
    axes.plot(values, seconds, color=colour, label=scheme)
    best = values.index(getattr(plan.best_by_scheme[scheme], key))
    axes.plot(values[best], seconds[best], "*", color=colour, markersize=12)
    if plan.calibration:
        bands = [one.figures.air_seconds_interval for one in curve if isinstance(one.figures, Prediction)]
        low, high = np.array([band or (np.nan, np.nan) for band in bands]).T
        axes.fill_between(values, low, high, color=colour, alpha=0.2, linewidth=0)
