"""Play a node's devices: give each its data, train it, and put its update in the form asked for."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cellfed_client.data.catalog import load_dataset
from cellfed_client.data.dataset import Dataset, fingerprint
from cellfed_client.data.files import read_local
from cellfed_client.data.partition import Partition
from cellfed_client.job import Job
from cellfed_client.learning.trainer import Step, Trainer, Update
from cellfed_client.wire import Order, Packet, Report, Request, Result, is_usable, read_model
from channel_emulator.codec import Codec
from channel_emulator.errors import InputError
from channel_emulator.summation import FixedPointSum, mean_square


class Host:
    def __init__(
        self, job: Job, cores: int, own_files: dict[str, Path] | None = None, dataset: Dataset | None = None
    ) -> None:
        """With `own_files`, by device name, devices train on those. Otherwise they share the data set."""
        self._scenario = job.scenario
        if own_files:
            samples = {name: read_local(path, job.data) for name, path in own_files.items()}
        else:
            samples = {"": (dataset or load_dataset(job.scenario.learning.dataset, job.sources)).train}
            if fingerprint(samples[""]) != job.data.fingerprint:
                raise InputError(f"This node's copy of {job.scenario.learning.dataset} is not the station's.")
        is_shared = job.scenario.learning.partition != "local"
        self._partition = Partition(job.scenario, samples[""].targets) if is_shared else None
        self.trainer = Trainer(job, next(iter(samples.values())), cores)
        self._tensors = {name: self.trainer.network.tensors(some) for name, some in samples.items()}
        self._codec = Codec(self.trainer.network.layout.trainable, job.scenario.radio)
        # One more than the cores, so that a core has work while a finished update is encoded.
        self._devices = ThreadPoolExecutor(cores + 1, "device", torch.set_num_threads, (1,))

    def close(self) -> None:
        self._devices.shutdown(wait=False, cancel_futures=True)
        self.trainer.close()

    def update(self, step: Step, order: Order) -> Update:
        return self.trainer.update(step, order.device, *self._data(order))

    def answer(self, request: Request, model: list[bytes], orders: list[Order]) -> Packet:
        started, network = time.perf_counter(), self.trainer.network
        weights = network.weights(read_model(model, network.layout))
        step = Step(request.round, weights, request.learning_rate, request.proximal_mu)
        is_cpu, size = network.device.type == "cpu", network.layout.trainable.size
        total = FixedPointSum(size) if is_cpu else FixedPointSum(size, torch, network.device)
        total_lock = threading.Lock()

        def play(order: Order) -> tuple[Result, bytes, bytes] | None:
            update = self.update(step, order)
            values: Any = update.values.numpy() if is_cpu else update.values
            square = mean_square(values)
            if not is_usable_update(update, square):
                return None
            payload = b""
            if request.form == "sum":
                with total_lock:
                    total.add(values, update.examples * order.amplitude)
            elif request.form == "encoded":
                payload = self._codec.encode(
                    update.values.cpu().numpy(), self._scenario.seed, step.round, order.device
                )
            else:
                payload = update.values.cpu().numpy().tobytes()
            result = Result(
                device=order.device, examples=update.examples, mean_square=square, loss=update.loss
            )
            return result, update.side.tobytes(), payload

        played = [one for one in self._devices.map(play, orders) if one is not None]
        payloads = [payload for _, _, payload in played]
        if request.form == "sum" and played:
            payloads = [torch.as_tensor(total.units).cpu().numpy().tobytes()]
        report = Report(results=[one[0] for one in played], compute_seconds=time.perf_counter() - started)
        return Packet(report.model_dump_json(), [side for _, side, _ in played] + payloads)

    def _data(self, order: Order) -> tuple[Tensor, Tensor]:
        if self._partition is None:
            return self._tensors.get(order.name or "") or next(iter(self._tensors.values()))
        inputs, targets = self._tensors[""]
        rows = torch.from_numpy(self._partition.rows(order.device, order.area_share)).to(inputs.device)
        return inputs.index_select(0, rows), targets.index_select(0, rows)


def is_usable_update(update: Update, square: float) -> bool:
    is_finite = math.isfinite(update.loss) and bool(np.isfinite(update.side).all())
    return is_finite and is_usable(square, len(update.values))
