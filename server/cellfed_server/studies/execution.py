"""Carry out one order, in a worker process."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cellfed_server.studies.estimate import ROUND_COST_IN_UPDATES
from cellfed_server.studies.inputs import Inputs
from cellfed_server.studies.orders import Answer, Order, Speed
from cellfed_server.training.in_process import InProcess
from cellfed_server.training.loop import train_in_process
from cellfed_server.training.preparation import Prepared
from cellfed_server.training.roster import own_files
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.folder import FINAL_STATUSES, MODEL, RunFolder
from channel_emulator.runs.writer import create_run
from channel_emulator.scenario import Scenario
from channel_emulator.user_code import forget_loaded

_TIMING_SECONDS = 0.3
_TIMED_SAMPLES = 500


def carry_out(order: Order) -> Answer:
    inputs, prepared, started = Inputs(), None, time.perf_counter()
    try:
        with _leaving_no_user_code(inputs):
            _check_unchanged(order, inputs)
            prepared = Prepared(order.scenario, order.cores, own_files(order.scenario))
            with closing(prepared):
                _check_unchanged(order, Inputs())
                if order.folder is None:
                    return Answer(speed=_time(prepared, time.perf_counter() - started))
                train_in_process(_open(order.folder, order.scenario), prepared)
            if not order.keep_model:
                (order.folder / MODEL).unlink(missing_ok=True)
            return Answer()
    except (InputError, RunError) as error:
        return Answer(error=str(error), cannot_start=prepared is None)
    except (Exception, SystemExit) as error:
        return Answer(error=f"{type(error).__name__}: {error}")


def _check_unchanged(order: Order, inputs: Inputs) -> None:
    for key, digest in inputs.digests(order.scenario).items():
        if digest != order.digests[key]:
            raise InputError(f"The file of {key} has changed since the sweep began. Repeat the command.")


@contextmanager
def _leaving_no_user_code(inputs: Inputs) -> Iterator[None]:
    """A result must not depend on what this process ran before."""
    search_path = list(sys.path)
    try:
        yield
    finally:
        forget_loaded()
        sys.path[:] = search_path
        if files := {str(file) for one in inputs.by_path.values() for file in one.files}:
            for name, module in list(sys.modules.items()):
                if getattr(module, "__dict__", {}).get("__file__") in files:
                    del sys.modules[name]


def _open(path: Path, scenario: Scenario) -> RunFolder:
    """Go on with what an earlier sweep left, or else start afresh."""
    folder = RunFolder(path)
    with suppress(InputError):
        if folder.summary()["status"] not in FINAL_STATUSES and folder.scenario() == scenario:
            return folder
    shutil.rmtree(path, ignore_errors=True)
    return create_run(path, scenario)


def _time(prepared: Prepared, start_seconds: float) -> Speed:
    trainer, workers, roster = prepared.host.trainer, InProcess(prepared), list[str]()
    model, (inputs, targets) = trainer.network.initial, prepared.test
    prepared.strategy.train_round(1, model, workers, roster)  # the first is slower than the rest
    updates, number, started = 0.0, 1, time.perf_counter()
    while number < 2 or (
        number < prepared.scenario.learning.rounds and time.perf_counter() - started < _TIMING_SECONDS
    ):
        number += 1
        outcome = prepared.strategy.train_round(number, model, workers, roster).outcome
        trained = outcome.status.size if prepared.scenario.fleet.train_all else len(outcome.senders)
        updates += trained + ROUND_COST_IN_UPDATES
    trained_at, timed = time.perf_counter(), min(len(targets), _TIMED_SAMPLES)
    trainer.evaluate(trainer.network.weights(model), inputs[:timed], targets[:timed])
    return Speed(
        start_seconds=start_seconds,
        update_seconds=(trained_at - started) / updates,
        evaluation_seconds=(time.perf_counter() - trained_at) * len(targets) / timed,
    )
