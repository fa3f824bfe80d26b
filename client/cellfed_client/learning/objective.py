"""The loss that devices descend, and the user's further metric."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from cellfed_client.job import Job
from channel_emulator.errors import InputError
from channel_emulator.user_code import choose

Loss = Callable[[Tensor, Tensor], Tensor]


def _mean_squared_error(outputs: Tensor, targets: Tensor) -> Tensor:
    return functional.mse_loss(outputs.reshape(targets.shape), targets)


def loss_function(job: Job) -> Loss:
    """`loss(outputs, targets)` gives the mean over a batch."""
    name, has_labels = job.scenario.learning.loss, bool(job.data.class_names)
    if name == "mse" and has_labels:
        raise InputError('learning.loss = "mse" needs float targets, and the data has integer labels.')
    if job.scenario.learning.target_accuracy is not None and not has_labels:
        raise InputError("learning.target_accuracy needs integer labels, and the data has float targets.")
    built_in: dict[str, Loss] = {"cross-entropy": functional.cross_entropy, "mse": _mean_squared_error}
    built_in["auto"] = built_in["cross-entropy" if has_labels else "mse"]
    return choose("learning.loss", name, built_in, job.sources)


def metric_function(job: Job) -> Callable[[Tensor, Tensor], float] | None:
    """`metric(outputs, targets)` is called once, on the whole test set."""
    name = job.scenario.learning.metric
    return None if name is None else choose("learning.metric", name, {}, job.sources)
