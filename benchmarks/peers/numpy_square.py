"""The digital uplink in plain NumPy, drawing every device of the square. It prints the number delivered."""

import json
import sys

import numpy as np

SIDE, SUBCARRIERS, THRESHOLD = 50, 8, 1.0


def delivered(rng: np.random.Generator, density: float) -> int:
    count = rng.poisson(density * SIDE**2)
    x, y = rng.uniform(-SIDE / 2, SIDE / 2, (2, count))
    squared = x * x + y * y
    power, subcarrier = (
        rng.standard_exponential(count) / (squared * squared),
        rng.integers(SUBCARRIERS, size=count),
    )
    total = np.bincount(subcarrier, power, SUBCARRIERS)
    near = np.flatnonzero(squared < 4 / 3)
    x, y = np.abs(x[near]), np.abs(y[near])
    inside = near[(y <= 1) & (np.sqrt(3) * x + y <= 2)]
    return int(np.sum(power[inside] >= THRESHOLD * (total[subcarrier[inside]] - power[inside])))


if __name__ == "__main__":
    source = np.random.default_rng(0)
    counts = np.array([delivered(source, float(sys.argv[1])) for _ in range(int(sys.argv[2]))])
    print(json.dumps({"measured": {"mean_delivered": counts.mean(), "var_delivered": counts.var(ddof=1)}}))
