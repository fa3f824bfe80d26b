"""Integers and index sets as bytes, at sizes that are known before the values are."""

import math

import numpy as np

from channel_emulator.arrays import Ints
from channel_emulator.errors import BadUpdateError


def packed_bytes(count: int, bits: int) -> int:
    return 2 * count if bits == 16 else bits * math.ceil(count / 8)


def pack(values: Ints, bits: int) -> bytes:
    """One plane for each bit, lowest first. 16 bits go as little-endian words."""
    if bits == 16:
        return values.astype("<u2", copy=False).tobytes()
    return b"".join(np.packbits((values & (1 << bit)) != 0).tobytes() for bit in range(bits))


def unpack(data: memoryview, count: int, bits: int) -> Ints:
    if bits == 16:
        return np.frombuffer(data, "<u2")
    values = np.zeros(count, np.min_scalar_type(2**bits))
    for plane in np.frombuffer(data, np.uint8).reshape(bits, math.ceil(count / 8))[::-1]:
        values += values
        values |= np.unpackbits(plane, count=count)
    return values


class IndexCode:
    """Elias–Fano code for `count` rising indices below `size`: about 2 + log₂(size/count) bits each."""

    def __init__(self, size: int, count: int) -> None:
        self._size, self._count = size, count
        self._low_bits = (size // count).bit_length() - 1
        self._low_bytes = packed_bytes(count, self._low_bits)
        self._unary_length = count + (size >> self._low_bits)
        self.byte_count = self._low_bytes + packed_bytes(self._unary_length, 1)

    def encode(self, indices: Ints) -> bytes:
        unary = np.zeros(self._unary_length, np.uint8)
        unary[(indices >> self._low_bits) + np.arange(self._count)] = 1
        return pack(indices % (1 << self._low_bits), self._low_bits) + pack(unary, 1)

    def decode(self, data: memoryview) -> Ints:
        marks = np.flatnonzero(unpack(data[self._low_bytes :], self._unary_length, 1))
        if marks.size != self._count:
            raise BadUpdateError(f"it holds {marks.size} indices, not {self._count}")
        low = unpack(data[: self._low_bytes], self._count, self._low_bits)
        indices: Ints = ((marks - np.arange(self._count)) << self._low_bits) + low
        if indices[-1] >= self._size or np.any(np.diff(indices) <= 0):
            raise BadUpdateError("its indices are out of order or range")
        return indices
