"""Write a plan's folder: the scenario to run, the figure, and every setting that was weighed."""

import math
from pathlib import Path

from cellfed_server.planning.figure import latency_png
from cellfed_server.planning.limits import describe, tuned_settings
from cellfed_server.planning.options import Option
from cellfed_server.planning.plan import Plan
from cellfed_server.studies.tables import to_csv
from channel_emulator.errors import InputError, import_extra
from channel_emulator.scenario import MAX_ROUNDS
from channel_emulator.scenario_file import changed, to_toml

SCENARIO, FIGURE, SETTINGS = FILES = ("scenario.toml", "latency.png", "settings.csv")
# The run stops at its target, so spare rounds cost nothing.
_ROUNDS_MARGIN = 1.5


def check_free(folder: Path) -> None:
    import_extra("matplotlib", "station")
    if file := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise InputError(f"--out {folder}: {file} is a file. Choose a folder.")
    for name in FILES:
        if (folder / name).exists():
            raise InputError(f"{folder} already holds a {name}. Choose another folder, or delete that file.")


def write_plan(plan: Plan, recommended: Option, folder: Path) -> list[str]:
    rows = [
        tuned_settings(one.radio)
        | {"basis": plan.basis, "rounds": one.figures.rounds, "air_seconds": one.figures.air_seconds}
        for one in plan.ranked
    ]
    contents = {
        SCENARIO: _scenario_toml(plan, recommended).encode(),
        FIGURE: latency_png(plan),
        SETTINGS: to_csv(rows).encode(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Choose another --out."
        ) from error
    return [str(folder / name) for name in contents]


def _scenario_toml(plan: Plan, recommended: Option) -> str:
    """The rounds grow to cover the prediction, or else to keep as many that are not empty."""
    scenario = recommended.scenario
    interval = plan.calibration.predict(recommended).rounds_interval if plan.calibration else None
    if interval:
        needed = _ROUNDS_MARGIN * interval[1]
    elif scenario.cell.mobility == "high" and (p_nonempty := recommended.delivery.law.p_nonempty):
        needed = round(scenario.learning.rounds * plan.options.own.delivery.law.p_nonempty / p_nonempty)
    else:
        needed = 0
    rounds = min(max(scenario.learning.rounds, math.ceil(needed)), MAX_ROUNDS)
    heading = f"# Recommended by the {plan.basis} of `cellfed plan`: {describe(scenario.radio)}\n"
    return heading + to_toml(changed(scenario, {"learning.rounds": rounds}))
