"""Read a run folder. Nothing here writes, locks, or needs NumPy."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from channel_emulator.errors import InputError
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import load_scenario

FORMAT = 1
SCENARIO = "scenario.toml"
SUMMARY = "summary.json"
ROUNDS = "rounds.jsonl"
CELLS = "cells.jsonl"
FLEET = "fleet.json"
MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
LOCK = ".lock"
HEARTBEAT = ".heartbeat"

LIVE_STATUSES = ("starting", "waiting", "running")
FINAL_STATUSES = ("finished", "diverged", "empty_cell")
"""A run with another status (stopped, failed, interrupted) can be resumed."""
STALE_SECONDS = 15.0


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def check_unused(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Choose a folder for the run.")
        for name in (SUMMARY, SCENARIO, ROUNDS, CELLS, FLEET, MODEL, CHECKPOINT):
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} already holds a run's {name}. Choose another folder, "
                    f"or continue that run with: cellfed resume {self.path}"
                )

    def scenario(self) -> Scenario:
        return load_scenario(self.path / SCENARIO)

    def summary(self) -> dict[str, Any]:
        """summary.json. A live run whose writer has gone quiet has the status `interrupted`."""
        path = self.path / SUMMARY
        try:
            summary = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"{self.path} is not a run folder: {SUMMARY}: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}. Restore it from a copy.") from error
        if not isinstance(summary, dict) or not isinstance(summary.get("format"), int):
            raise InputError(f"{path} is damaged: it names no format. Restore it from a copy.")
        if summary["format"] > FORMAT:
            raise InputError(
                f"{self.path} has format {summary['format']}, and this cellfed reads up to {FORMAT}. "
                "Upgrade cellfed."
            )
        if not isinstance(summary.get("status"), str) or not isinstance(summary.get("rounds"), int):
            raise InputError(f"{path} is damaged: it has no status or round count. Restore it from a copy.")
        if summary["status"] in LIVE_STATUSES and self._quiet_seconds() > STALE_SECONDS:
            summary["status"] = "interrupted"
        return summary

    def rounds(self) -> list[dict[str, Any]]:
        return [line for line, _ in self.follow(ROUNDS)]

    def columns(self, fields: Sequence[str], summary: Mapping[str, Any]) -> list[list[float]]:
        """A list for each of these fields of rounds.jsonl, with NaN for null."""
        lines, path = self.rounds(), self.path / ROUNDS
        self.check_reaches(summary, len(lines))
        try:
            return [
                [math.nan if line[name] is None else float(line[name]) for line in lines] for name in fields
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error!r}. Restore it from a copy.") from error

    def check_reaches(self, summary: Mapping[str, Any], last_round: int) -> None:
        """A summary that was read before the log never runs ahead of it."""
        if last_round < summary["rounds"] and summary["status"] not in LIVE_STATUSES:
            raise InputError(
                f"{self.path / ROUNDS} is damaged: it ends before round {summary['rounds']}. "
                "Restore it from a copy."
            )

    def follow(self, name: str, offset: int = 0) -> Iterator[tuple[dict[str, Any], int]]:
        """The whole lines of a log from a byte offset on, each with the offset that follows it."""
        path = self.path / name
        if not path.exists():
            return
        with path.open("rb") as log:
            log.seek(offset)
            for line in log:
                if not line.endswith(b"\n"):  # still being written
                    return
                try:
                    record = json.loads(line)
                except ValueError as error:
                    raise InputError(
                        f"{path} is damaged at byte {offset}. Restore it from a copy."
                    ) from error
                offset += len(line)
                yield record, offset

    def _quiet_seconds(self) -> float:
        written = []
        for name in (HEARTBEAT, SUMMARY):
            with suppress(FileNotFoundError):
                written.append((self.path / name).stat().st_mtime)
        return time.time() - max(written, default=0)
