"""Write a study folder. One sweep holds it at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cellfed_server.studies.folder import MANIFEST, RESULTS, RUNS, Manifest, StudyFolder, result_rows
from cellfed_server.studies.tables import to_csv
from channel_emulator.errors import InputError
from channel_emulator.runs.files import replace_file, writing
from channel_emulator.runs.folder import FINAL_STATUSES, LIVE_STATUSES, LOCK, MODEL, SUMMARY, RunFolder

SUPERSEDED = ".superseded"


def check_usable(folder: StudyFolder) -> None:
    path = folder.path
    if folder.exists():
        folder.manifest()
    elif path.is_file() or (path / SUMMARY).exists():
        raise InputError(f"{path} is a file or a single run. Choose another folder for the study.")
    elif (path / RESULTS).exists() and not (path / LOCK).exists() and not (path / RUNS).is_dir():
        raise InputError(f"{path} holds a {RESULTS} that no sweep wrote. Choose another folder.")


@contextmanager
def locked(folder: StudyFolder) -> Iterator[None]:
    try:
        (folder.path / RUNS).mkdir(parents=True, exist_ok=True)
        held = FileLock(folder.path / LOCK).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another sweep is writing {folder.path}. Let it finish, or stop it.") from error
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder.path}: {error.strerror}. Choose another folder."
        ) from error
    with held:
        yield


def find_done(folder: StudyFolder, name: str, needs_model: bool) -> Path | None:
    """Where the study holds this run complete, if it does."""
    for path in (folder.run(name).path, folder.path / SUPERSEDED / name):
        try:
            is_final = RunFolder(path).summary()["status"] in FINAL_STATUSES
        except InputError:
            continue
        if is_final and (not needs_model or (path / MODEL).exists()):
            return path
    return None


class StudyWriter:
    """Use it under `locked`. Runs that the study no longer asks for are put aside, never deleted."""

    def __init__(self, folder: StudyFolder, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        aside, wanted = folder.path / SUPERSEDED, manifest.run_names
        with writing(aside):
            for name in set(folder.manifest().run_names if folder.exists() else ()) - set(wanted):
                if folder.run(name).path.exists():
                    aside.mkdir(exist_ok=True)
                    shutil.rmtree(aside / name, ignore_errors=True)
                    folder.run(name).path.rename(aside / name)
            for name in wanted:
                if (aside / name).exists() and not folder.run(name).path.exists():
                    (aside / name).rename(folder.run(name).path)
        self.summaries: dict[str, dict[str, Any]] = {name: folder.summary(name) for name in wanted}

    def note(self, name: str, source: Path, failure: str | None = None) -> None:
        """A run has ended in `source`, which may belong to another study."""
        own = self.folder.run(name).path
        if failure is not None:
            self.manifest.failures[name] = failure
        elif source != own and self.summaries[name]["status"] != "damaged":
            partial = own.with_name(f".{name}")
            with writing(own):
                shutil.copytree(source, partial, dirs_exist_ok=True)
                shutil.rmtree(own, ignore_errors=True)
                partial.rename(own)
        self.summaries[name] = self.folder.summary(name, failure)

    def save(self, *, is_last: bool = False) -> None:
        for name, summary in self.summaries.items() if is_last else ():
            if summary["status"] not in FINAL_STATUSES:
                now = self.folder.summary(name, self.manifest.failures.get(name))
                self.summaries[name] = now | ({"status": "stopped"} if now["status"] in LIVE_STATUSES else {})
        replace_file(self.folder.path / MANIFEST, self.manifest.model_dump_json(indent=1).encode() + b"\n")
        replace_file(self.folder.path / RESULTS, to_csv(result_rows(self.manifest, self.summaries)).encode())
