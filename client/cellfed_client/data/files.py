"""The user's own data: an .npz file, or a folder of images with a subfolder a class."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cellfed_client.data.dataset import Dataset, DataSpec, Samples
from channel_emulator.errors import InputError

HELD_OUT_EVERY = 5
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def read_dataset(path: Path) -> Dataset:
    """A whole data set. Where it has no test set, every fifth sample is held out."""
    if not path.is_dir():
        arrays = _read_npz(path)
        if "x_test" in arrays:
            return Dataset(_pair(arrays, "_train", path), _pair(arrays, "_test", path))
        return hold_out(_pair(arrays, "_train" if "x_train" in arrays else "", path), str(path))
    is_split = (path / "train").is_dir() and (path / "test").is_dir()
    train_path = path / "train" if is_split else path
    names = tuple(folder.name for folder in _class_folders(train_path))
    train = _read_images(train_path, names, None)
    if not is_split:
        return hold_out(train, str(path), names)
    return Dataset(train, _read_images(path / "test", names, train.inputs.shape[1:]), names)


def read_local(path: Path, spec: DataSpec) -> Samples:
    """One device's training samples, in the form of the station's data set."""
    if path.is_dir():
        samples = _read_images(path, spec.class_names, spec.input_shape)
    else:
        arrays = _read_npz(path)
        samples = _pair(arrays, "_train" if "x_train" in arrays else "", path)
    spec.check(samples, str(path))
    return samples


def hold_out(samples: Samples, origin: str, class_names: tuple[str, ...] = ()) -> Dataset:
    if len(samples) < HELD_OUT_EVERY:
        raise InputError(f"{origin} has {len(samples)} samples: too few to hold out a test set.")
    # Within each class, so that labels in a repeating order cannot all land on one side.
    order = (
        np.argsort(samples.targets, kind="stable") if samples.targets.ndim == 1 else np.arange(len(samples))
    )
    is_test = np.zeros(len(samples), dtype=bool)
    is_test[order[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]] = True
    return Dataset(samples.take(~is_test), samples.take(is_test), class_names)


def _read_npz(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with np.load(path) as archive:
            return {key.lower(): archive[key] for key in archive}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} as an .npz file of numbers, or as a folder: {error}") from error


def _pair(arrays: dict[str, NDArray[Any]], suffix: str, path: Path) -> Samples:
    inputs, targets = f"x{suffix}", f"y{suffix}"
    if inputs not in arrays or targets not in arrays:
        raise InputError(f"{path} needs the arrays {inputs} and {targets}. It has: {', '.join(arrays)}.")
    return Samples.of(arrays[inputs], arrays[targets], str(path))


def _visible(folder: Path) -> list[Path]:
    """Without what file managers and archivers leave behind."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _class_folders(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.is_dir()]


def _read_images(folder: Path, class_names: Sequence[str], shape: tuple[int, ...] | None) -> Samples:
    """Images are resized to `shape`, or else to the first one's size."""
    files, labels = [], []
    for class_folder in _class_folders(folder):
        if class_folder.name not in class_names:
            raise InputError(f"{class_folder} is not one of the classes: {', '.join(class_names)}.")
        found = [path for path in _visible(class_folder) if path.suffix.lower() in _IMAGE_SUFFIXES]
        files += found
        labels += [class_names.index(class_folder.name)] * len(found)
    if not files:
        raise InputError(f"{folder} holds no images. Put them in a subfolder for each class.")
    if shape is None:
        first = _as_shown(files[0])
        shape = (1 if all(map(_is_grey, files)) else 3, first.height, first.width)
    if len(shape) != 3:
        raise InputError(f"{folder} holds images, and the training set has inputs of shape {shape}.")
    inputs = np.empty((len(files), *shape), np.uint8)
    for row, file in enumerate(files):
        image = _as_shown(file).convert("L" if shape[0] == 1 else "RGB").resize((shape[2], shape[1]))
        inputs[row] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    return Samples(inputs, np.array(labels, np.int64))


def _as_shown(file: Path) -> Image.Image:
    """Upright, and in 8 bits. Cameras only note the turn, and Pillow would clip deeper images to white."""
    with _open(file) as stored:
        image = ImageOps.exif_transpose(stored)
    if not image.mode.startswith(("I", "F")):
        return image
    pixels = np.asarray(image)
    if image.mode == "F" or pixels.min() < 0 or pixels.max() >= 2**16:
        raise InputError(f"{file} has 32-bit pixels, of unknown range. Save it in 8 or 16 bits, or use .npz.")
    return Image.fromarray((pixels >> 8).astype(np.uint8))


def _is_grey(file: Path) -> bool:
    with _open(file) as image:
        return Image.getmodebase(image.mode) == "L" and image.mode != "P"


@contextmanager
def _open(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {file}: {error}. Remove or replace it.") from error
