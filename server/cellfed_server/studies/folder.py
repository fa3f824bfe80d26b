"""Read a study folder. Nothing here writes, locks, or needs NumPy."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FINAL_STATUSES, SUMMARY, RunFolder

FORMAT = 1
MANIFEST = "study.json"
RESULTS = "results.csv"
RUNS = "runs"

RunName = Annotated[str, Field(pattern=r"^[\w-]+$")]


def label_of(variant: str, values: Mapping[str, Any]) -> str:
    """As in `analog, density=5`. A key is cut to its last part where that is unambiguous."""
    leaves = [key.rpartition(".")[2] for key in values]
    named = [
        f"{leaf if leaves.count(leaf) == 1 else key}={_spelled(value)}"
        for leaf, (key, value) in zip(leaves, values.items(), strict=True)
    ]
    return ", ".join(filter(None, [variant, *named])) or "all paths"


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


class PointRecord(BaseModel):
    """One combination of settings."""

    variant: str
    """Empty in a study without variants."""
    values: dict[str, Any]
    """Of the keys swept for this variant."""
    settings: dict[str, Any]
    """Of every key that the study sweeps or a variant sets."""
    seed: int
    runs: list[RunName] = Field(min_length=1)
    """The folders under runs/, by path."""

    @property
    def label(self) -> str:
        return label_of(self.variant, self.values)


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    points: list[PointRecord] = Field(min_length=1)
    failures: dict[RunName, str] = {}
    """Why a run failed in the latest sweep. It may have died without a word in its own folder."""

    @property
    def run_names(self) -> list[str]:
        return list(dict.fromkeys(name for point in self.points for name in point.runs))


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def manifest(self) -> Manifest:
        path = self.path / MANIFEST
        try:
            content = json.loads(path.read_bytes())
            if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
                raise InputError(
                    f"{self.path} has format {content['format']}, and this cellfed reads {FORMAT}. "
                    "Upgrade cellfed."
                )
            return Manifest.model_validate(content)
        except OSError as error:
            raise InputError(f"{self.path} is not a study folder: {MANIFEST}: {error.strerror}.") from error
        except (ValidationError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path} is damaged. Delete it and repeat the sweep, which keeps the finished runs."
            ) from error

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.path / RUNS / name)

    def summary(self, name: str, failure: str | None = None) -> dict[str, Any]:
        """A run's summary. One that has not begun is `pending`, and one that cannot be read `damaged`."""
        folder = self.run(name)
        try:
            summary = folder.summary() if (folder.path / SUMMARY).exists() else {"status": "pending"}
        except InputError as error:
            summary = {"status": "damaged", "message": f"{error} To run it anew, delete its folder."}
        if failure is not None and summary["status"] not in FINAL_STATUSES:
            summary |= {"status": "failed", "message": failure}
        return summary


def result_rows(manifest: Manifest, summaries: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The rows of results.csv, from each run's summary by name."""
    return [
        ({"variant": point.variant} if point.variant else {})
        | point.settings
        | {"path": path, "seed": point.seed + path, "run": f"{RUNS}/{name}", "status": None}
        | dict(summaries[name])
        for point in manifest.points
        for path, name in enumerate(point.runs)
    ]
