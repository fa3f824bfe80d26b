"""What a setting's paths come to, as tidy rows."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from cellfed_server.studies.curves import COSTS
from cellfed_server.studies.intervals import AMOUNT, SHARE, Interval, mean_interval
from cellfed_server.studies.settings import Setting
from channel_emulator.runs.folder import FINAL_STATUSES
from channel_emulator.theory import radio as forms

Row = dict[str, Any]


def naming(setting: Setting) -> Row:
    """The columns that say which setting a row is about."""
    point = setting.point
    variant = {"variant": point.variant} if point and point.variant else {}
    return {"setting": setting.label} | variant | (point.settings if point else {})


def setting_row(setting: Setting, target: float | None = None) -> Row:
    """`target` replaces the scenario's own."""
    curves, heard, target = setting.curves, setting.curves.non_empty(), target or setting.target
    statuses = Counter(summary["status"] for summary in setting.summaries.values())
    row = naming(setting) | {
        "paths": len(setting.summaries),
        "paths_incomplete": sum(count for status, count in statuses.items() if status not in FINAL_STATUSES),
        "paths_empty": len(curves.paths) - len(heard.paths),
        "paths_diverged": statuses["diverged"],
        "paths_never_reach_target": curves.never_reach(target) if target else None,
        "rounds": curves.last_round,
        **curves.final("accuracy").columns("accuracy"),
        **heard.final("accuracy").columns("accuracy_non_empty"),
        **curves.final("loss").columns("loss"),
        "target_accuracy": target,
    }
    for suffix, some in (("", curves), ("_non_empty", heard)):
        for cost in COSTS:
            row |= (some.to_target(cost, target) if target else Interval()).columns(
                f"{cost}_to_target{suffix}"
            )
    for total in ("air_seconds", "energy", "uplink_bytes"):
        row |= mean_interval(curves.totals(total), AMOUNT).columns(total)
    return row | _radio_beside_theory(setting)


def _radio_beside_theory(setting: Setting) -> Row:
    curves, scenario = setting.curves, setting.scenario
    rounds = curves.totals("rounds")
    ran = rounds > 0
    cell_and_radio = (
        (scenario.cell, scenario.radio) if scenario and not forms.why_no_closed_form(scenario) else ()
    )
    return {
        **mean_interval(curves.totals("delivered")[ran] / rounds[ran], AMOUNT).columns("mean_delivered"),
        "mean_delivered_theory": forms.mean_delivered(*cell_and_radio) if cell_and_radio else None,
        **mean_interval(curves.totals("empty_rounds")[ran] / rounds[ran], SHARE).columns("p_empty"),
        "p_empty_theory": forms.empty_probability(*cell_and_radio) if cell_and_radio else None,
    }


def curve_rows(setting: Setting) -> Iterator[Row]:
    """A row for each evaluated round, with the mean cost so far."""
    curves, names = setting.curves, naming(setting)
    costs = {name: curves.mean_cost(name) for name in COSTS if name != "rounds"}
    bands = {
        "accuracy": curves.band("accuracy"),
        "accuracy_non_empty": curves.non_empty().band("accuracy"),
        "loss": curves.band("loss"),
    }
    for column, number in enumerate(curves.rounds):
        row = names | {"round": int(number), "paths": len(curves.paths)}
        row |= {name: Interval.of(cost[column]).value for name, cost in costs.items()}
        for name, band in bands.items():
            row |= Interval.of(*(edge[column] for edge in band)).columns(name)
        yield row
