"""Set chosen runs side by side."""

from collections.abc import Sequence
from typing import Any

from cellfed_server.dashboard.catalog import Catalog, explain, read_summary
from cellfed_server.dashboard.history import caught_up, read_rounds
from cellfed_server.dashboard.runs import true_settings
from channel_emulator.errors import InputError

MAX_RUNS = 8
CURVE_POINTS = 1000
CURVE_FIELDS = ("round", "air_seconds", "wall_seconds", "accuracy", "loss")


def compare(catalog: Catalog, run_ids: Sequence[str]) -> dict[str, Any]:
    """Accuracy lost is against the first run on the ideal channel, or else the first run."""
    if len(run_ids) > MAX_RUNS:
        raise InputError(f"{len(run_ids)} runs are too many to tell apart. Choose up to {MAX_RUNS}.")
    runs, problems = [], []
    for run_id in dict.fromkeys(run_ids):
        try:
            runs.append(_contender(catalog, run_id))
        except (InputError, OSError) as error:
            problems.append(explain(error))
    runs.sort(key=lambda run: run["settings"]["radio.scheme"] != "ideal")
    for run in runs:
        best, own = runs[0]["summary"]["accuracy"], run["summary"]["accuracy"]
        run["accuracy_lost"] = None if best is None or own is None else best - own
    return {"runs": runs, "differing": differing([run["settings"] for run in runs]), "problems": problems}


def differing(settings: Sequence[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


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
        "settings": true_settings(folder.scenario(), summary),
        "curve": {name: [getattr(one, name) for one in drawn] for name in CURVE_FIELDS},
    }
