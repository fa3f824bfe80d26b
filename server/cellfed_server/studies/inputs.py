"""The user's own files that a run reads, and the name that a run gets from them and its settings."""

import ast
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from channel_emulator.errors import InputError
from channel_emulator.scenario import WALL_TIME_KEYS, Scenario
from channel_emulator.scenario_file import flatten
from channel_emulator.user_code import named_paths

_NAME_DIGITS = 12


@dataclass(frozen=True)
class Input:
    """A data file or folder, or a code file with the modules beside it that it imports."""

    files: tuple[Path, ...]
    digest: str

    @classmethod
    def read(cls, key: str, path: Path) -> Self:
        try:
            files = tuple(sorted(_files(path)))
            digest = hashlib.sha256()
            for file in files:
                with file.open("rb") as content:
                    name = "" if file == path else file.relative_to(path if path.is_dir() else path.parent)
                    digest.update(f"{name}\0{hashlib.file_digest(content, 'sha256').hexdigest()}".encode())
        except OSError as error:
            raise InputError(
                f"{key}: cannot read {error.filename}: {error.strerror}. "
                "A relative path starts at the study file."
            ) from error
        return cls(files, digest.hexdigest())


def _files(path: Path) -> set[Path]:
    if path.is_dir():
        return {
            file for entry in path.glob("[!.]*") for file in (_files(entry) if entry.is_dir() else [entry])
        }
    found, unread = {path}, [path] if path.suffix == ".py" else []
    while unread:
        new = set(_imported(unread.pop(), path.parent)) - found
        found |= new
        unread += new
    return found


def _imported(file: Path, folder: Path) -> Iterator[Path]:
    with suppress(SyntaxError, ValueError):  # the run that loads the file reports it
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                is_from = isinstance(node, ast.ImportFrom)
                for name in [getattr(node, "module", None)] if is_from else [one.name for one in node.names]:
                    if top := (name or "").partition(".")[0]:
                        yield from folder.glob(f"{top}.py")
                        yield from folder.glob(f"{top}/**/*.py")


class Inputs:
    """Each file is read once a sweep."""

    def __init__(self) -> None:
        self.by_path: dict[Path, Input] = {}

    def digests(self, scenario: Scenario) -> dict[str, str]:
        named = named_paths(scenario)
        for key, (path, _) in named.items():
            if path not in self.by_path:
                self.by_path[path] = Input.read(key, path)
        return {key: self.by_path[path].digest + function for key, (path, function) in named.items()}

    def settings_digest(self, scenario: Scenario) -> str:
        """Of everything but the seed that decides a result. A file counts by its content, wherever it is."""
        settings = flatten(scenario.model_dump(exclude={"seed"}, exclude_none=True)) | self.digests(scenario)
        deciding = {key: value for key, value in settings.items() if key not in WALL_TIME_KEYS}
        return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:_NAME_DIGITS]
