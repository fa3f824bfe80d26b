"""Choose a few cheap runs that pin the constants down, and run them as a study."""

import math
from contextlib import closing
from pathlib import Path

from cellfed_client.machine import usable_cores
from cellfed_server.planning.calibration import learning_task, target_of, why_no_prediction
from cellfed_server.planning.limits import describe, tuned_settings
from cellfed_server.planning.options import Option, Options
from cellfed_server.studies.estimate import estimate
from cellfed_server.studies.folder import StudyFolder
from cellfed_server.studies.progress import SweepProgress
from cellfed_server.studies.runners import LocalRunner
from cellfed_server.studies.study_file import Point, Study
from cellfed_server.studies.sweep import Sweep
from channel_emulator.errors import InputError, RunError
from channel_emulator.scenario_file import changed
from channel_emulator.theory.radio import closed_forms

_LEAST_NONEMPTY = 0.05
_SEED_OFFSET = 1000
# Devices delivered in a round. One alone is the noisiest there is, and past four little changes but the cost.
_AIMS = {
    frozenset({"digital", "analog"}): [("digital", 0.8), ("digital", 4), ("analog", 2)],
    frozenset({"digital"}): [("digital", 0.8), ("digital", 2), ("digital", 4)],
    frozenset({"analog"}): [("analog", 0.8), ("analog", 2), ("analog", 4)],
}


def pilot_study(options: Options, paths: int) -> Study:
    """Every run has a seed of its own, and none has the scenario's."""
    scenario = options.own.scenario
    target_of(scenario)
    usable = [
        option
        for option in options.within_limits
        if not why_no_prediction(option.scenario)
        and learning_task(option.scenario) == learning_task(scenario)
        and option.delivery.law.p_nonempty >= _LEAST_NONEMPTY
    ]
    if not usable:
        raise InputError(
            f"No setting within the limits has the scenario's coding and delivers in {_LEAST_NONEMPTY:.0%} "
            "of rounds. Widen the limits, or run pilots in a denser cell and pass them with --calibrate."
        )
    points = []
    for number, aim in enumerate(_AIMS[frozenset(option.scenario.radio.scheme for option in usable)]):
        option = _nearest(usable, *aim)
        settings = tuned_settings(option.scenario.radio)
        run = {
            "seed": (scenario.seed + _SEED_OFFSET + number * _SEED_OFFSET) % 2**62,
            "learning.rounds": math.ceil(scenario.learning.rounds / option.delivery.law.p_nonempty),
            "learning.stop_at_target": True,
            "fleet.time_scale": 0.0,
        }
        label = f"pilot {number + 1}: {describe(option.scenario.radio)}"
        points.append(Point(label, {}, settings, changed(scenario, settings | run)))
    return Study("pilots", paths, points)


def _nearest(options: list[Option], scheme: str, mean_delivered: float) -> Option:
    """Analog pilots take the fewest sub-carriers, where interference is worst."""

    def distance(option: Option) -> tuple[int, float]:
        subcarriers = option.scenario.radio.subcarriers if scheme == "analog" else 0
        # A sampled mean would let chance choose between near ties.
        mean = closed_forms(option.scenario, option.upload_size)["mean_delivered"] or option.delivery.law.mean
        return subcarriers, abs(math.log(mean / mean_delivered))

    return min((option for option in options if option.scenario.radio.scheme == scheme), key=distance)


def run_pilots(study: Study, path: Path) -> None:
    """Pilots that `path` already holds are not run again."""
    folder = StudyFolder(path)
    if folder.exists() and folder.manifest().name != study.name:
        raise InputError(f"{path} holds another study. Choose another folder, or pass it with --calibrate.")
    sweep = Sweep({path: study}, keep_models=False)
    sweep.check_free()
    with closing(LocalRunner(usable_cores(), len(sweep.pending()))) as runner:
        expected = estimate(sweep.pending(), runner)
        if expected.problems:
            raise InputError(f"A pilot cannot start: {expected.problems[0]}")
        progress = SweepProgress(expected.seconds, expected.wall_seconds(runner.slots))
        with sweep.writing(), closing(runner), progress.bar:
            sweep.run(runner, expected.seconds, progress)
    for name, failure in folder.manifest().failures.items():
        raise RunError(f"The pilot {folder.run(name).path} failed: {failure}")
