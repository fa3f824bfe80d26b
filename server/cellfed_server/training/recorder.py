"""Evaluate, log and checkpoint finished rounds on a thread, while the next ones train."""

import math
import queue
import threading
import time
from dataclasses import dataclass
from typing import Any

from cellfed_client.learning.trainer import Step
from cellfed_server.training.preparation import Prepared
from channel_emulator.errors import DivergedError
from channel_emulator.runs.checkpoint import Checkpoint
from channel_emulator.runs.writer import RunWriter
from channel_emulator.uplink import RoundOutcome

CHECKPOINT_SECONDS = 2.0
CHECKPOINT_TIME_SHARE = 0.02
_ROUNDS_AHEAD = 3


@dataclass(frozen=True)
class FinishedRound:
    outcome: RoundOutcome
    checkpoint: Checkpoint
    """The state after the round."""
    wall_seconds: float
    is_last: bool


class Recorder:
    """Rounds that trained past the target are dropped here, so the result does not depend on timing."""

    def __init__(self, prepared: Prepared, writer: RunWriter, start: Checkpoint) -> None:
        self._prepared, self._writer, self._latest = prepared, writer, start
        self._queue: queue.Queue[FinishedRound | None] = queue.Queue(_ROUNDS_AHEAD)
        self._error: Exception | None = None
        self._next_save = time.monotonic()
        self.has_ended = threading.Event()
        """Set once the target is reached or recording has failed."""
        if self.stops_at_target():
            self.has_ended.set()
        self._thread = threading.Thread(target=self._record_all, name="recorder", daemon=True)
        self._thread.start()

    def stops_at_target(self) -> bool:
        is_reached = self._writer.ledger.rounds_to_target is not None
        return is_reached and self._prepared.scenario.learning.stop_at_target

    def add(self, finished: FinishedRound) -> None:
        self._queue.put(finished)

    def drain(self) -> None:
        self._queue.join()

    def close(self) -> None:
        """Record what is queued, and save. Raises what went wrong on the thread."""
        self._queue.put(None)
        self._thread.join()
        if self._error is None or isinstance(self._error, DivergedError):
            self._save()
        if self._error is not None:
            raise self._error

    def _record_all(self) -> None:
        while finished := self._queue.get():
            try:
                if not self.has_ended.is_set():
                    self._record(finished)
            except Exception as error:
                self._error = error
                self.has_ended.set()
            self._queue.task_done()

    def _record(self, finished: FinishedRound) -> None:
        names = dict(enumerate(finished.checkpoint.state["roster"]))
        self._writer.append(finished.outcome, finished.wall_seconds, self._measure(finished), names)
        self._latest = finished.checkpoint
        if self.stops_at_target():
            self.has_ended.set()
        elif (started := time.monotonic()) >= self._next_save:
            self._save()
            self._next_save = started + max(
                CHECKPOINT_SECONDS, (time.monotonic() - started) / CHECKPOINT_TIME_SHARE
            )

    def _save(self) -> None:
        self._writer.save(self._latest.arrays["model"], self._latest)

    def _measure(self, finished: FinishedRound) -> dict[str, Any]:
        learning, trainer = self._prepared.scenario.learning, self._prepared.host.trainer
        number, senders = finished.outcome.transmission.placement.round, finished.outcome.senders
        losses = [sender.metrics["loss"] / len(senders) for sender in senders]
        measures: dict[str, Any] = {"train_loss": math.fsum(losses) if losses else None}
        if learning.record_gradient_norm:
            before = Step(number, trainer.network.weights(self._latest.arrays["model"]), 0.0)
            gradient = trainer.gradient(before, 0, *self._prepared.train_sample)
            measures["gradient_norm_squared"] = len(gradient.values) * float(gradient.mean_square)
        if finished.is_last or number % learning.eval_every == 0:
            weights = trainer.network.weights(finished.checkpoint.arrays["model"])
            measures |= trainer.evaluate(weights, *self._prepared.test)
        for name in ("loss", "gradient_norm_squared"):
            if not math.isfinite(measures.get(name, 0)):
                raise DivergedError(f"the {name.replace('_', ' ')} is no longer finite")
        return measures
