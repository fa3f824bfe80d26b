"""Compute devices' updates and evaluate models, on one single-threaded worker a core."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, SupportsFloat, TypeVar

import numpy as np
import torch
from torch import Tensor

from cellfed_client.data.dataset import Samples
from cellfed_client.job import Job
from cellfed_client.learning.network import Network, Replica, Weights
from cellfed_client.learning.objective import metric_function
from channel_emulator.arrays import Floats
from channel_emulator.randomness import generator
from channel_emulator.summation import is_usable, mean_square

# Fixed, because the result depends on it: never on the number of cores.
CHUNK_SAMPLES = 100
GPU_EVALUATION_SAMPLES = 2500
_Result = TypeVar("_Result")
_this_thread = threading.local()


def _become_core() -> None:
    torch.set_num_threads(1)
    _this_thread.is_core = True


@dataclass(frozen=True)
class Step:
    """What all devices share in one round."""

    round: int
    weights: Weights
    learning_rate: float
    proximal_mu: float = 0.0


@dataclass(frozen=True)
class Update:
    values: Tensor
    """The gradient or the change of the weights, flat."""
    side: Floats
    examples: int
    loss: Tensor
    mean_square: SupportsFloat
    """Like the loss, it stays on a GPU until it is read, so that nothing waits before it must."""

    @property
    def is_usable(self) -> bool:
        is_finite = math.isfinite(float(self.loss)) and bool(np.isfinite(self.side).all())
        return is_finite and is_usable(float(self.mean_square), len(self.values))


class Trainer:
    def __init__(self, job: Job, some_samples: Samples, cores: int) -> None:
        self._seed, self._learning, self._class_count = (
            job.scenario.seed,
            job.scenario.learning,
            len(job.data.class_names),
        )
        self.network = Network(job, some_samples)
        self._metric = metric_function(job)
        self.is_cpu = self.network.device.type == "cpu"
        self._cores = ThreadPoolExecutor(cores, "core", _become_core)

    def close(self) -> None:
        self._cores.shutdown(cancel_futures=True)

    def map(self, work: Callable[..., _Result], *arguments: Iterable[Any]) -> Iterator[_Result]:
        """Share calls out among the cores. Work that is on a core already stays there."""
        # A GPU has a queue of its own, and threads that feed it only get in each other's way.
        stays = not self.is_cpu or hasattr(_this_thread, "is_core")
        return map(work, *arguments) if stays else self._cores.map(work, *arguments)

    def update(self, step: Step, device: int, inputs: Tensor, targets: Tensor) -> Update:
        """One device's work in one round."""
        if not self._learning.sends_gradient:
            return next(self.map(self._train_locally, [step], [device], [inputs], [targets]))
        return self.gradient(step, device, *next(self._batches(step, device, inputs, targets)))

    def gradient(self, step: Step, device: int, inputs: Tensor, targets: Tensor) -> Update:
        """The gradient of the mean loss. Chunks run on any core, and are added in order."""
        count = len(targets)
        size = CHUNK_SAMPLES if self.network.splits_into_chunks and self.is_cpu else count

        def of_chunk(start: int) -> tuple[tuple[Tensor, ...], Tensor, Floats]:
            replica, rows = self.network.replica(step.weights, training=True), slice(start, start + size)
            share = len(targets[rows]) / count
            gradients, loss = self._backward(
                replica, inputs[rows], targets[rows], share, step.round, device, start
            )
            return gradients, loss, self._side(replica)

        values, parts = self._flat()
        chunks = self.map(of_chunk, range(0, count, size))
        gradients, loss, side = next(chunks)
        torch._foreach_copy_(parts, gradients)
        for gradients, chunk_loss, _ in chunks:
            torch._foreach_add_(parts, gradients)
            loss = loss + chunk_loss
        return self._finished(values, side, count, loss)

    def evaluate(self, weights: Weights, inputs: Tensor, targets: Tensor) -> dict[str, Any]:
        """Loss, accuracy, accuracy by class and the user's metric. A diverged model's loss is NaN."""
        size = CHUNK_SAMPLES if self.is_cpu else GPU_EVALUATION_SAMPLES

        @torch.no_grad()
        def of_chunk(start: int) -> Tensor:
            module = self.network.replica(weights, training=False).module
            return self.network.forward(module, inputs[start : start + size], start)

        outputs = torch.cat(list(self.map(of_chunk, range(0, len(targets), size))))
        measures: dict[str, Any] = {"loss": float(self.network.loss(outputs, targets))}
        if self._class_count:
            scores = outputs.reshape(len(targets), -1)
            guesses = scores.argmax(dim=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).long()
            right = torch.bincount(targets[guesses == targets], minlength=self._class_count).tolist()
            seen = torch.bincount(targets, minlength=self._class_count).tolist()
            measures["accuracy"] = sum(right) / len(targets)
            measures["class_accuracy"] = [
                round(hits / of, 4) if of else None for hits, of in zip(right, seen, strict=True)
            ]
        if self._metric is not None:
            value = float(self._metric(outputs, targets))
            measures["metric"] = value if math.isfinite(value) else None
        return measures

    def _train_locally(self, step: Step, device: int, inputs: Tensor, targets: Tensor) -> Update:
        """Plain SGD, with FedProx's pull towards the global model."""
        learning, count = self._learning, len(targets)
        steps_per_epoch = len(self._batch_starts(count))
        step_count = (
            learning.local_epochs * steps_per_epoch if learning.local_epochs else learning.local_steps
        )
        replica = self.network.replica(step.weights, training=True, will_change=True)
        origin = [step.weights[key] for key in self.network.layout.trainable.shapes]
        total_loss = torch.zeros((), device=self.network.device)
        for number, batch in enumerate(islice(self._batches(step, device, inputs, targets), step_count)):
            gradients, loss = self._backward(replica, *batch, 1.0, step.round, device, number)
            total_loss += loss
            with torch.no_grad():
                if step.proximal_mu:
                    torch._foreach_lerp_(replica.parameters, origin, step.learning_rate * step.proximal_mu)
                torch._foreach_add_(replica.parameters, gradients, alpha=-step.learning_rate)
        values, parts = self._flat()
        with torch.no_grad():
            torch._foreach_copy_(parts, replica.parameters)
            torch._foreach_sub_(parts, origin)
        return self._finished(values, self._side(replica), count, total_loss / step_count)

    def _batch_starts(self, count: int) -> range:
        """A last batch of one sample is left out, since BatchNorm cannot take it."""
        size = min(self._learning.batch_size or count, count)
        return range(0, count - (count % size == 1 and bool(self.network.statistics)), size)

    def _batches(
        self, step: Step, device: int, inputs: Tensor, targets: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        starts = self._batch_starts(len(targets))
        while starts.step == len(targets):
            yield inputs, targets
        rng = generator(self._seed, "batches", step.round, device)
        while True:
            order = torch.from_numpy(rng.permutation(len(targets)))
            for start in starts:
                rows = order[start : start + starts.step]
                yield inputs[rows], targets[rows]

    def _backward(
        self, replica: Replica, inputs: Tensor, targets: Tensor, share: float, *keys: int
    ) -> tuple[tuple[Tensor, ...], Tensor]:
        loss = share * self.network.loss(self.network.forward(replica.module, inputs, *keys), targets)
        gradients = torch.autograd.grad(loss, replica.parameters, materialize_grads=True)
        return tuple(map(Tensor.detach, gradients)), loss.detach()  # torch 2.9 tracks unused ones' zeros

    def _finished(self, values: Tensor, side: Floats, examples: int, loss: Tensor) -> Update:
        square = mean_square(values.numpy()) if self.is_cpu else values.square().mean()
        return Update(values, side, examples, loss, square)

    def _flat(self) -> tuple[Tensor, list[Tensor]]:
        """An empty update, and a view of it for each trainable array."""
        group = self.network.layout.trainable
        values = torch.empty(group.size, device=self.network.device)
        parts = values.split(list(group.sizes))
        return values, [part.view(shape) for part, shape in zip(parts, group.shapes.values(), strict=True)]

    def _side(self, replica: Replica) -> Floats:
        group = self.network.layout.side
        return group.flatten({key: replica.state[key].cpu().numpy() for key in group.shapes})
