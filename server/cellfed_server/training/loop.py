"""The round loop. It starts a run, or goes on from its checkpoint: the two are the same thing."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from cellfed_client.wire import Order, Request
from cellfed_server.training.in_process import InProcess
from cellfed_server.training.preparation import Prepared
from cellfed_server.training.recorder import FinishedRound, Recorder
from cellfed_server.training.strategies import momentum_of, restore_momentum
from cellfed_server.training.workers import Workers
from channel_emulator.errors import DivergedError, RunError
from channel_emulator.runs.checkpoint import Checkpoint
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder
from channel_emulator.runs.writer import RunWriter
from channel_emulator.scenario import Scenario
from channel_emulator.transmission import Status
from channel_emulator.uplink import RoundOutcome
from channel_emulator.user_code import is_reference


def train_in_process(folder: RunFolder, prepared: Prepared) -> dict[str, Any]:
    """Train the run in `folder` to its end, and return its summary."""
    return train(folder, prepared, lambda _: InProcess(prepared))


def train(
    folder: RunFolder, prepared: Prepared, make_workers: Callable[[RunWriter], Workers]
) -> dict[str, Any]:
    """Whatever ends the run, its folder says so and can be resumed."""
    with closing(RunWriter(folder)) as writer:
        if writer.summary["status"] in FINAL_STATUSES:
            return writer.summary
        if writer.checkpoint:
            prepared.check_unchanged(writer.checkpoint.state["identity"])
        try:
            writer.begin()
            with closing(make_workers(writer)) as workers:
                message = _Loop(prepared, writer, workers).run()
            writer.set_status("empty_cell" if message else "finished", message)
        except DivergedError as error:
            advice = "Lower learning.learning_rate, or the interference."
            writer.set_status(
                "diverged", f"The model diverged after round {writer.ledger.rounds}: {error}. {advice}"
            )
        except BaseException as error:
            with suppress(RunError):  # on a full disk not even this can be written
                is_fault = isinstance(error, Exception)
                writer.set_status("failed" if is_fault else "stopped", str(error) if is_fault else None)
            raise
        return writer.summary


class _Loop:
    def __init__(self, prepared: Prepared, writer: RunWriter, workers: Workers) -> None:
        self._prepared, self._writer, self._workers = prepared, writer, workers
        self._strategy, self._identity = prepared.strategy, prepared.identity()
        self._model, self._roster = prepared.host.trainer.network.initial, list[str]()
        self._why_hopeless: str | None = None
        if saved := writer.checkpoint:
            self._model, self._roster = saved.arrays["model"], saved.state["roster"]
            self._why_hopeless = saved.state["why_hopeless"]
            self._strategy.uplink.restore(saved.state["channel"], saved.arrays["residuals"])
            restore_momentum(self._strategy.inner, saved.arrays)

    def run(self) -> str | None:
        """Train to the end. Return the reason if the cell can never deliver anything."""
        scenario, ledger = self._prepared.scenario, self._writer.ledger
        first_round, started = ledger.rounds + 1, time.monotonic() - ledger.wall_seconds
        with closing(Recorder(self._prepared, self._writer, self._checkpoint())) as recorder:
            for number in range(first_round, scenario.learning.rounds + 1):
                if recorder.has_ended.is_set() or self._why_hopeless:
                    break
                round_started = time.monotonic()
                try:
                    outcome = self._train_round(number)
                except DivergedError:
                    recorder.drain()
                    if not recorder.stops_at_target():
                        raise
                    break  # it happened in a round past the target, which does not count
                self._why_hopeless = _why_nothing_can_arrive(scenario, outcome)
                paced_end = round_started + scenario.fleet.time_scale * outcome.transmission.air_seconds
                recorder.has_ended.wait(max(paced_end - time.monotonic(), 0))
                is_last = number == scenario.learning.rounds or bool(self._why_hopeless)
                recorder.add(FinishedRound(outcome, self._checkpoint(), time.monotonic() - started, is_last))
        return self._why_hopeless

    def _train_round(self, number: int) -> RoundOutcome:
        trained = self._strategy.train_round(number, self._model, self._workers, self._roster)
        if trained.unanswered:
            self._check_not_diverged(trained.request, trained.unanswered[0])
        self._model = trained.model
        return trained.outcome

    def _check_not_diverged(self, request: Request, order: Order) -> None:
        """A node gave no usable update. Repeat that device's work, to tell a bad model from a bad node."""
        host = self._prepared.host
        if not host.update(host.step(request, self._model), order).is_usable:
            raise DivergedError("its updates are no longer finite, or absurdly large")

    def _checkpoint(self) -> Checkpoint:
        channel, residuals = self._strategy.uplink.state()
        return Checkpoint(
            {"model": self._model, "residuals": residuals, **momentum_of(self._strategy.inner)},
            {
                "identity": self._identity,
                "channel": channel,
                "roster": list(self._roster),
                "why_hopeless": self._why_hopeless,
            },
        )


def _why_nothing_can_arrive(scenario: Scenario, outcome: RoundOutcome) -> str | None:
    cell, radio, count = scenario.cell, scenario.radio, outcome.status.size
    is_frozen = cell.mobility == "low" or (cell.mobility == "moving" and cell.speed_mps == 0)
    remedy = 'Try another seed, another cell.density, or cell.mobility = "high".'
    if count == 0 and (is_frozen or cell.mobility == "static" or cell.density == 0):
        return f"The cell holds no device, and none will come. {remedy}"
    repeats = is_frozen and radio.scheduler == "hopping" and not is_reference(radio.power_control)
    if repeats and not outcome.senders and not outcome.count(Status.FAILED):
        return (
            f"None of the cell's {count} devices gets through, and under low mobility every round "
            f"is the same. {remedy}"
        )
    return None
