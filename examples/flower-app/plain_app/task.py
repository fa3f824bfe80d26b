"""The model and the data."""

import numpy as np
from numpy.typing import NDArray

FEATURES = 20
Floats = NDArray[np.float64]


def samples(seed: int, count: int) -> tuple[Floats, Floats]:
    """Points labelled by which side of one fixed plane they lie on."""
    inputs = np.random.default_rng(seed).standard_normal((count, FEATURES))
    return inputs, (inputs @ np.linspace(-1, 1, FEATURES) > 0).astype(float)


def train(weights: Floats, inputs: Floats, labels: Floats) -> Floats:
    for _ in range(5):
        weights = weights - inputs.T @ (1 / (1 + np.exp(-inputs @ weights)) - labels) / len(labels)
    return weights


def accuracy(weights: Floats, inputs: Floats, labels: Floats) -> float:
    return float(np.mean((inputs @ weights > 0) == labels))
