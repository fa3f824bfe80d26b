"""The run folder of a user's own Flower app."""

import atexit
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import DivergedError
from channel_emulator.runs.files import replace_file
from channel_emulator.runs.folder import SCENARIO, RunFolder
from channel_emulator.runs.ledger import finite
from channel_emulator.runs.writer import RunWriter, create_run
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import changed, to_toml
from channel_emulator.uplink import RoundOutcome

SAVE_SECONDS = 2.0


class AppLog:
    """A round's line is written when the next round begins, once all its evaluations are in."""

    def __init__(self, path: Path, scenario: Scenario) -> None:
        RunFolder(path).check_unused()
        self._path, self._scenario = path, scenario
        self._writer: RunWriter | None = None
        self._pending: tuple[RoundOutcome, Mapping[int, str]] | None = None
        self._measures: dict[str, float] = {}

    @contextmanager
    def recording(self, rounds: int) -> Iterator[None]:
        self._scenario = changed(self._scenario, {"learning.rounds": max(rounds, 1)})
        try:
            yield
        except BaseException as error:
            status = "failed" if isinstance(error, Exception) else "stopped"
            self.close("diverged" if isinstance(error, DivergedError) else status, str(error) or None)
            raise
        self.close()

    def begin_round(self, model: NamedArrays) -> None:
        if self._writer is None:
            self._writer = RunWriter(create_run(self._path, self._scenario, source="app"))
            self._writer.begin()
            self._started = self._saved = time.monotonic()
            atexit.register(self.close)
        self._flush(self._writer)
        self._model = model
        if time.monotonic() - self._saved > SAVE_SECONDS:
            self._writer.save(model)
            self._saved = time.monotonic()

    def end_round(self, outcome: RoundOutcome, model: NamedArrays | None, names: Mapping[int, str]) -> None:
        self._pending, self._measures = (outcome, names), {}
        self._model = model or self._model

    def note_evaluation(self, metrics: Mapping[str, Any]) -> None:
        """Apps name their metrics freely, so the shortest name that holds "acc" or "loss" is taken."""
        for measure, mark in (("accuracy", "acc"), ("loss", "loss")):
            found = [name for name in metrics if mark in name.lower() and finite(metrics[name]) is not None]
            if found:
                self._measures[measure] = float(metrics[min(found, key=len)])

    def close(self, status: str = "finished", message: str | None = None) -> None:
        writer, self._writer = self._writer, None
        if writer is None:
            return
        atexit.unregister(self.close)
        try:
            self._flush(writer)
            writer.save(self._model)
            ran = changed(self._scenario, {"learning.rounds": max(writer.ledger.rounds, 1)})
            replace_file(writer.folder.path / SCENARIO, to_toml(ran).encode())
            writer.set_status(status, message)
        finally:
            writer.close()

    def _flush(self, writer: RunWriter) -> None:
        if self._pending is not None:
            outcome, names = self._pending
            writer.append(outcome, time.monotonic() - self._started, self._measures, names)
            self._pending = None
