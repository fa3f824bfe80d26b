"""Give the station a run, and take it away."""

import hashlib
import json
from pathlib import Path

from cellfed_server.run_names import fresh_run_path
from cellfed_server.station.home import Assignment, Home
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FINAL_STATUSES, SUMMARY, RunFolder
from channel_emulator.runs.writer import check_resumable, create_run
from channel_emulator.scenario import Scenario
from channel_emulator.user_code import sources


def active_run(assignment: Assignment) -> RunFolder | None:
    """The run that should be training now."""
    if assignment.run is None or assignment.is_stopped or not (assignment.run / SUMMARY).exists():
        return None
    folder = RunFolder(assignment.run)
    return None if folder.summary()["status"] in FINAL_STATUSES else folder


def check_trainable(scenario: Scenario) -> None:
    """Raise InputError for whatever would stop round 1. This loads torch."""
    from cellfed_server.training.preparation import Prepared

    Prepared(scenario).close()


def open_with(home: Home, runs: Path, scenario: Scenario) -> None:
    """Assign the scenario that the station is started with, unless an earlier start has."""
    digest = hashlib.sha256(json.dumps([scenario.model_dump(), sources(scenario)]).encode()).hexdigest()
    with home.editing():
        last = home.assignment()
        if last.opening_scenario != digest or last.run is None or not (last.run / SUMMARY).exists():
            _check_in_child(scenario)
            home.write(
                Assignment(run=create_run(fresh_run_path(runs), scenario).path, opening_scenario=digest)
            )


def submit(home: Home, run: Scenario | RunFolder) -> Path:
    runs = home.running_site().runs
    with home.editing():
        last = home.assignment()
        if busy := active_run(last):
            raise InputError(f"The station is busy with {busy.path}. Let it finish, or run: cellfed stop")
        if isinstance(run, RunFolder):
            if run.summary()["status"] in FINAL_STATUSES:
                raise InputError(f"The run in {run.path} has ended. Submit its scenario.toml to repeat it.")
            check_resumable(run)
            path = run.path
        else:
            check_trainable(run)
            path = create_run(fresh_run_path(runs), run).path
        home.write(last.model_copy(update={"run": path, "is_stopped": False}))
    return path


def stop(home: Home) -> RunFolder:
    home.running_site()
    with home.editing():
        last = home.assignment()
        if (folder := active_run(last)) is None:
            raise InputError("The station has no run to stop. Give it one with: cellfed submit SCENARIO.toml")
        home.write(last.model_copy(update={"is_stopped": True}))
    return folder


def _check_in_child(scenario: Scenario) -> None:
    """The station itself lives for months, and would keep torch's 300 MB for all of them."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        child.submit(check_trainable, scenario).result()
