"""The built-in models, and the building of whichever one `learning.model` names."""

import inspect
import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from cellfed_client.job import Job
from cellfed_client.learning import convolutions
from channel_emulator.errors import InputError, import_extra
from channel_emulator.user_code import choose, is_reference

MAX_COEFFICIENTS = 50_000_000
MIN_CNN_SIDE = 16


class PaperCnn(nn.Module):
    """Two unpadded 5×5 convolutions, each with ReLU and 2×2 max pooling, then 512 ReLU units."""

    def __init__(self, input_shape: tuple[int, ...], outputs: int, batch_norm: bool = False) -> None:
        super().__init__()
        self._shape = (1, *input_shape)[-3:]
        if len(input_shape) not in (2, 3) or min(input_shape[-2:]) < MIN_CNN_SIDE:
            raise InputError(
                f"The cnn takes images of at least {MIN_CNN_SIDE}×{MIN_CNN_SIDE}, and the data has shape "
                f'{input_shape}. Set learning.model = "mlp", or use your own.'
            )
        channels, height, width = self._shape
        self.conv1 = nn.Conv2d(channels, 32, 5)
        self.norm1 = nn.BatchNorm2d(32) if batch_norm else nn.Identity()
        self.conv2 = nn.Conv2d(32, 64, 5)
        self.norm2 = nn.BatchNorm2d(64) if batch_norm else nn.Identity()
        self.fc1 = nn.Linear(64 * ((height - 12) // 4) * ((width - 12) // 4), 512)
        self.fc2 = nn.Linear(512, outputs)

    def forward(self, images: Tensor) -> Tensor:
        features = images.reshape(-1, *self._shape).to(self.fc1.weight.dtype)
        if isinstance(self.norm1, nn.Identity) and convolutions.is_worthwhile(features):
            features = convolutions.pooled_features(features, self.conv1, self.conv2)
        else:  # pooling first gives the same function, and leaves ReLU a quarter of the work
            features = torch.max_pool2d(self.norm1(self.conv1(features)), 2).relu_()
            features = torch.max_pool2d(self.norm2(self.conv2(features)), 2).relu_()
        logits: Tensor = self.fc2(self.fc1(features.flatten(1)).relu())
        return logits


class Mlp(nn.Module):
    """Two hidden layers of 200 ReLU units."""

    def __init__(self, input_shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(math.prod(input_shape), 200)
        self.fc2 = nn.Linear(200, 200)
        self.fc3 = nn.Linear(200, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.fc1(inputs.flatten(1).to(self.fc1.weight.dtype)).relu()
        logits: Tensor = self.fc3(self.fc2(hidden).relu())
        return logits


class _AsColour(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.expand(-1, 3, -1, -1)


def _from_torchvision(name: str, outputs: int) -> nn.Module:
    network = import_extra("torchvision.models", "vision").get_model(name, num_classes=outputs)
    return nn.Sequential(OrderedDict(colour=_AsColour(), network=network))


BUILT_IN: dict[str, Callable[..., nn.Module]] = {
    "cnn": PaperCnn,
    "cnn-batchnorm": partial(PaperCnn, batch_norm=True),
    "mlp": Mlp,
}


def build_model(job: Job) -> nn.Module:
    """A model function may ask for the arguments `input_shape` and `outputs`."""
    name, known = job.scenario.learning.model, BUILT_IN
    if name not in known and not is_reference(name):
        is_installed = find_spec("torchvision") is not None
        if is_installed or name[-1:].isdigit():  # as most of torchvision's names are
            models = import_extra("torchvision.models", "vision")
            known = known | {one: partial(_from_torchvision, one) for one in models.list_models(models)}
    function = choose("learning.model", name, known, job.sources)
    offered: dict[str, Any] = {"input_shape": job.data.input_shape, "outputs": job.data.output_size}
    asked = inspect.signature(function).parameters
    try:
        model = function(**{key: value for key, value in offered.items() if key in asked})
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"learning.model: {name} raised {type(error).__name__}: {error}. "
            "It may take the arguments input_shape and outputs."
        ) from error
    if not isinstance(model, nn.Module):
        raise InputError(f"learning.model: {name} returned {type(model).__name__}. Return a torch.nn.Module.")
    size = sum(value.numel() for value in model.parameters() if not nn.parameter.is_lazy(value))
    if size > MAX_COEFFICIENTS:
        raise InputError(
            f"learning.model: {name} has {size:,} coefficients. The limit is {MAX_COEFFICIENTS:,}."
        )
    return model.float()  # weights are kept and sent as float32, whatever they were built in
