"""Keep the assigned run training: start its ServerApp, and start it again whenever it ends too soon."""

import logging
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

from cellfed_server.flower_internals.control import Control
from cellfed_server.run_text import closing_summary, progress_line
from cellfed_server.station.assignments import active_run
from cellfed_server.station.home import Assignment
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.folder import FINAL_STATUSES, HEARTBEAT, RunFolder
from channel_emulator.runs.writer import RunWriter

logger = logging.getLogger("cellfed.station")

MIN_RETRY_SECONDS = 1.0
MAX_RETRY_SECONDS = 60.0
PROGRESS_SECONDS = 5.0
_RELEASE_SECONDS = 30.0


@dataclass
class _Attempt:
    """One life of a ServerApp."""

    run_id: int
    first_round: int
    started_at: float = field(default_factory=time.time)


class RunKeeper:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._folder: RunFolder | None = None
        self._attempt: _Attempt | None = None
        self._retry_seconds, self._retry_at = MIN_RETRY_SECONDS, 0.0
        self._progress, self._progress_at = "", 0.0

    def follow(self, assignment: Assignment) -> None:
        """Call this every second or so."""
        folder = active_run(assignment)
        if folder != self._folder:
            self._leave()
            self._folder, self._retry_seconds, self._retry_at = folder, MIN_RETRY_SECONDS, 0.0
        if folder is None:
            return
        if self._attempt is not None:
            self._watch(folder, self._attempt)
        elif time.monotonic() >= self._retry_at:
            rounds = folder.summary()["rounds"]
            logger.info("Training %s from round %d.", folder.path, rounds + 1)
            self._attempt = _Attempt(self._control.start_run({"folder": str(folder.path)}), rounds)

    def _watch(self, folder: RunFolder, attempt: _Attempt) -> None:
        reason, summary = self._control.why_ended(attempt.run_id), folder.summary()
        if summary["status"] in FINAL_STATUSES:
            return
        # The SuperLink takes a minute to miss a killed ServerApp, and the run folder tells sooner.
        if reason is None and summary["status"] == "interrupted" and _has_lived_since(folder, attempt):
            reason = "its ServerApp has gone silent."
        if reason is None:
            self._show_progress(folder)
            return
        self._control.stop_run(attempt.run_id)
        if summary["rounds"] > attempt.first_round:
            self._retry_seconds = MIN_RETRY_SECONDS
        logger.error("The run broke off: %s Resuming in %.0f s.", reason, self._retry_seconds)
        self._attempt, self._retry_at = None, time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)

    def _show_progress(self, folder: RunFolder) -> None:
        if time.monotonic() - self._progress_at > PROGRESS_SECONDS:
            if (line := progress_line(folder)) != self._progress:
                logger.info(line)
            self._progress, self._progress_at = line, time.monotonic()

    def _leave(self) -> None:
        folder, attempt, self._folder, self._attempt = self._folder, self._attempt, None, None
        if folder is None:
            return
        if attempt and (not folder.path.exists() or folder.summary()["status"] not in FINAL_STATUSES):
            self._control.stop_run(attempt.run_id)
        if folder.path.exists():
            mark_stopped(folder, _RELEASE_SECONDS)
            logger.info(closing_summary(folder, resume_with="cellfed submit"))


def mark_stopped(folder: RunFolder, wait_seconds: float) -> None:
    """Flower ends a ServerApp too abruptly for it to say this itself."""
    deadline = time.monotonic() + wait_seconds
    while folder.summary()["status"] not in FINAL_STATUSES and time.monotonic() < deadline:
        # The ServerApp has the folder's lock for as long as it lives.
        with suppress(InputError), closing(RunWriter(folder)) as writer, suppress(RunError):
            if writer.summary["status"] not in FINAL_STATUSES:
                writer.set_status("stopped")
            return
        time.sleep(0.2)


def _has_lived_since(folder: RunFolder, attempt: _Attempt) -> bool:
    """A ServerApp that is still loading torch has not shown a sign of life yet."""
    with suppress(OSError):
        return (folder.path / HEARTBEAT).stat().st_mtime > attempt.started_at
    return False
