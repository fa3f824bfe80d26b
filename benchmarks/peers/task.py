"""The model, the data and the settings that every peer gets."""

import json
import os
import time
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

SAMPLES_PER_DEVICE = 200
LEARNING_RATE = 0.1


@dataclass(frozen=True)
class Settings:
    devices: int
    rounds: int
    stamps_file: str
    tuned: bool = False
    kept: int | None = None
    """Aggregate only this many of the replies, as a channel added afterwards would."""


SETTINGS = Settings(**json.loads(os.environ["BENCH_SETTINGS"]))


def stamp_round() -> None:
    with Path(SETTINGS.stamps_file).open("a") as file:
        print(time.monotonic(), file=file)


def build_model() -> nn.Module:
    if SETTINGS.tuned:
        from cellfed_client.learning.models import PaperCnn

        return PaperCnn((1, 28, 28), 10).to(memory_format=torch.channels_last)
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1024, 512), nn.ReLU(), nn.Linear(512, 10)),
    )


@cache
def device_data(device: int) -> tuple[Tensor, Tensor]:
    images, labels = _training_set()
    rows = np.random.default_rng(device).choice(len(labels), SAMPLES_PER_DEVICE, replace=False)
    inputs = (torch.from_numpy(images[rows]).reshape(-1, 1, 28, 28) / 255 - 0.13) / 0.31
    return inputs, torch.from_numpy(labels[rows]).long()


@cache
def _training_set() -> tuple[np.ndarray, np.ndarray]:
    with np.load(str(files("cellfed_client") / "data/mnist_sample.npz")) as arrays:
        return arrays["x_train"], arrays["y_train"]
