"""Find the runs and studies under DIR. Every path that the dashboard reads is made here."""

import os
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from cellfed_server.dashboard.records import Station, Summary
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import CELLS, FLEET, MODEL, ROUNDS, SCENARIO, SUMMARY, RunFolder

STATION = "station.json"
RESULTS = "results.csv"
RUN_FILES = (SUMMARY, SCENARIO, ROUNDS, CELLS, FLEET, MODEL)
MAX_DEPTH = 4
_MIN_REST_SECONDS = 0.2
_SCAN_TIME_SHARE = 0.1


class NotFoundError(InputError):
    """DIR holds nothing of that name."""


@dataclass(frozen=True)
class Entry:
    id: str
    """The path from DIR, which is "." if DIR is the run."""
    started_at: str
    summary: Summary | None
    problem: str | None = None


@dataclass
class Listing:
    runs: list[Entry] = field(default_factory=list)
    """The newest first."""
    studies: list[str] = field(default_factory=list)

    @property
    def latest(self) -> Entry | None:
        return next((entry for entry in self.runs if entry.summary), None)


def read_summary(folder: RunFolder) -> Summary:
    return Summary.parse(folder.summary(), folder.path / SUMMARY)


def explain(error: InputError | OSError) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"Cannot read {error.filename}: {error.strerror}. Check the file and its permissions."


class Catalog:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        """As the user gave it, so that the commands that the page suggests work where they stand."""
        self._real = directory.resolve()
        self._lock, self._listing, self._scan_at = threading.Lock(), Listing(), 0.0

    def name(self, run_id: str) -> str:
        return self._real.name if run_id == "." else run_id

    def path(self, relative: str) -> Path:
        """Refuses what leads outside DIR, by ".." or by a link."""
        path = self.directory / relative
        try:
            if not Path(relative).is_absolute() and path.resolve().is_relative_to(self._real):
                return path
        except (ValueError, OSError, RuntimeError):  # a null byte, or a loop of links
            pass
        raise NotFoundError(f"{relative} leads outside {self.directory}. Copy it into that folder.")

    def folder(self, run_id: str) -> RunFolder:
        path = self.path(run_id)
        try:
            with os.scandir(path) as found:
                files = {entry.name: entry for entry in found}
        except PermissionError:
            raise
        except OSError:
            files = {}
        if not _is_run(files):
            raise NotFoundError(f"{self.directory} holds no run named {run_id}. Choose one from the list.")
        return self._checked(run_id, files)

    def station(self) -> Station | None:
        return Station.read(self.path(STATION))

    def listing(self) -> Listing:
        """A large folder is scanned less often, so that watching it leaves the cores to training."""
        with self._lock:
            if (started := time.monotonic()) >= self._scan_at:
                listing = Listing()
                self._scan(".", 0, listing)
                listing.runs.sort(key=lambda entry: (entry.started_at, entry.id), reverse=True)
                rest_seconds = max((time.monotonic() - started) / _SCAN_TIME_SHARE, _MIN_REST_SECONDS)
                self._listing, self._scan_at = listing, started + rest_seconds
            return self._listing

    def _scan(self, relative: str, depth: int, listing: Listing) -> None:
        try:
            with os.scandir(self.directory / relative) as found:
                files = {entry.name: entry for entry in found}
        except FileNotFoundError:
            return
        except OSError as error:
            listing.runs.append(Entry(relative, "", None, explain(error)))
            return
        if _is_run(files):
            listing.runs.append(self._entry(relative, files))
            return
        if RESULTS in files:
            listing.studies.append(relative)
        for name, entry in sorted(files.items()) if depth < MAX_DEPTH else ():
            if entry.is_dir(follow_symlinks=False) and not name.startswith("."):
                self._scan(name if relative == "." else f"{relative}/{name}", depth + 1, listing)

    def _entry(self, run_id: str, files: dict[str, os.DirEntry[str]]) -> Entry:
        printable = run_id.encode(errors="replace").decode()
        if printable != run_id:
            return Entry(printable, "", None, "Its name is not UTF-8. Rename the folder.")
        try:
            summary = read_summary(self._checked(run_id, files))
        except (InputError, OSError) as error:
            return Entry(run_id, "", None, explain(error))
        return Entry(run_id, summary.created_at, summary)

    def _checked(self, run_id: str, files: dict[str, os.DirEntry[str]]) -> RunFolder:
        for name in RUN_FILES:
            if name in files and files[name].is_symlink():
                self.path(f"{run_id}/{name}")
        return RunFolder(self.directory / run_id)


def _is_run(files: dict[str, os.DirEntry[str]]) -> bool:
    """A scenario alone is not a run: people keep those anywhere."""
    return SUMMARY in files or ROUNDS in files
