"""What the page shows of a study. The averages are those of `cellfed report`."""

from collections import Counter
from functools import lru_cache
from typing import Any

from cellfed_server.dashboard.catalog import Catalog, child
from cellfed_server.dashboard.comparison import thinned
from cellfed_server.studies.averages import curve_rows, setting_row
from cellfed_server.studies.folder import RESULTS, StudyFolder
from cellfed_server.studies.settings import Setting, read_study

CURVE_FIELDS = ("round", "air_seconds", "accuracy", "loss")
MAX_PATHS_LINKED = 10


def describe_study(catalog: Catalog, study_id: str) -> dict[str, Any]:
    folder = catalog.study(study_id)
    manifest = folder.manifest()
    summaries = (folder.summary(name) for name in manifest.run_names)
    state = (manifest.model_dump_json(), *((one["status"], str(one.get("created_at"))) for one in summaries))
    return {
        "name": catalog.name(study_id),
        "path": str(folder.path),
        "has_results": (folder.path / RESULTS).is_file(),
        **_averages(folder, study_id, state),
    }


@lru_cache(maxsize=8)
def _averages(folder: StudyFolder, study_id: str, _state: object) -> dict[str, Any]:
    """This reads every log, so it is done again only when the plan or a run's status has changed."""
    settings = read_study(folder)
    statuses = {run: summary["status"] for one in settings for run, summary in one.summaries.items()}
    return {
        "statuses": Counter(statuses.values()),
        "settings": [_describe_setting(setting, study_id) for setting in settings],
    }


def _describe_setting(setting: Setting, study_id: str) -> dict[str, Any]:
    rows = thinned(list(curve_rows(setting)))
    return {
        "name": setting.label,
        "figures": setting_row(setting),
        "curve": {name: [row[name] for row in rows] for name in CURVE_FIELDS},
        "runs": [
            {"id": child(study_id, run), "status": summary["status"], "message": summary.get("message")}
            for run, summary in list(setting.summaries.items())[:MAX_PATHS_LINKED]
        ],
    }
