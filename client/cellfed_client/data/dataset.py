"""A data set as plain arrays, checked once, and the description of it that nodes share."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from channel_emulator.errors import InputError

MAX_CLASSES = 100_000
_SAMPLES_TO_DESCRIBE = 2000


@dataclass(frozen=True)
class Samples:
    inputs: NDArray[Any]
    """uint8 images as (N, C, H, W), which are normalised on use, or anything else as given."""
    targets: NDArray[Any]
    """int64 labels, or float32 values."""

    @classmethod
    def of(cls, inputs: ArrayLike, targets: ArrayLike, origin: str) -> Self:
        """Check arrays as users hold them, and bring them to the usual types and axes."""
        try:
            inputs, targets = np.asarray(inputs), np.asarray(targets)
        except ValueError as error:
            raise InputError(f"{origin}: the samples differ in shape. Make them all the same.") from error
        if inputs.ndim == 0 or targets.ndim == 0 or len(inputs) != len(targets):
            raise InputError(f"{origin}: inputs {inputs.shape} and targets {targets.shape} differ in length.")
        if inputs.size == 0:
            raise InputError(f"{origin} holds no samples.")
        for name, array in (("inputs", inputs), ("targets", targets)):
            if array.dtype.kind not in "fiub":
                raise InputError(f"{origin}: the {name} have type {array.dtype}. They must be numbers.")
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise InputError(f"{origin}: the {name} hold NaN or infinity. Remove those samples.")
        return cls(_usual_inputs(inputs), _usual_targets(targets, origin))

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Any) -> "Samples":
        return Samples(self.inputs[rows], self.targets[rows])

    def spread(self, count: int | None) -> "Samples":
        """`count` samples, evenly spaced, so that a set sorted by label stays balanced."""
        if count is None or count >= len(self):
            return self
        return self.take(np.arange(count) * len(self) // count)


def _usual_inputs(inputs: NDArray[Any]) -> NDArray[Any]:
    if inputs.dtype != np.uint8 or inputs.ndim < 3:
        table = inputs[:, None] if inputs.ndim == 1 else inputs
        is_tokens = inputs.dtype.kind == "i"
        return np.asarray(table, dtype=np.int64 if is_tokens else np.float32, order="C")
    if inputs.ndim == 3:
        return np.asarray(inputs[:, None], order="C")
    has_channels_last = inputs.ndim == 4 and inputs.shape[3] in (1, 3, 4) and inputs.shape[1] not in (1, 3, 4)
    return np.asarray(inputs.transpose(0, 3, 1, 2) if has_channels_last else inputs, order="C")


def _usual_targets(targets: NDArray[Any], origin: str) -> NDArray[Any]:
    if targets.dtype.kind == "f":
        return targets.astype(np.float32).reshape(len(targets), *targets.shape[1:] or (1,))
    if targets.size != len(targets):
        raise InputError(f"{origin}: integer targets have shape {targets.shape}. Give one label a sample.")
    for label in (int(targets.min()), int(targets.max())):
        if not 0 <= label < MAX_CLASSES:
            raise InputError(f"{origin}: the label {label} is out of range. Number the classes from 0.")
    return targets.astype(np.int64).ravel()


@dataclass(frozen=True)
class Dataset:
    train: Samples
    test: Samples
    class_names: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Of every sample, so that one edited image tells two copies apart."""
        digest = hashlib.sha256()
        for array in (self.train.inputs, self.train.targets, self.test.inputs, self.test.targets):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]


class DataSpec(BaseModel, frozen=True):
    """All that a node needs to build the model and prepare its own samples."""

    input_shape: tuple[int, ...]
    input_dtype: str
    target_shape: tuple[int, ...]
    """Empty for labels."""
    class_names: tuple[str, ...]
    """Empty unless the targets are labels."""
    channel_mean: tuple[float, ...]
    channel_deviation: tuple[float, ...]
    """Of uint8 images. Otherwise both are empty."""
    fingerprint: str

    @classmethod
    def of(cls, dataset: Dataset, origin: str) -> Self:
        train = dataset.train
        names = dataset.class_names
        if train.targets.dtype == np.int64 and not names:
            names = tuple(map(str, range(int(train.targets.max()) + 1)))
        mean = deviation = np.empty(0)
        if train.inputs.dtype == np.uint8:
            by_channel = np.moveaxis(train.spread(_SAMPLES_TO_DESCRIBE).inputs, 1, 0)
            by_channel = by_channel.reshape(len(by_channel), -1)
            mean, deviation = by_channel.mean(axis=1), np.maximum(by_channel.std(axis=1), 1)
        spec = cls(
            input_shape=train.inputs.shape[1:],
            input_dtype=str(train.inputs.dtype),
            target_shape=train.targets.shape[1:],
            class_names=names,
            channel_mean=tuple(mean.round(3)),
            channel_deviation=tuple(deviation.round(3)),
            fingerprint=dataset.fingerprint,
        )
        spec.check(dataset.test, f"{origin}, test set")
        return spec

    @property
    def output_size(self) -> int:
        return len(self.class_names) or int(np.prod(self.target_shape))

    def check(self, samples: Samples, origin: str) -> None:
        """Refuse samples that the model of this data set cannot take."""
        found = f"{samples.inputs.dtype} inputs of shape {samples.inputs.shape[1:]}"
        wanted = f"{self.input_dtype} inputs of shape {self.input_shape}"
        if found != wanted:
            raise InputError(f"{origin} has {found}, and the training set has {wanted}. Make them match.")
        if samples.targets.shape[1:] != self.target_shape:
            kind = "integer labels" if self.class_names else f"float targets of shape {self.target_shape}"
            raise InputError(f"{origin} must have {kind}, as the training set does.")
        if self.class_names and (label := int(samples.targets.max())) >= len(self.class_names):
            last = len(self.class_names) - 1
            raise InputError(f"{origin}: the label {label} is out of range. The classes are 0 to {last}.")
