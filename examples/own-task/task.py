"""A regression task: predict received power in dB from where a device is, on a made-up map."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

Samples = tuple[NDArray[np.float64], NDArray[np.float64]]


def data() -> tuple[Samples, Samples]:
    """((x_train, y_train), (x_test, y_test)). Float targets make it a regression."""
    places = np.random.default_rng(0).uniform(-1, 1, (6000, 2))
    power_db = -4 * np.log10(0.2 + np.hypot(*places.T)) + np.sin(3 * places[:, 0])
    return (places[:5000], power_db[:5000]), (places[5000:], power_db[5000:])


def model(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(input_shape[0], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


def huber(outputs: Tensor, targets: Tensor) -> Tensor:
    return nn.functional.huber_loss(outputs, targets)


def explained_variance(outputs: Tensor, targets: Tensor) -> float:
    return float(1 - (outputs - targets).square().mean() / targets.var())
