"""Everything that a report says, as rows and sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from cellfed_server.reports.run_comparison import compare_runs
from cellfed_server.studies.averages import Row, naming, setting_row
from cellfed_server.studies.curves import Measure
from cellfed_server.studies.differences import difference_row, pairs
from cellfed_server.studies.folder import StudyFolder
from cellfed_server.studies.settings import Setting, read_run, read_study
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder


@dataclass(frozen=True)
class Findings:
    title: str
    settings: list[Setting]
    averages: list[Row]
    """A row for each of `settings`."""
    differences: list[Row]
    run_differences: list[Row]

    @classmethod
    def of(cls, sources: Mapping[str, RunFolder | StudyFolder], target: float | None) -> Self:
        settings, differences = [], []
        for name, folder in sources.items():
            if isinstance(folder, RunFolder):
                settings.append(read_run(folder, name))
                continue
            prefix = f"{name}: " if len(sources) > 1 else ""
            study = [replace(one, label=prefix + one.label) for one in read_study(folder)]
            settings += study
            differences += [difference_row(*pair, target) for pair in pairs(study)]
        averages = [setting_row(setting, target) for setting in settings]
        runs = [setting for setting in settings if setting.point is None]
        return cls(", ".join(sources), settings, averages, differences, compare_runs(runs))

    @property
    def measure(self) -> Measure:
        """Regression has no accuracy."""
        has_only_loss = all(row["accuracy"] is None for row in self.averages)
        return (
            "loss" if has_only_loss and any(row["loss"] is not None for row in self.averages) else "accuracy"
        )

    @property
    def energy_unit(self) -> str:
        scenarios = [setting.scenario for setting in self.settings if setting.scenario]
        units = {"s at power P" if one.cell.radius_m is None else "J" for one in scenarios}
        return " or ".join(sorted(units)) or "J"

    def run_rows(self) -> Iterator[Row]:
        for setting in self.settings:
            for path, (run, summary) in enumerate(setting.summaries.items()):
                yield naming(setting) | {"path": path, "run": run, "status": None} | summary

    def caveats(self) -> list[str]:
        notes = [f"{one.label}: {note}" for one in self.settings for note in _caveats(one)]
        if any(row["rounds"] != row["baseline_rounds"] for row in self.differences if row["pairs"]):
            notes.append("Some paired differences compare final figures after unequal numbers of rounds.")
        if " or " in self.energy_unit:
            notes.append("Energy is in joules only where cell.radius_m is set, so it does not compare here.")
        return notes


def _caveats(setting: Setting) -> Iterator[str]:
    summaries, scenario = setting.summaries.values(), setting.scenario
    unfinished = [one for one in summaries if one["status"] not in FINAL_STATUSES]
    for status, count in Counter(one["status"] for one in unfinished).items():
        reason = next(
            (f" {one['message']}" for one in unfinished if one["status"] == status and one.get("message")), ""
        )
        fate = f"{count} of {len(summaries)} paths are {status}, and not in the averages"
        yield f"{fate if setting.point else f'the run is {status}, and shown as far as it got'}.{reason}"
    if diverged := sum(one["status"] == "diverged" for one in summaries):
        yield f"{diverged} of {len(summaries)} paths diverged, and count as accuracy 0 from then on."
    if setting.point and scenario and scenario.learning.stop_at_target:
        stopped = sum(
            one["status"] == "finished" and one["rounds"] < scenario.learning.rounds for one in summaries
        )
        if stopped:
            yield (
                f"{stopped} paths stopped at their own crossing and keep their last accuracy, which biases "
                "the averaged curve and its latency. Set learning.stop_at_target = false."
            )
