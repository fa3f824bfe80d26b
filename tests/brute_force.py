"""The radio drawn device by device, and its formulas. Nothing here comes from the package."""

import numpy as np

SIGMAS = 4


def in_hexagon(x, y, radius=1.0):
    slanted = np.abs(x) / 2 + np.abs(y) * np.sqrt(3) / 2
    return (np.abs(x) <= radius) & (slanted <= radius)


def square_of_devices(rng, density, side, shape="hexagon"):
    """Every device of the square: its distance, and whether it is in the cell."""
    x, y = rng.uniform(-side / 2, side / 2, (2, rng.poisson(density * side**2)))
    distance = np.hypot(x, y)
    return distance, in_hexagon(x, y) if shape == "hexagon" else distance <= 1


def digital_round(rng, distance, inside, gain, subcarriers, threshold, noise=0.0):
    """The number delivered, and the interference from outside on sub-carrier 0."""
    hop = rng.integers(subcarriers, size=distance.size)
    total = np.bincount(hop, gain, subcarriers)
    heard = gain[inside] >= threshold * (total[hop[inside]] - gain[inside] + noise)
    return heard.sum(), gain[~inside & (hop == 0)].sum()


def assert_mean(sample, expected):
    sample = np.asarray(sample, dtype=float)
    assert abs(sample.mean() - expected) <= SIGMAS * sample.std(ddof=1) / np.sqrt(sample.size) + 1e-12


def assert_same_mean(first, second):
    error = np.sqrt(np.var(first) / len(first) + np.var(second) / len(second))
    assert abs(np.mean(first) - np.mean(second)) <= SIGMAS * error
