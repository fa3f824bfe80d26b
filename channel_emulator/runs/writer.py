"""Write a run folder. One writer holds it at a time, and a crash at any moment leaves it resumable."""

import hashlib
import os
import platform
import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import InputError
from channel_emulator.runs import folder as names
from channel_emulator.runs.checkpoint import Checkpoint, to_safetensors
from channel_emulator.runs.files import replace_file, to_json, writing
from channel_emulator.runs.folder import RunFolder
from channel_emulator.runs.ledger import Ledger, cell_line
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import to_toml
from channel_emulator.uplink import RoundOutcome

HEARTBEAT_SECONDS = 2.0


def create_run(path: Path, scenario: Scenario, *, source: str = "cellfed") -> RunFolder:
    """Make the folder of a run that has yet to start. `source` is `app` for a user's own Flower app."""
    folder = RunFolder(path.absolute())
    folder.check_unused()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}. Choose another.") from error
    summary = {
        "format": names.FORMAT,
        "status": "starting",
        "message": None,
        **Ledger().summary(),
        "model_sha256": None,
        "source": source,
        "created_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "versions": _versions(),
    }
    with _lock(folder):
        folder.check_unused()  # another process may have been quicker
        replace_file(path / names.SCENARIO, to_toml(scenario).encode())
        replace_file(path / names.SUMMARY, to_json(summary, indent=2))
    return folder


def check_resumable(folder: RunFolder) -> None:
    """Refuse a folder that is in use, damaged, or a user's own app's."""
    with closing(RunWriter(folder)) as writer:
        if writer.summary.get("source") == "app":
            raise InputError(f"{folder.path} was written by your own Flower app. Only that app can run it.")


def _lock(folder: RunFolder) -> Any:
    try:
        return FileLock(folder.path / names.LOCK, thread_local=False).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another process is writing {folder.path}. Let it finish, or stop it.") from error
    except OSError as error:
        raise InputError(f"Cannot write in {folder.path}: {error.strerror}.") from error


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("cellfed", "flwr", "numpy", "torch"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


class RunWriter:
    """Locks a folder and reads its checkpoint. Nothing is changed before `begin`."""

    def __init__(self, folder: RunFolder) -> None:
        folder.summary()
        self.folder, self.scenario = folder, folder.scenario()
        self._summary_lock, self._closing = threading.Lock(), threading.Event()
        with ExitStack() as stack:
            stack.enter_context(_lock(folder))
            self.summary = folder.summary()
            path = folder.path / names.CHECKPOINT
            self.checkpoint = Checkpoint.read(path) if path.exists() else None
            state = self.checkpoint.state if self.checkpoint else {}
            self.ledger = Ledger(**state.get("ledger", {}))
            self._log_bytes: dict[str, int] = state.get("log_bytes", {names.ROUNDS: 0, names.CELLS: 0})
            self._check_logs()
            self._stack = stack.pop_all()

    def begin(self) -> None:
        """Cut the logs back to the checkpoint, and start showing signs of life."""
        self._logs = {}
        for name, size in self._log_bytes.items():
            with writing(self.folder.path / name):
                self._logs[name] = self._stack.enter_context(
                    (self.folder.path / name).open("ab", buffering=0)
                )
                self._logs[name].truncate(size)
        heartbeat = threading.Thread(target=self._beat, daemon=True)
        heartbeat.start()
        self._stack.callback(heartbeat.join)
        self.summary |= self.ledger.summary()
        self.set_status("running")

    def close(self) -> None:
        self._closing.set()
        self._stack.close()

    def append(
        self,
        outcome: RoundOutcome,
        wall_seconds: float,
        measures: Mapping[str, Any],
        device_names: Mapping[int, str],
    ) -> None:
        line = self.ledger.enter(self.scenario, outcome, wall_seconds, measures, device_names)
        line["cell_offset"] = self._log_bytes[names.CELLS]
        self._append(names.CELLS, cell_line(self.scenario, outcome, device_names))
        self._append(names.ROUNDS, line)

    def save(self, model: NamedArrays, checkpoint: Checkpoint | None = None) -> None:
        """Save the model as of the last round appended, with what else a resume needs."""
        for name, log in self._logs.items():
            with writing(self.folder.path / name):
                os.fsync(log.fileno())
        if checkpoint is not None:
            state = checkpoint.state | {"ledger": asdict(self.ledger), "log_bytes": self._log_bytes}
            replace_file(self.folder.path / names.CHECKPOINT, Checkpoint(checkpoint.arrays, state).to_bytes())
        content = to_safetensors(model)
        replace_file(self.folder.path / names.MODEL, content)
        self._update(self.ledger.summary() | {"model_sha256": hashlib.sha256(content).hexdigest()})

    def set_status(self, status: str, message: str | None = None) -> None:
        if (status, message) != (self.summary["status"], self.summary["message"]):
            self._update({"status": status, "message": message})
        if status in names.FINAL_STATUSES:
            (self.folder.path / names.CHECKPOINT).unlink(missing_ok=True)

    def write_fleet(self, nodes: list[dict[str, Any]]) -> None:
        fleet = {"updated_at": datetime.now(UTC).timestamp(), "nodes": nodes}
        replace_file(self.folder.path / names.FLEET, to_json(fleet), durable=False)

    def _update(self, fields: dict[str, Any]) -> None:
        with self._summary_lock:
            self.summary = self.summary | fields
            replace_file(self.folder.path / names.SUMMARY, to_json(self.summary, indent=2))

    def _append(self, name: str, record: dict[str, Any]) -> None:
        line = memoryview(to_json(record))
        self._log_bytes[name] += len(line)
        with writing(self.folder.path / name):
            while line:  # a nearly full disk takes part of a line before it refuses
                line = line[self._logs[name].write(line) :]

    def _check_logs(self) -> None:
        for name, size in self._log_bytes.items():
            path = self.folder.path / name
            if size and (not path.exists() or path.stat().st_size < size):
                raise InputError(
                    f"{path} is damaged: it ends before round {self.ledger.rounds}, the checkpoint's. "
                    f"Restore it, or delete {names.CHECKPOINT} to repeat the run from round 1."
                )
        for _, offset in self.folder.follow(names.ROUNDS) if self.checkpoint else ():
            if offset >= self._log_bytes[names.ROUNDS]:
                break

    def _beat(self) -> None:
        path = self.folder.path / names.HEARTBEAT
        while not self._closing.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):  # the next real write reports a full disk
                path.touch()
        with suppress(OSError):
            path.unlink()
