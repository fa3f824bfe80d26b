"""Every random number is a function of (seed, purpose, round, device). No generator has state to save."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, *keys: int) -> np.random.Generator:
    """Return the stream for one purpose at one place in the run."""
    # Fixed-width words: SeedSequence would read the keys (2**32,) and (0, 1) as the same.
    words = [word for key in keys for word in divmod(int(key) % 2**64, 2**32)]
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *words))
    return np.random.Generator(np.random.SFC64(sequence))
