"""Read finished runs, and find how many non-empty rounds each needed to reach a target."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cellfed_server.studies.folder import StudyFolder
from channel_emulator.arrays import Floats, Ints
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import ROUNDS, RunFolder
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import flatten

MAX_EXTRAPOLATION = 4.0
"""A run that stopped short of the target is carried on to at most this multiple of its length."""
_FITTED_FROM = 1 / 3
_FEWEST_FITTED = 3


@dataclass(frozen=True)
class Run:
    path: Path
    scenario: Scenario
    delivered: Ints
    """By round."""
    accuracy: Floats
    """By round. NaN where it was not evaluated."""

    @property
    def updates(self) -> Ints:
        """By round: how many so far were not empty."""
        return np.cumsum(self.delivered > 0)


@dataclass(frozen=True)
class Crossing:
    nonempty_rounds: float
    delivered: Ints
    """Of the rounds that the run took to get there."""
    extrapolation: float = 1.0
    """`nonempty_rounds` over those that were run."""


def run_folders(paths: Iterable[Path]) -> list[RunFolder]:
    """Each path is a run's folder or a study's. A run that is named twice counts once."""
    folders: dict[Path, RunFolder] = {}
    for path in paths:
        study = StudyFolder(path)
        for folder in map(study.run, study.manifest().run_names) if study.exists() else [RunFolder(path)]:
            if folder.summary().get("source") == "app":
                raise InputError(
                    f"{folder.path} is from your own Flower app, which does not record how it learns. "
                    "Use runs of `cellfed run` or `cellfed sweep`."
                )
            folders.setdefault(folder.path.resolve(), folder)
    return list(folders.values())


def read_run(folder: RunFolder) -> Run:
    if (summary := folder.summary())["status"] == "diverged":
        raise InputError(
            f"{folder.path} diverged, so it tells no time to a target. Lower learning.learning_rate, "
            "or leave its scheme out with --scheme."
        )
    delivered, accuracy = np.array(folder.columns(["delivered", "accuracy"], summary))
    if np.isnan(delivered).any():
        raise InputError(f"{folder.path / ROUNDS} is damaged: delivered is null. Restore it from a copy.")
    return Run(folder.path, folder.scenario(), delivered.astype(np.int64), accuracy)


def first_difference(theirs: dict[str, Any], ours: dict[str, Any]) -> str | None:
    """Between two sets of tables, as the end of a sentence about the first."""
    theirs, ours = flatten(theirs), flatten(ours)
    key = next((key for key in theirs | ours if theirs.get(key) != ours.get(key)), None)
    return key and f"has {key} = {theirs.get(key)!r}, and the scenario has {ours.get(key)!r}"


def crossings(runs: Sequence[Run], target: float) -> list[Crossing]:
    """At a run's first evaluation that reaches the target, or else where its error's power law would."""
    return [_reached(run, target) or _extrapolated(run, target, _decay_exponent(runs)) for run in runs]


def _reached(run: Run, target: float) -> Crossing | None:
    reaching = np.flatnonzero(run.accuracy >= target)
    if not reaching.size:
        return None
    if run.updates[reaching[0]] == 0:
        raise InputError(f"{run.path} had the accuracy {target:g} untrained. Raise learning.target_accuracy.")
    return Crossing(int(run.updates[reaching[0]]), run.delivered[: reaching[0] + 1])


def _tail(run: Run) -> tuple[Floats, Floats]:
    """ln(non-empty rounds) and ln(error) at the later evaluations. Early ones follow no power law."""
    updates = run.updates
    kept = (run.accuracy < 1) & (updates >= max(1, _FITTED_FROM * updates.max(initial=0)))
    return np.log(updates[kept]), np.log1p(-run.accuracy[kept])


def _decay_exponent(runs: Sequence[Run]) -> float:
    """γ in error ∝ rounds^−γ. One short curve is too rough for it, so all runs share one."""
    tails = [(rounds - rounds.mean(), error) for rounds, error in map(_tail, runs) if rounds.size]
    spread = sum(float(rounds @ rounds) for rounds, _ in tails)
    return -sum(float(rounds @ error) for rounds, error in tails) / spread if spread > 1e-9 else 0.0


def _extrapolated(run: Run, target: float, exponent: float) -> Crossing:
    log_rounds, log_error = _tail(run)
    if log_rounds.size >= _FEWEST_FITTED and exponent > 0 and target < 1:
        done = int(run.updates[-1])
        log_factor = log_rounds.mean() + (log_error.mean() - math.log1p(-target)) / exponent - math.log(done)
        if log_factor <= math.log(MAX_EXTRAPOLATION):
            factor = math.exp(max(log_factor, 0))
            return Crossing(done * factor, run.delivered, factor)
    best = np.nanmax(run.accuracy, initial=0)
    raise InputError(
        f"{run.path} reached the accuracy {best:g} in {run.delivered.size} rounds: too far from {target:g}, "
        "or too few evaluations, to extrapolate. Raise learning.rounds, or lower learning.target_accuracy."
    )
