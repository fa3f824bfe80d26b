"""The paper's studies, looked up by their settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cellfed_server.studies.curves import Curves
from cellfed_server.studies.folder import StudyFolder
from cellfed_server.studies.settings import Setting, read_study
from channel_emulator.errors import InputError
from channel_emulator.scenario import Scenario

STUDIES = ("fig3", "fig4a", "fig4b", "fig4c", "fig5", "fig6")
SWEPT = {"fig4a": "density", "fig4b": "sir_threshold_db", "fig4c": "subcarriers"}
UPLINKS: dict[str, dict[str, Any]] = {
    "Digital": {"scheme": "digital"},
    "Analog, s = auto": {"scheme": "analog", "analog_scale": "auto"},
    "Analog, s = 0.1": {"scheme": "analog", "analog_scale": 0.1},
    "Analog, s = 1": {"scheme": "analog", "analog_scale": 1},
}


def scenario_of(setting: Setting) -> Scenario:
    assert setting.scenario, "Results.read admits only complete studies"
    return setting.scenario


def value_of(setting: Setting, key: str) -> Any:
    """A key of [cell] or [radio]."""
    scenario = scenario_of(setting)
    return (dict(scenario.cell) | dict(scenario.radio))[key]


@dataclass(frozen=True)
class Results:
    studies: dict[str, list[Setting]]
    targets: dict[str, float]
    """By study."""

    @classmethod
    def read(cls, folder: Path, target: float, fig6_target: float) -> Self:
        studies = {name: read_study(StudyFolder(folder / name)) for name in STUDIES}
        for name, settings in studies.items():
            if any(len(one.curves.paths) < len(one.summaries) for one in settings):
                raise InputError(f"{folder / name} has runs that are not complete. Repeat the sweep.")
        return cls(studies, dict.fromkeys(STUDIES, target) | {"fig6": fig6_target})

    def along(self, study: str, key: str, **fixed: Any) -> dict[float, Setting]:
        """The settings that match `fixed`, by their value of `key`, in rising order."""
        matching = [
            one for one in self.studies[study] if all(value_of(one, name) == fixed[name] for name in fixed)
        ]
        return {value_of(one, key): one for one in sorted(matching, key=lambda one: value_of(one, key))}

    def by_density(self, study: str, **fixed: Any) -> dict[float, Curves]:
        return {density: one.curves for density, one in self.along(study, "density", **fixed).items()}
