"""Find what the folders given to `cellfed report` hold."""

import os
from collections.abc import Sequence
from pathlib import Path

from cellfed_server.studies.folder import MANIFEST, StudyFolder
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import SUMMARY, RunFolder


def find_sources(directories: Sequence[Path]) -> dict[str, RunFolder | StudyFolder]:
    """By the shortest name that tells them apart. A folder of runs and studies stands for all of them."""
    paths = list(dict.fromkeys(found.resolve() for one in directories for found in _holdings(one)))
    parent = Path(os.path.commonpath([path.parent for path in paths]))
    has_twins = len({path.name for path in paths}) < len(paths)
    return {
        _printable(path.relative_to(parent).as_posix() if has_twins else path.name): (
            StudyFolder(path) if (path / MANIFEST).is_file() else RunFolder(path)
        )
        for path in paths
    }


def _holdings(directory: Path) -> list[Path]:
    if not directory.is_dir():
        raise InputError(f"{directory} is not a folder. Name the folder of a run or of a study.")
    if _is_source(directory):
        return [directory]
    if inside := sorted(filter(_is_source, directory.glob("[!.]*"))):
        return inside
    raise InputError(
        f"{directory} holds no run and no study: it has no {SUMMARY} or {MANIFEST}. "
        "Name a folder that `cellfed run` or `cellfed sweep` wrote."
    )


def _is_source(path: Path) -> bool:
    return (path / SUMMARY).is_file() or (path / MANIFEST).is_file()


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
