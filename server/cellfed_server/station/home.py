"""The station's private folder. The commands and the running station meet only here."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from channel_emulator.errors import InputError
from channel_emulator.runs.files import replace_file, writing

_LOCK_WAIT_SECONDS = 1.0  # a command that looks whether the station runs holds the lock for an instant

_Record = TypeVar("_Record", bound=BaseModel)


class Site(BaseModel):
    """Where the station was when it last started."""

    address: str
    """HOST:PORT, as nodes reach it."""
    runs: Path


class Assignment(BaseModel):
    """The run that the station looks after."""

    run: Path | None = None
    is_stopped: bool = False
    opening_scenario: str | None = None
    """A digest of the scenario that the station was last started with, so that it is run only once."""


@dataclass(frozen=True)
class Home:
    path: Path

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.node_keys.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make {self.path}: {error.strerror}. Choose another --home.") from error

    @property
    def node_keys(self) -> Path:
        """Holds NAME.pub for each enrolled node."""
        return self.path / "nodes"

    def site(self) -> Site | None:
        return self._read(Site)

    def assignment(self) -> Assignment:
        return self._read(Assignment) or Assignment()

    def write(self, record: Site | Assignment) -> None:
        replace_file(self._path_of(type(record)), record.model_dump_json(indent=2).encode())

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Be this folder's one running station."""
        try:
            held = self._lock("station").acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout as error:
            raise InputError(f"A station runs in {self.path} already. Stop it, or give --home.") from error
        with held:
            yield

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """For the running station. It is always this folder, so that killed stations leave no pile."""
        path = self.path / "scratch"
        shutil.rmtree(path, ignore_errors=True)
        with writing(path):
            path.mkdir(mode=0o700)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def running_site(self) -> Site:
        if site := self.site():
            try:
                self._lock("station").acquire(timeout=0).lock.release()
            except Timeout:
                return site
        raise InputError(f"No station runs in {self.path}. Start one with `cellfed station`, or give --home.")

    def editing(self) -> FileLock:
        """Hold this from reading a file here to writing it."""
        return self._lock("edit")

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.path / f"{name}.lock", thread_local=False)

    def _path_of(self, kind: type[BaseModel]) -> Path:
        return self.path / f"{kind.__name__.lower()}.json"

    def _read(self, kind: type[_Record]) -> _Record | None:
        path = self._path_of(kind)
        try:
            return kind.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check --home.") from error
        except ValueError as error:
            raise InputError(f"{path} is damaged. Delete it, and start the station again.") from error


def write_secret(path: Path, content: bytes) -> None:
    """The file is never readable by others, and never half written."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        with suppress(FileNotFoundError):
            partial.unlink()
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
