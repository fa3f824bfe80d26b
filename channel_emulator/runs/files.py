"""Write a file so that a crash or a full disk leaves the old one whole."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from channel_emulator.errors import RunError

_RENAME_PAUSES_SECONDS = (0.01, 0.05, 0.25, 1.0, 4.0)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror}. What was saved before is whole. Fix that, then resume."
        ) from error


def replace_file(path: Path, content: bytes, *, durable: bool = True) -> None:
    """`durable` also survives a power cut, at the price of waiting for the disk."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            with partial.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def _rename(source: Path, target: Path) -> None:
    """Windows refuses while a reader, such as the dashboard, has the target open."""
    for pause_seconds in _RENAME_PAUSES_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause_seconds)
    source.replace(target)


def to_json(value: Any, indent: int | None = None) -> bytes:
    """Strict JSON and a newline. NaN raises, so it cannot reach a file."""
    separators = (",", ": " if indent else ":")
    return json.dumps(value, allow_nan=False, indent=indent, separators=separators).encode() + b"\n"
