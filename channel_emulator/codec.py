"""The digital payload: unbiased quantisation, after optional top-k sparsification.

A payload is a float32 scale for each array, then the indices if it is sparse, then the levels.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from channel_emulator.analog import kept_count
from channel_emulator.arrays import Floats, Ints
from channel_emulator.bitpack import IndexCode, pack, packed_bytes, unpack
from channel_emulator.errors import BadUpdateError
from channel_emulator.layout import Group, Layout
from channel_emulator.randomness import generator
from channel_emulator.settings import Radio

_BLOCK = 2**16  # coefficients at a time, so that the passes over them stay in cache
_DITHER_STEPS = 2**16
_SAMPLE_STRIDE = 61


class Codec:
    """The same object encodes on a device and decodes at the station."""

    def __init__(self, group: Group, radio: Radio) -> None:
        self._group, self._bits = group, radio.bits
        self._bounds = np.cumsum((0, *group.sizes))
        self._count = kept_count(group.size, radio.top_fraction)
        self._index_code = IndexCode(group.size, self._count) if self._count < group.size else None
        self._is_unbiased = not radio.error_feedback
        self._top_level = max(2**radio.bits - 2, 1)
        self._scale_bytes = 4 * len(group.sizes)
        self._levels_start = self._scale_bytes + (self._index_code.byte_count if self._index_code else 0)
        self.byte_count = self._levels_start + packed_bytes(self._count, radio.bits)

    def encode(self, update: Floats, seed: int, round_number: int, device: int) -> bytes:
        """Round each array stochastically to 2^D − 1 equally spaced levels on ±max|u|.

        Error feedback diverges if coding can lose more than there was, as coarse unbiased rounding does.
        So with it, values go to the nearest level, and each scale is then fitted by least squares.
        """
        bounds, index_bytes = self._bounds, b""
        if self._index_code is not None:
            indices = largest(update, self._count)
            update, bounds = update[indices], np.searchsorted(indices, bounds)
            index_bytes = self._index_code.encode(indices)
        bit_source = generator(seed, "rounding", round_number, device).bit_generator
        dither = bit_source.random_raw(math.ceil(self._count / 4)).view(np.uint16)
        scales = np.array([_peak(update[start:end]) for start, end in pairwise(bounds)], "<f4")
        if not self._is_unbiased:
            dither.fill(_DITHER_STEPS // 2)
        levels = np.empty(self._count, np.uint16)
        for scale, block in _blocks(scales, bounds):
            levels[block] = self._round(update[block], scale, dither[block])
        if not self._is_unbiased:
            rounded = self._values(levels, scales, bounds)
            scales *= [_best_factor(rounded[start:end], update[start:end]) for start, end in pairwise(bounds)]
        return b"".join((scales.tobytes(), index_bytes, pack(levels, self._bits)))

    def decode(self, payload: bytes, max_scale: float = math.inf) -> Floats:
        if len(payload) != self.byte_count:
            raise BadUpdateError(f"it has {len(payload):,} bytes, not {self.byte_count:,}")
        data = memoryview(payload)
        scales = np.frombuffer(data[: self._scale_bytes], "<f4")
        levels = unpack(data[self._levels_start :], self._count, self._bits)
        if not np.all(np.abs(scales) < max_scale) or levels.max(initial=0) > self._top_level:
            raise BadUpdateError("its scales or levels are out of range")
        if self._index_code is None:
            return self._values(levels, scales, self._bounds)
        indices = self._index_code.decode(data[self._scale_bytes : self._levels_start])
        update = np.zeros(self._group.size, self._group.dtype)
        update[indices] = self._values(levels, scales, np.searchsorted(indices, self._bounds))
        return update

    def _round(self, values: Floats, scale: float, dither: Ints) -> Floats:
        half = self._top_level / 2
        # The offset is added after rounding: near zero, float32 then keeps all of the fraction.
        position: Floats = values / (scale or 1.0)
        position *= half
        position += np.multiply(dither, 1 / _DITHER_STEPS, dtype=values.dtype)
        if half % 1:
            position += half % 1
        np.floor(position, out=position)
        position += math.floor(half)
        np.minimum(position, self._top_level, out=position)
        return position

    def _values(self, levels: Ints, scales: Floats, bounds: Ints) -> Floats:
        half = self._top_level / 2
        values = np.empty(levels.size, self._group.dtype)
        for scale, block in _blocks(scales, bounds):
            np.subtract(levels[block], half, out=values[block], dtype=values.dtype)
            values[block] *= scale / half
        return values


def _blocks(scales: Floats, bounds: Ints) -> Iterator[tuple[float, slice]]:
    for scale, (start, end) in zip(scales.tolist(), pairwise(bounds.tolist()), strict=True):
        for first in range(start, end, _BLOCK):
            yield scale, slice(first, min(first + _BLOCK, end))


def _peak(values: Floats) -> np.float32:
    """max|u|, rounded up to a float32."""
    exact = float(max(values.max(initial=0), -values.min(initial=0)))
    peak = np.float32(exact)
    return peak if float(peak) >= exact else np.nextafter(peak, np.float32(np.inf))


def _best_factor(rounded: Floats, exact: Floats) -> float:
    square = float(np.sum(np.square(rounded, dtype=np.float64)))
    return float(np.sum(np.multiply(rounded, exact, dtype=np.float64))) / square if square else 1.0


def largest(values: Floats, count: int) -> Ints:
    """Rising indices of the `count` largest magnitudes. Ties go to the lower index."""
    magnitude = np.abs(values)
    # A sample's quantile rules out most coefficients, far faster than partitioning them all.
    sample = np.sort(magnitude[::_SAMPLE_STRIDE])[::-1]
    pool = np.flatnonzero(magnitude >= sample[min(2 * count // _SAMPLE_STRIDE + 8, sample.size - 1)])
    if pool.size < count:
        pool = np.arange(values.size)
    pooled = magnitude[pool]
    smallest_kept = np.sort(pooled)[-count]
    is_kept = pooled > smallest_kept
    is_kept[np.flatnonzero(pooled == smallest_kept)[: count - np.count_nonzero(is_kept)]] = True
    return np.compress(is_kept, pool)


def upload_size(layout: Layout, radio: Radio) -> int:
    """Bits in a digital upload, or symbols in an analog one. Side arrays count like coefficients."""
    if radio.scheme == "analog":
        return kept_count(layout.trainable.size, radio.mask_fraction) + layout.side.size
    return 8 * Codec(layout.trainable, radio).byte_count + radio.bits * layout.side.size
