"""Find the runs and studies under DIR. Every path that the dashboard reads is made here."""

import os
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from cellfed_server.dashboard.records import Station, Summary
from cellfed_server.run_names import STATION_FILE
from cellfed_server.studies.folder import MANIFEST, RESULTS, RUNS, StudyFolder
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import CELLS, FLEET, MODEL, ROUNDS, SCENARIO, SUMMARY, RunFolder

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


@dataclass(frozen=True)
class StudyEntry:
    id: str
    settings: int | None = None
    runs: int | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Member:
    """A run's place in a study."""

    study: str
    label: str


@dataclass
class Listing:
    runs: list[Entry] = field(default_factory=list)
    """The newest first."""
    studies: list[StudyEntry] = field(default_factory=list)
    members: dict[str, Member] = field(default_factory=dict)
    """By run id."""

    @property
    def latest(self) -> Entry | None:
        return next((entry for entry in self.runs if entry.summary), None)


def child(parent_id: str, name: str) -> str:
    return name if parent_id == "." else f"{parent_id}/{name}"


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

    def name(self, folder_id: str) -> str:
        """A study's runs go by their setting, since their folders' names are digests."""
        if member := self._listing.members.get(folder_id):
            return f"{self.name(member.study)}: {member.label}"
        return self._real.name if folder_id == "." else folder_id

    def study_of(self, run_id: str) -> str | None:
        member = self._listing.members.get(run_id)
        return member.study if member else None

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
        files = _files_in(self.path(run_id))
        if not _is_run(files):
            raise NotFoundError(f"{self.directory} holds no run named {run_id}. Choose one from the list.")
        return self._checked(run_id, files)

    def study(self, study_id: str) -> StudyFolder:
        """With every file that its reader will open checked to be inside DIR."""
        folder = StudyFolder(self.path(study_id))
        if MANIFEST not in _files_in(folder.path):
            raise NotFoundError(
                f"{self.directory} holds no study named {study_id}. Choose one from the list."
            )
        for name in (MANIFEST, RESULTS):
            self.path(child(study_id, name))
        for name in folder.manifest().run_names:
            run_id = child(study_id, f"{RUNS}/{name}")
            self._checked(run_id, _files_in(self.path(run_id)))
        return folder

    def station(self) -> Station | None:
        return Station.read(self.path(STATION_FILE))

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
        if (printable := relative.encode(errors="replace").decode()) != relative:
            listing.runs.append(Entry(printable, "", None, "Its name is not UTF-8. Rename the folder."))
            return
        try:
            files = _files_in(self.directory / relative)
        except PermissionError as error:
            listing.runs.append(Entry(relative, "", None, explain(error)))
            return
        if _is_run(files):
            listing.runs.append(self._entry(relative, files))
            return
        if MANIFEST in files:
            listing.studies.append(self._study_entry(relative, listing.members))
        for name, entry in sorted(files.items()) if depth < MAX_DEPTH else ():
            if entry.is_dir(follow_symlinks=False) and not name.startswith("."):
                self._scan(child(relative, name), depth + 1, listing)

    def _entry(self, run_id: str, files: dict[str, os.DirEntry[str]]) -> Entry:
        try:
            summary = read_summary(self._checked(run_id, files))
        except (InputError, OSError) as error:
            return Entry(run_id, "", None, explain(error))
        return Entry(run_id, summary.created_at, summary)

    def _study_entry(self, study_id: str, members: dict[str, Member]) -> StudyEntry:
        try:
            manifest = StudyFolder(self.path(child(study_id, MANIFEST)).parent).manifest()
        except InputError as error:
            return StudyEntry(study_id, problem=str(error))
        for point in manifest.points:
            for path, name in enumerate(point.runs):
                members[child(study_id, f"{RUNS}/{name}")] = Member(study_id, f"{point.label}, path {path}")
        return StudyEntry(study_id, len(manifest.points), len(manifest.run_names))

    def _checked(self, run_id: str, files: dict[str, os.DirEntry[str]]) -> RunFolder:
        for name in RUN_FILES:
            if name in files and files[name].is_symlink():
                self.path(f"{run_id}/{name}")
        return RunFolder(self.directory / run_id)


def _files_in(path: Path) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(path) as found:
            return {entry.name: entry for entry in found}
    except PermissionError:
        raise
    except OSError:
        return {}


def _is_run(files: dict[str, os.DirEntry[str]]) -> bool:
    """A scenario alone is not a run: people keep those anywhere."""
    return SUMMARY in files or ROUNDS in files
