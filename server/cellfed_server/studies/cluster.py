"""Carry out orders on a Dask cluster. The user's files go out, and the run comes back, as bytes."""

import io
import shutil
import zipfile
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import distributed

from cellfed_server.studies.inputs import Inputs
from cellfed_server.studies.orders import Answer, Order
from cellfed_server.studies.processes import WorkerProcesses
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.files import replace_file, writing
from channel_emulator.runs.folder import CELLS, MODEL, ROUNDS, SCENARIO, SUMMARY
from channel_emulator.scenario_file import changed, to_toml
from channel_emulator.user_code import named_paths

MAX_SHIPPED_BYTES = 500_000_000
CONNECT_SECONDS = 10
_RETURNED = (ROUNDS, CELLS, MODEL, SUMMARY)  # the summary last: it marks the run as done

_processes = WorkerProcesses()


class ClusterRunner:
    def __init__(self, address: str, inputs: Inputs) -> None:
        archive = _pack(file for one in inputs.by_path.values() for file in one.files)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {address}: {error}. Start `dask scheduler`, and give its address."
            ) from error
        self._address, self._submitted = address, 0
        # A task, and not scattered data, so that it can be made again after a worker is lost.
        self._archive = self._client.submit(bytes, archive)
        self.slots = sum(self._client.nthreads().values())

    def submit(self, order: Order, orders_after: int = 0) -> Future[Answer]:
        answer: Future[Answer] = Future()

        def receive(done: Any) -> None:
            try:
                text, files = done.result()
                if order.folder is not None and SUMMARY in files:
                    _store(order.folder, order, files)
                answer.set_result(Answer.model_validate_json(text))
            except RunError as error:
                answer.set_exception(error)
            except BaseException as error:
                if self._client.status == "running" and not done.cancelled():
                    answer.set_result(Answer(error=f"On the cluster: {type(error).__name__}: {error}"))
                else:
                    answer.set_exception(RunError(f"Lost the scheduler {self._address}. Repeat the command."))
            done.release()

        self._submitted += 1
        arguments = order.model_dump_json(), self._archive, version("cellfed")
        task = self._client.submit(carry_out_remotely, *arguments, pure=False, priority=-self._submitted)
        task.add_done_callback(receive)
        return answer

    def close(self) -> None:
        self._client.close()


def carry_out_remotely(text: str, archive: bytes, station_version: str) -> tuple[str, dict[str, bytes]]:
    """On a Dask worker."""
    if version("cellfed") != station_version:
        raise RunError(f"a worker has cellfed {version('cellfed')}. Install {station_version} there.")
    order = Order.model_validate_json(text)
    with TemporaryDirectory(dir=distributed.get_worker().local_directory) as scratch:
        root, folder = Path(scratch).resolve() / "inputs", Path(scratch) / "run"
        named = named_paths(order.scenario)
        if named:
            zipfile.ZipFile(io.BytesIO(archive)).extractall(root)
        moved = {key: f"{root / _member(path)}{function}" for key, (path, function) in named.items()}
        here = {"scenario": changed(order.scenario, moved), "folder": order.folder and folder}
        answer = _processes.ask(order.model_copy(update=here))
        names = [name for name in _RETURNED if (folder / name).exists() and not answer.error]
        answer.error = answer.error and answer.error.replace(str(root), "")
        return answer.model_dump_json(), {name: (folder / name).read_bytes() for name in names}


def _member(path: Path) -> str:
    return path.relative_to(path.anchor).as_posix()


def _pack(files: Iterable[Path]) -> bytes:
    distinct, content = sorted(set(files)), io.BytesIO()
    if (size := sum(file.stat().st_size for file in distinct)) > MAX_SHIPPED_BYTES:
        raise InputError(
            f"The study's own files take {size:,} bytes, and a cluster gets at most {MAX_SHIPPED_BYTES:,}. "
            "Put the data on the workers, and load it with learning.dataset = FILE.py:FUNCTION."
        )
    with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
        for file in distinct:
            archive.write(file, _member(file))
    return content.getvalue()


def _store(folder: Path, order: Order, files: dict[str, bytes]) -> None:
    with writing(folder):
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
    replace_file(folder / SCENARIO, to_toml(order.scenario).encode())
    for name in _RETURNED:
        if name in files:
            replace_file(folder / name, files[name])
