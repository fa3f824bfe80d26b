"""A model with its loss, run on any thread so that the result never depends on which."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from cellfed_client.data.dataset import Samples
from cellfed_client.job import Job
from cellfed_client.learning.linear import speed_up_linear_layers
from cellfed_client.learning.models import build_model
from cellfed_client.learning.objective import loss_function
from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import InputError
from channel_emulator.layout import Layout
from channel_emulator.randomness import generator
from channel_emulator.user_code import is_reference

Weights = dict[str, Tensor]
_PROBE_SAMPLES = 4

# torch has one generator a process, so a model that draws from it (dropout) takes turns in its forward pass.
_TORCH_GENERATOR = threading.Lock()


@contextmanager
def _seeded(seed: int, *keys: int) -> Iterator[None]:
    with _TORCH_GENERATOR:
        torch.manual_seed(int(generator(seed, "torch", *keys).integers(2**63)))
        yield


def compute_device(name: str) -> torch.device:
    available: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    if name == "auto":
        return torch.device(next(kind for kind, is_there in available.items() if is_there()))
    if not available[name]():
        raise InputError(f'learning.device = "{name}", and torch finds no such device here. Use cpu or auto.')
    return torch.device(name)


@dataclass
class Replica:
    """One thread's copy of the model."""

    module: nn.Module
    state: Weights
    parameters: list[Tensor]
    """The trainable ones, in the layout's order."""
    holds: Weights | None = None


class Network:
    def __init__(self, job: Job, samples: Samples) -> None:
        """The model is tried on a few of `samples`, so that its faults show before any round."""
        probe = samples.take(np.arange(_PROBE_SAMPLES) * len(samples) // _PROBE_SAMPLES)
        learning, spec = job.scenario.learning, job.data
        torch.set_num_threads(1)  # results change with the thread count, so parallelism is ours
        self.device = compute_device(learning.device)
        self._seed, self._is_bfloat16 = job.scenario.seed, learning.precision == "bfloat16"
        self.loss = loss_function(job)
        shape = (-1, *[1] * (len(spec.input_shape) - 1))
        self._mean = torch.tensor(spec.channel_mean, device=self.device).view(
            shape if spec.channel_mean else 0
        )
        self._deviation = torch.tensor(spec.channel_deviation, device=self.device).view_as(self._mean)
        self._replicas, self._draws_random = threading.local(), True
        with _seeded(self._seed):
            self._module = build_model(job).to(self.device)
        try:
            is_per_sample = self._try_out(*self.tensors(probe), len(spec.class_names), learning.model)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"learning.model = {learning.model!r} with learning.loss = {learning.loss!r} fails on "
                f"{spec.input_dtype} inputs of shape {spec.input_shape}. {type(error).__name__}: {error}"
            ) from error
        state, parameters = _state(self._module), dict(self._module.named_parameters())
        self.initial: NamedArrays = {
            key: value.cpu().contiguous().numpy().copy() for key, value in state.items()
        }
        self.statistics = [key for key in state if key not in parameters]
        self.frozen = [key for key, value in parameters.items() if not value.requires_grad]
        self.layout = Layout.of(self.initial, self.statistics, self.frozen)
        self.splits_into_chunks = is_per_sample and not self.statistics and not is_reference(learning.loss)
        """Whether a batch's gradient is just the weighted sum of its parts' gradients."""

    def tensors(self, samples: Samples) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(samples.inputs).to(self.device), torch.from_numpy(samples.targets).to(
            self.device
        )

    def weights(self, arrays: NamedArrays) -> Weights:
        return {key: torch.from_numpy(array).to(self.device) for key, array in arrays.items()}

    def replica(self, weights: Weights, *, training: bool, will_change: bool = False) -> Replica:
        """This thread's model, holding `weights`."""
        if not hasattr(self._replicas, "mine"):
            module = copy.deepcopy(self._module)
            parameters = dict(module.named_parameters())
            self._replicas.mine = Replica(
                module, _state(module), [parameters[key] for key in self.layout.trainable.shapes]
            )
        replica: Replica = self._replicas.mine
        if replica.holds is not weights:
            for key, value in replica.state.items():
                value.copy_(weights[key])
        replica.holds = None if will_change or (training and self.statistics) else weights
        if replica.module.training != training:
            replica.module.train(training)
        return replica

    def forward(self, module: nn.Module, inputs: Tensor, *keys: int) -> Tensor:
        """`keys` say where in the run this pass is, and seed whatever the model draws."""
        # With one channel, other strides would also count as contiguous, and choose the outputs' layout.
        inputs = inputs.flatten().view(inputs.shape)
        if inputs.dtype == torch.uint8:
            inputs = (inputs - self._mean) / self._deviation
        with (
            _seeded(self._seed, *keys) if self._draws_random else nullcontext(),
            torch.autocast(self.device.type, torch.bfloat16) if self._is_bfloat16 else nullcontext(),
        ):
            outputs: Tensor = module(inputs)
        return outputs.float()

    def _try_out(self, inputs: Tensor, targets: Tensor, classes: int, name: str) -> bool:
        """Learn the model's habits, and return whether each output depends only on its own sample."""
        with torch.no_grad():
            outputs = self.forward(self._module.eval(), inputs, 0)  # also gives lazy layers their shapes
        if (
            classes
            and (outputs.ndim != 2 or outputs.shape[1] < classes)
            and self.loss is nn.functional.cross_entropy
        ):
            raise InputError(
                f"learning.model = {name!r} gives outputs of shape {tuple(outputs.shape[1:])}, so the label "
                f"{classes - 1} is out of range. Give it {classes} outputs."
            )
        if not any(parameter.requires_grad for parameter in self._module.parameters()):
            raise InputError(f"learning.model = {name!r} has no trainable parameters.")
        if self.device.type == "cpu" and not self._is_bfloat16:
            speed_up_linear_layers(self._module)
        # Channels-last convolutions are faster, but break a model that calls view() on their output.
        faster = copy.deepcopy(self._module).train()
        with suppress(RuntimeError):
            faster.to(memory_format=torch.channels_last)
            self.loss(self.forward(copy.deepcopy(faster), inputs, 0), targets).backward()
            self._module = faster
        trial = copy.deepcopy(self._module).train()
        outputs = self.forward(trial, inputs, 0)
        self.loss(outputs, targets).backward()
        with torch.no_grad():
            reseeded = self.forward(trial, inputs, 1)
            self._draws_random = self._generator_moved(1) or not torch.equal(reseeded, outputs)
            others_changed = self.forward(trial, torch.cat([inputs[:1], inputs[:-1]]), 0)
        return torch.equal(others_changed[0], outputs[0])

    def _generator_moved(self, *keys: int) -> bool:
        after = torch.get_rng_state()
        with _seeded(self._seed, *keys):
            return not torch.equal(after, torch.get_rng_state())


def _state(module: nn.Module) -> Weights:
    """The state dict, with a tied array under its first name only."""
    own = dict(module.named_parameters()) | dict(module.named_buffers())
    return {key: own[key].detach() for key in module.state_dict() if key in own}
