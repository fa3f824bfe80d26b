"""Read each setting of a study, or a single run, with its paths' curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellfed_server.studies.curves import Curves, SamplePath, evaluated_rounds
from cellfed_server.studies.folder import RUNS, PointRecord, StudyFolder
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder
from channel_emulator.scenario import Scenario


@dataclass(frozen=True)
class Setting:
    label: str
    point: PointRecord | None
    """None for a single run."""
    scenario: Scenario | None
    """None until a path is complete."""
    summaries: dict[str, dict[str, Any]]
    """Of every path, complete or not, by its folder."""
    curves: Curves
    """Of a study's complete paths. A single run shows what it has."""

    @property
    def target(self) -> float | None:
        return self.scenario.learning.target_accuracy if self.scenario else None


def read_study(folder: StudyFolder) -> list[Setting]:
    manifest = folder.manifest()
    return [_read_point(folder, point, manifest.failures) for point in manifest.points]


def _read_point(folder: StudyFolder, point: PointRecord, failures: dict[str, str]) -> Setting:
    scenario, summaries, paths = None, {}, []
    for index, name in enumerate(point.runs):
        summary = folder.summary(name, failures.get(name))
        if summary["status"] in FINAL_STATUSES:
            try:
                scenario = scenario or folder.run(name).scenario()
                paths.append(SamplePath.read(folder.run(name), point.seed + index, summary))
            except InputError as error:
                summary = {"status": "damaged", "message": str(error)}
        summaries[f"{RUNS}/{name}"] = summary
    rounds = evaluated_rounds(scenario) if scenario else np.empty(0)
    return Setting(point.label, point, scenario, summaries, Curves(paths, rounds))


def read_run(folder: RunFolder, label: str) -> Setting:
    summary, scenario = folder.summary(), folder.scenario()
    path = SamplePath.read(folder, scenario.seed, summary)
    return Setting(label, None, scenario, {label: summary}, Curves([path], path.log["round"]))
