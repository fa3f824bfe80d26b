"""Between Flower's records and NumPy."""

import numpy as np
from flwr.app import Array, ArrayRecord

from channel_emulator.arrays import NamedArrays


def to_numpy(record: ArrayRecord) -> NamedArrays:
    return {key: array.numpy() for key, array in record.items()}


def to_record(arrays: NamedArrays) -> ArrayRecord:
    return ArrayRecord({key: Array(np.asarray(array)) for key, array in arrays.items()})
