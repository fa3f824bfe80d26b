"""Draw the paper's Figs. 3 to 6."""

import math
from itertools import product

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from results import SWEPT, UPLINKS, Results, scenario_of

from cellfed_server.reports.drawing import draw_curve, draw_intervals, legend, panels, style
from cellfed_server.studies.curves import Cost
from cellfed_server.studies.settings import Setting
from channel_emulator.theory.radio import empty_probability, mean_delivered

DENSITY = "Device density λ"
_BELOW_TARGET, _CLOSE_UP = 0.25, 0.08


def fig3(results: Results) -> Figure:
    high, low = (results.by_density("fig3", mobility=mobility) for mobility in ("high", "low"))
    figure, every = panels(len(high))
    for axes, density in zip(every, high, strict=True):
        draw_curve(axes, high[density], "rounds", "accuracy", "High mobility", **style(0))
        draw_curve(axes, low[density], "rounds", "accuracy", "Low mobility", **style(1))
        heard, count = low[density].non_empty(), len(low[density].paths)
        if len(heard.paths) < count:
            label = f"Low, the {len(heard.paths)} non-empty cells of {count}"
            draw_curve(axes, heard, "rounds", "accuracy", label, **style(2))
        _label_accuracy(axes, results.targets["fig3"], _BELOW_TARGET)
        axes.set_title(f"λ = {density:g}", fontsize=10)
    _legend_below(figure)
    return figure


def fig4(results: Results) -> Figure:
    figure, every = panels(len(SWEPT))
    labels = DENSITY, "SIR threshold θ (dB)", "Processing gain M"
    for axes, (study, key), label, letter in zip(every, SWEPT.items(), labels, "abc", strict=True):
        settings, target = results.along(study, key), results.targets[study]
        _draw_to_target(axes, settings, "air_seconds", target, "Measured", 0)
        modelled = [modelled_latency_seconds(results, one) for one in settings.values()]
        axes.plot(list(settings), modelled, label="N₀ · slot / (1 − p₀)", linewidth=1, **style(1))
        axes.set(xlabel=label, ylabel=f"Latency to {target:.0%} (s)")
        if key == "sir_threshold_db":  # the slot at the lowest threshold would flatten the minimum
            _plain_log_scale(axes)
        else:
            axes.set_ylim(0, None)
        axes.set_title(f"({letter})", fontsize=10)
        _tick_at(axes, list(settings), is_log=key == "density")
        axes.yaxis.set_major_formatter("{x:,.0f}")
    legend(every[0])
    return figure


def modelled_latency_seconds(results: Results, setting: Setting) -> float:
    """If only empty rounds slowed learning. N₀, the rounds needed, is measured in the densest cell."""
    densest = list(results.by_density("fig4a").values())[-1]
    needed_rounds = densest.to_target("rounds", results.targets["fig4a"]).value or math.nan
    cell, radio = scenario_of(setting).cell, scenario_of(setting).radio
    p_empty = empty_probability(cell, radio)
    if p_empty is None:  # below 0 dB, where only the Poisson approximation is known
        p_empty = math.exp(-mean_delivered(cell, radio))
    slot_seconds = setting.curves.mean_cost("air_seconds")[-1] / setting.curves.rounds[-1]
    return float(needed_rounds * slot_seconds / (1 - p_empty))


def fig5(results: Results) -> Figure:
    uplinks = {label: results.by_density("fig5", **radio) for label, radio in UPLINKS.items()}
    densities, target = list(uplinks["Digital"]), results.targets["fig6"]
    figure, every = panels(2 * len(densities), columns=len(densities))
    for axes, (depth, density) in zip(every, product((1, _CLOSE_UP), densities), strict=True):
        for index, (label, curves) in enumerate(uplinks.items()):
            # In the close-up, the wide band of a curve that lies below it would only hide the rest.
            if density in curves and max(curves[density].band("accuracy")[0]) > target - depth:
                draw_curve(axes, curves[density], "rounds", "accuracy", label, **style(index))
        _label_accuracy(axes, target, depth)
        axes.set_title(f"λ = {density:g}" + (", close up" if depth == _CLOSE_UP else ""), fontsize=10)
    _legend_below(figure)
    return figure


def fig6(results: Results) -> Figure:
    figure, (latency, rounds) = panels(2)
    target = results.targets["fig6"]
    for index, (label, radio) in enumerate(UPLINKS.items()):
        if settings := results.along("fig6", "density", **radio):
            _draw_to_target(latency, settings, "air_seconds", target, label, index)
            _draw_to_target(rounds, settings, "rounds", target, label, index)
    latency.set(ylabel=f"Latency to {target:.0%} (s)")
    _plain_log_scale(latency)
    rounds.set(ylabel=f"Rounds to {target:.0%}", ylim=(0, None))
    for axes, letter in ((latency, "a"), (rounds, "b")):
        axes.set(xlabel=DENSITY)
        axes.set_title(f"({letter})", fontsize=10)
        _tick_at(axes, list(results.by_density("fig6")), is_log=True)
    legend(rounds, loc="lower right")
    return figure


def _label_accuracy(axes: Axes, target: float, depth: float) -> None:
    axes.axhline(target, color="grey", linewidth=0.6)
    axes.set(xlabel="Rounds", ylabel="Test accuracy", xlim=(0, None), ylim=(max(target - depth, 0), 1))


def _legend_below(figure: Figure) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)


def _plain_log_scale(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _draw_to_target(
    axes: Axes, settings: dict[float, Setting], cost: Cost, target: float, label: str, index: int
) -> None:
    intervals = [one.curves.to_target(cost, target) for one in settings.values()]
    draw_intervals(axes, list(settings), intervals, label, index)


def _tick_at(axes: Axes, values: list[float], *, is_log: bool) -> None:
    if is_log:
        axes.set_xscale("log")
    axes.set_xticks(values, [f"{value:g}".replace("-", "−") for value in values])
    axes.set_xticks([], minor=True)
