"""Play a node's devices: give each its data, train it, and put its update in the form asked for."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from cellfed_client.allocator import reuse_freed_memory
from cellfed_client.data.catalog import load_dataset, on_this_node
from cellfed_client.data.dataset import Dataset
from cellfed_client.data.files import read_local
from cellfed_client.data.partition import Partition
from cellfed_client.job import Job
from cellfed_client.learning.trainer import Step, Trainer, Update
from cellfed_client.wire import Order, Packet, Report, Request, Result, read_model
from channel_emulator.arrays import NamedArrays
from channel_emulator.codec import Codec
from channel_emulator.errors import InputError
from channel_emulator.summation import FixedPointSum

_GPU_QUEUE_COEFFICIENTS = 2**26


class _Sent(NamedTuple):
    result: Result
    side: bytes
    payload: bytes


class Host:
    def __init__(
        self, job: Job, cores: int, own_files: dict[str, Path] | None = None, dataset: Dataset | None = None
    ) -> None:
        """With `own_files`, by device name, devices train on those. Otherwise they share the data set."""
        reuse_freed_memory()
        self._scenario = job.scenario
        if own_files:
            samples = {name: read_local(path, job.data) for name, path in own_files.items()}
        else:
            dataset = dataset or load_dataset(on_this_node(job.scenario.learning.dataset), job.sources)
            samples = {"": dataset.train}
            if dataset.fingerprint != job.data.fingerprint:
                raise InputError(f"This node's copy of {job.scenario.learning.dataset} is not the station's.")
        is_shared = job.scenario.learning.partition != "local"
        self._partition = Partition(job.scenario, samples[""].targets) if is_shared else None
        self.trainer = Trainer(job, next(iter(samples.values())), cores)
        self._tensors = {name: self.trainer.network.tensors(some) for name, some in samples.items()}
        self._codec = Codec(self.trainer.network.layout.trainable, job.scenario.radio)
        self._core_count = cores
        self._leftovers = ThreadPoolExecutor(cores, "device", torch.set_num_threads, (1,))

    def close(self) -> None:
        self._leftovers.shutdown(wait=False, cancel_futures=True)
        self.trainer.close()

    def step(self, request: Request, model: NamedArrays) -> Step:
        weights = self.trainer.network.weights(model)
        return Step(request.round, weights, request.learning_rate, request.proximal_mu)

    def update(self, step: Step, order: Order) -> Update:
        return self.trainer.update(step, order.device, *self._data(order))

    def answer(self, request: Request, model: list[bytes], orders: list[Order]) -> Packet:
        started, network, is_cpu = time.perf_counter(), self.trainer.network, self.trainer.is_cpu
        step = self.step(request, read_model(model, network.layout))
        size = network.layout.trainable.size if request.form == "sum" else 0
        total = FixedPointSum(size) if is_cpu else FixedPointSum(size, torch, network.device)
        total_lock = threading.Lock()

        def send(order: Order, update: Update) -> _Sent | None:
            if not update.is_usable:
                return None
            payload = b""
            if request.form == "sum":
                with total_lock:
                    total.add(
                        update.values.numpy() if is_cpu else update.values, update.examples * order.amplitude
                    )
            elif request.form == "encoded":
                payload = self._codec.encode(
                    update.values.cpu().numpy(), self._scenario.seed, step.round, order.device
                )
            else:
                payload = update.values.cpu().numpy().tobytes()
            figures = {"mean_square": float(update.mean_square), "loss": float(update.loss)}
            return _Sent(
                Result(device=order.device, examples=update.examples, **figures),
                update.side.tobytes(),
                payload,
            )

        sent = [one for one in self._play(step, orders, send) if one is not None]
        payloads = [one.payload for one in sent]
        if request.form == "sum" and sent:
            payloads = [torch.as_tensor(total.units).cpu().numpy().tobytes()]
        report = Report(results=[one.result for one in sent], compute_seconds=time.perf_counter() - started)
        return Packet(report.model_dump_json(), [one.side for one in sent] + payloads)

    def _play(
        self, step: Step, orders: list[Order], send: Callable[[Order, Update], _Sent | None]
    ) -> Iterator[_Sent | None]:
        if self.trainer.is_cpu:

            def play(order: Order) -> _Sent | None:
                return send(order, self.update(step, order))

            # A device is quickest on one core. Those left over share the cores, chunk by chunk.
            whole = len(orders) - len(orders) % self._core_count
            yield from chain(
                self.trainer.map(play, orders[:whole]), self._leftovers.map(play, orders[whole:])
            )
            return
        # Queue many devices' work on the GPU before waiting for any of it.
        count = max(1, _GPU_QUEUE_COEFFICIENTS // self.trainer.network.layout.trainable.size)
        for start in range(0, len(orders), count):
            queued = orders[start : start + count]
            yield from map(send, queued, [self.update(step, order) for order in queued])

    def _data(self, order: Order) -> tuple[Tensor, Tensor]:
        if self._partition is None:
            return self._tensors.get(order.name or "") or next(iter(self._tensors.values()))
        inputs, targets = self._tensors[""]
        rows = torch.from_numpy(self._partition.rows(order.device, order.area_share))
        if inputs.is_cuda:  # from pinned memory, the copy does not wait for queued work
            rows = rows.pin_memory()
        rows = rows.to(inputs.device, non_blocking=inputs.is_cuda)
        return inputs.index_select(0, rows), targets.index_select(0, rows)
