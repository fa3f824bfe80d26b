"""Which of a model's arrays go through the channel, and where each sits in one flat vector."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from channel_emulator.arrays import Floats, NamedArrays
from channel_emulator.errors import BadUpdateError, InputError

STATISTIC_SUFFIXES = ("running_mean", "running_var", "moving_mean", "moving_variance")


@dataclass(frozen=True)
class Group:
    """Some arrays, end to end."""

    shapes: dict[str, tuple[int, ...]]
    dtype: type[np.floating[Any]]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(math.prod(shape) for shape in self.shapes.values())

    @property
    def size(self) -> int:
        return sum(self.sizes)

    def flatten(self, arrays: Mapping[str, NDArray[Any]]) -> Floats:
        parts = [np.empty(0), *(arrays[key].ravel() for key in self.shapes)]
        return np.concatenate(parts, dtype=self.dtype)

    def split(self, flat: Floats) -> NamedArrays:
        parts = np.split(flat, np.cumsum(self.sizes, dtype=np.intp))
        return {
            key: part.reshape(shape) for (key, shape), part in zip(self.shapes.items(), parts, strict=False)
        }


@dataclass(frozen=True)
class Layout:
    trainable: Group
    """Quantised or perturbed, and handed to the strategy."""
    side: Group
    """Integer arrays and normalisation statistics. They arrive exact, and the station averages them."""
    dtypes: dict[str, np.dtype[Any]]
    """Of every array, in the model's order. Those in neither group are frozen and never sent."""

    @classmethod
    def of(cls, arrays: NamedArrays, statistics: Collection[str] = (), frozen: Collection[str] = ()) -> Self:
        """`statistics` names side arrays beyond those with the usual endings."""
        if unknown := sorted(set(statistics) - set(arrays)):
            raise InputError(f"The statistics {unknown} are not among the model's arrays {list(arrays)}.")
        trainable, side = {}, {}
        for key, array in arrays.items():
            if array.dtype.kind not in "fiub":
                raise InputError(f"The array {key} has type {array.dtype}. The channel carries real numbers.")
            if key in frozen:
                continue
            if array.dtype.kind != "f" or key in statistics or key.endswith(STATISTIC_SUFFIXES):
                side[key] = array.shape
            else:
                trainable[key] = array.shape
        is_double = any(arrays[key].dtype.itemsize > 4 for key in trainable)
        return cls(
            Group(trainable, np.float64 if is_double else np.float32),
            Group(side, np.float64),
            {key: array.dtype for key, array in arrays.items()},
        )

    def check(self, arrays: NamedArrays) -> None:
        """Refuse a reply whose arrays are not the model's, or not finite."""
        for key, shape in (self.trainable.shapes | self.side.shapes).items():
            if key not in arrays:
                raise BadUpdateError(f"the array {key} is missing")
            if arrays[key].shape != shape:
                raise BadUpdateError(f"the array {key} has shape {arrays[key].shape}, not {shape}")
            if arrays[key].dtype.kind not in "fiub" or not np.isfinite(arrays[key]).all():
                raise BadUpdateError(f"the array {key} is not finite")
        if extra := sorted(set(arrays) - set(self.dtypes)):
            raise BadUpdateError(f"the model has no array {extra[0]}")

    def restore(self, arrays: NamedArrays) -> NamedArrays:
        """Put all arrays back in the model's order and types."""
        restored = {}
        for key, dtype in self.dtypes.items():
            is_counter = dtype.kind != "f" and arrays[key].dtype.kind == "f"
            with np.errstate(over="ignore"):
                restored[key] = np.asarray(np.rint(arrays[key]) if is_counter else arrays[key], dtype=dtype)
        return restored
