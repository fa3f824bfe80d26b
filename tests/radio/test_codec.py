import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from channel_emulator import Radio
from channel_emulator.codec import Codec, largest
from channel_emulator.errors import BadUpdateError, DivergedError
from channel_emulator.layout import Group
from channel_emulator.summation import FixedPointSum

UPDATES = arrays(np.float32, st.integers(2, 400), elements=st.floats(-1e6, 1e6, width=32))


def codec_for(sizes, dtype=np.float32, **radio):
    return Codec(Group({str(index): (size,) for index, size in enumerate(sizes)}, dtype), Radio(**radio))


@given(
    UPDATES, st.integers(1, 16), st.sampled_from([1.0, 0.5, 0.03]), st.sampled_from([np.float32, np.float64])
)
def test_a_round_trip_is_within_one_level(update, bits, fraction, dtype):
    half = update.size // 2
    codec = codec_for([half, 0, update.size - half], dtype, bits=bits, top_fraction=fraction)
    payload = codec.encode(update.astype(dtype), 0, 1, 2)
    assert len(payload) == codec.byte_count
    decoded = codec.decode(payload)
    kept = np.zeros(update.size, dtype=bool)
    kept[np.argsort(-np.abs(update), kind="stable")[: max(1, round(fraction * update.size))]] = True
    assert not decoded[~kept].any()
    for part in (slice(half), slice(half, None)):
        peak = float(np.abs(update[part]).max())
        step = 2 * peak / max(2**bits - 2, 1)
        assert np.all(np.abs(decoded[part] - update[part])[kept[part]] <= step + 4e-7 * peak + 1e-37)


@given(UPDATES, st.integers(1, 16), st.sampled_from([1.0, 0.1]))
def test_with_error_feedback_coding_never_loses_more_than_there_was(update, bits, fraction):
    codec = codec_for([update.size], bits=bits, top_fraction=fraction, error_feedback=True)
    lost = update.astype(float) - codec.decode(codec.encode(update, 0, 1, 2))
    assert np.linalg.norm(lost) <= np.linalg.norm(update.astype(float))


@pytest.mark.parametrize("bits", [1, 2, 3, 8, 16])
def test_rounding_is_unbiased_and_uses_the_stated_levels(bits):
    values, copies = np.array([-1, -0.62, -0.001, 0, 0.3, 1], np.float32), 40_000
    codec = codec_for([values.size * copies], bits=bits)
    decoded = codec.decode(codec.encode(np.tile(values, copies), 0, 1, 0)).reshape(copies, -1).astype(float)
    step = 2 / max(2**bits - 2, 1)
    assert np.all(np.abs(decoded.mean(axis=0) - values) <= 4 * step / 2 / math.sqrt(copies))
    assert (decoded + 1) / step == pytest.approx(np.round((decoded + 1) / step), abs=0.01)


@pytest.mark.parametrize("bits", [1, 4, 11, 16])
def test_a_dense_payload_has_its_bit_width(bits):
    assert codec_for([80_000, 8000], bits=bits).byte_count == 88_000 * bits // 8 + 2 * 4


def test_sparse_indices_cost_under_a_bit_more_than_their_entropy():
    size, count = 582_026, 5820
    entropy_bits = math.log2(math.comb(size, count))
    index_bits = 8 * codec_for([size], bits=4, top_fraction=0.01).byte_count - 4 * count - 32
    assert entropy_bits < index_bits < entropy_bits + count


@pytest.mark.parametrize("pattern", ["random", "large where sampled", "all equal"])
def test_the_largest_are_found_however_they_lie(pattern):
    values = np.random.default_rng(0).standard_normal(50_000).astype(np.float32)
    if pattern == "large where sampled":
        values[::61] *= 100
    elif pattern == "all equal":
        values[:] = 1
    assert np.array_equal(largest(values, 2000), np.sort(np.argsort(-np.abs(values), kind="stable")[:2000]))


def test_a_damaged_payload_is_refused():
    codec = codec_for([1000], bits=3, top_fraction=0.1)
    payload = codec.encode(np.linspace(-1, 1, 1000, dtype=np.float32), 0, 1, 0)
    nan, zeros = np.float32("nan").tobytes(), bytes(len(payload) - 4)
    for damaged in (
        payload[:-1],
        payload + b"0",
        nan + payload[4:],
        payload[:4] + zeros,
        payload[:-39] + b"\xff" * 39,
    ):
        with pytest.raises(BadUpdateError):
            codec.decode(damaged)


def test_the_fixed_point_sum_is_the_same_in_any_order_and_grouping():
    updates = np.random.default_rng(0).standard_normal((4, 500)).astype(np.float32)
    results = set()
    for order in itertools.permutations(range(4)):
        station, node = FixedPointSum(500), FixedPointSum(500)
        for total, row in zip((station, node, node, station), order, strict=True):
            total.add(updates[row], 200)
        station.add_units(node.units)
        results.add(station.value(1e4).tobytes())
    assert len(results) == 1
    assert station.value(1e4) / 200 == pytest.approx(updates.sum(axis=0, dtype=float), abs=1e-6)
    with pytest.raises(DivergedError):
        station.value(1e12)
