"""Set chosen runs side by side."""

from collections.abc import Sequence
from typing import Any

from cellfed_server.comparing import baseline_index, differing_keys, settings_in_force
from cellfed_server.dashboard.catalog import Catalog, explain, read_summary
from cellfed_server.dashboard.history import caught_up, read_rounds
from channel_emulator.errors import InputError

MAX_RUNS = 8
CURVE_POINTS = 1000
CURVE_FIELDS = ("round", "air_seconds", "wall_seconds", "accuracy", "loss")


def compare(catalog: Catalog, run_ids: Sequence[str]) -> dict[str, Any]:
    """The baseline comes first, and accuracy lost is against it."""
    if len(run_ids) > MAX_RUNS:
        raise InputError(f"{len(run_ids)} runs are too many to tell apart. Choose up to {MAX_RUNS}.")
    runs, problems = [], []
    for run_id in dict.fromkeys(run_ids):
        try:
            runs.append(_contender(catalog, run_id))
        except (InputError, OSError) as error:
            problems.append(explain(error))
    settings = [run["settings"] for run in runs]
    if runs:
        runs.insert(0, runs.pop(baseline_index(settings)))
    for run in runs:
        best, own = runs[0]["summary"]["accuracy"], run["summary"]["accuracy"]
        run["accuracy_lost"] = None if best is None or own is None else best - own
    return {"runs": runs, "differing": differing_keys(settings), "problems": problems}


def thinned(points: list[Any]) -> list[Any]:
    """As many as a chart can show, counted from the end so that the last is kept."""
    return points[:: -(len(points) // CURVE_POINTS + 1)][::-1]


def _contender(catalog: Catalog, run_id: str) -> dict[str, Any]:
    folder = catalog.folder(run_id)
    summary, rounds = read_summary(folder), [one for one, _ in read_rounds(folder)]
    drawn = thinned([one for one in rounds if one.accuracy is not None or one.loss is not None])
    return {
        "id": run_id,
        "name": catalog.name(run_id),
        "summary": caught_up(summary, rounds[-1] if rounds else None).model_dump(),
        "mean_delivered": sum(one.delivered for one in rounds) / len(rounds) if rounds else None,
        "settings": settings_in_force(folder.scenario(), summary.source),
        "curve": {name: [getattr(one, name) for one in drawn] for name in CURVE_FIELDS},
    }
