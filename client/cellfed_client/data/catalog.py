"""Find the data set that `learning.dataset` names."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from cellfed_client.data.dataset import Dataset, Samples
from cellfed_client.data.files import hold_out, read_dataset
from channel_emulator.errors import InputError, import_extra
from channel_emulator.user_code import choose, is_path, is_reference

_PARTS = ("x_train", "y_train", "x_test", "y_test")
_IDX_FILES = "the four files train-images-idx3-ubyte, train-labels-idx1-ubyte and their t10k twins"


@dataclass(frozen=True)
class _Download:
    torchvision_class: str
    files: str
    folder: str


DOWNLOADS = {
    "mnist": _Download("MNIST", _IDX_FILES, "MNIST/raw"),
    "fashion-mnist": _Download("FashionMNIST", _IDX_FILES, "FashionMNIST/raw"),
    "cifar-10": _Download("CIFAR10", "cifar-10-python.tar.gz", "."),
}


def data_root() -> Path:
    """A torchvision root. It may be read-only."""
    return Path(os.environ.get("CELLFED_DATA") or user_cache_path("cellfed") / "data")


def on_this_node(name: str) -> str:
    """A node that lacks the station's path has a copy of that file or folder in its data root."""
    if not is_path(name) or is_reference(name) or Path(name).exists():
        return name
    if not (copy := data_root() / Path(name).name).exists():
        raise InputError(f"It has no {name}. Put a copy at {copy}, or set CELLFED_DATA to its folder.")
    return str(copy)


def load_dataset(name: str, shipped: Mapping[str, str] | None = None) -> Dataset:
    if is_path(name) and not is_reference(name):
        return read_dataset(Path(name))
    built_in = {"mnist-sample": partial(read_dataset, Path(__file__).with_name("mnist_sample.npz"))}
    built_in |= {known: partial(_downloaded, known) for known in DOWNLOADS}
    function = choose("learning.dataset", name, built_in, shipped)
    if not is_reference(name):
        return function()  # type: ignore[no-any-return]
    try:
        return _from_user(function(), name)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"learning.dataset: {name} raised {type(error).__name__}: {error}") from error


def _from_user(value: Any, origin: str) -> Dataset:
    """Take `(train, test)` or a single set, each as `(inputs, targets)` or a torch data set of such pairs."""

    def is_set(part: Any) -> bool:
        return isinstance(part, tuple) or (
            hasattr(part, "__getitem__") and not hasattr(part, "shape") and not isinstance(part, list)
        )

    def samples(part: Any) -> Samples:
        if not isinstance(part, tuple):
            pairs = [part[row] for row in range(len(part))]
            part = ([np.asarray(pair[0]) for pair in pairs], [np.asarray(pair[1]) for pair in pairs])
        if len(part) != 2:
            raise InputError(
                f"learning.dataset: {origin} must return ((x_train, y_train), (x_test, y_test))."
            )
        return Samples.of(part[0], part[1], origin)

    if isinstance(value, tuple) and len(value) == 2 and all(map(is_set, value)):
        return Dataset(samples(value[0]), samples(value[1]))
    return hold_out(samples(value), origin)


def _downloaded(name: str) -> Dataset:
    """torchvision reads a root's files once. After that every process maps the same arrays."""
    origin = hashlib.sha256(os.fsencode(data_root().resolve())).hexdigest()[:12]
    cache = user_cache_path("cellfed") / "arrays" / f"{name}-{origin}"
    cache.mkdir(parents=True, exist_ok=True)
    complete = cache / "complete"
    with FileLock(cache / ".lock"):
        if not complete.exists():
            for split, is_train in (("train", True), ("test", False)):
                samples = _through_torchvision(name, is_train)
                np.save(cache / f"x_{split}.npy", samples.inputs)
                np.save(cache / f"y_{split}.npy", samples.targets)
            complete.touch()
    x_train, y_train, x_test, y_test = (np.load(cache / f"{part}.npy", mmap_mode="c") for part in _PARTS)
    return Dataset(Samples(x_train, y_train), Samples(x_test, y_test))


def _through_torchvision(name: str, is_train: bool) -> Samples:
    download, root = DOWNLOADS[name], data_root()
    reader = getattr(import_extra("torchvision.datasets", "vision"), download.torchvision_class)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            data = reader(str(root), train=is_train, download=True)
    except Exception as error:
        raise InputError(
            f'learning.dataset = "{name}" is not in {root}, and downloading it failed '
            f"({type(error).__name__}). Put {download.files} in {root / download.folder}, "
            "or point CELLFED_DATA at a torchvision root that has them."
        ) from error
    return Samples.of(data.data, data.targets, name)
