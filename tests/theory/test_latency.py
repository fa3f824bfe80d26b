import math
import re

import numpy as np
import pytest
from scipy import special, stats
from support import scenario

from channel_emulator.errors import InputError
from channel_emulator.theory.assumptions import Constants, Criterion
from channel_emulator.theory.convergence import Convergence
from channel_emulator.theory.counts import poisson
from channel_emulator.theory.delivery import exact_delivery
from channel_emulator.theory.latency import convergence_of, latency_bound

CONSTANTS = Constants(smoothness=2, loss_gap=1.5, gradient_variance=4, gradient_power=9, gradient_peak=0.5)
COEFFICIENTS = 100
SPARSE_LOW = {"cell.mobility": "low", "cell.density": 1, "radio.subcarriers": 1}


def bound_of(values, criterion=None, fixed_data=False):
    cell = scenario(values)
    delivery = exact_delivery(cell, 10**6, effort=0.01)
    return latency_bound(cell, delivery, COEFFICIENTS, CONSTANTS, criterion or Criterion(), fixed_data)


def poisson_mean(function, mean):
    counts = np.arange(1, 200)
    return stats.poisson.pmf(counts, mean) @ function(counts) / -math.expm1(-mean)


@pytest.mark.parametrize("mobility", ["low", "high"])
def test_the_bound_and_n_star_against_a_plain_search(mobility):
    mean, criterion = 1.7, Criterion(epsilon=5, delta=0.3)
    p_empty, c = math.exp(-mean), 6 + 4 * poisson_mean(lambda k: 1 / k, mean)
    convergence = Convergence(CONSTANTS, poisson(mean), mobility)
    for rounds in range(1, 1000):
        used = np.arange(1, rounds + 1)
        high_q = math.sqrt(stats.binom.pmf(used, rounds, 1 - p_empty) @ (1 / used) / (1 - p_empty**rounds))
        q, never = (rounds**-0.5, p_empty) if mobility == "low" else (high_q, p_empty**rounds)
        assert convergence.gradient_bound(rounds) == pytest.approx(c * q)
        assert convergence.learning_rate(rounds) == pytest.approx(q / 2)
        if (1 - never) * c * q / 5 + never <= 0.3:
            break
    assert convergence.least_rounds(criterion) == rounds


@pytest.mark.parametrize(("scale", "power"), [("auto", 9), (0.2, COEFFICIENTS * 0.04)])
def test_analog_adds_its_interference(scale, power):
    cell = scenario(
        SPARSE_LOW | {"radio.scheme": "analog", "cell.shape": "disk", "radio.analog_scale": scale}
    )
    mean, interference, received = math.pi * math.exp(-0.1), math.pi, 3 / special.exp1(0.1)
    c = 6 + poisson_mean(lambda k: 4 / k + power * interference / received / k**2, mean)
    convergence = convergence_of(cell, exact_delivery(cell, 1), COEFFICIENTS, CONSTANTS)
    assert convergence.gradient_bound(400) == pytest.approx(c / 20)


def test_rounding_adds_to_the_variance_and_fixed_data_sets_a_floor():
    cell = scenario(SPARSE_LOW | {"radio.bits": 2})
    arguments = cell, exact_delivery(cell, 1), COEFFICIENTS, CONSTANTS
    rounding = COEFFICIENTS * 0.25**2
    assert convergence_of(*arguments).gradient_bound(100) == pytest.approx((6 + 4 + rounding) / 10)
    assert convergence_of(*arguments, True).gradient_bound(100) == pytest.approx((6 + rounding) / 10 + 4)
    assert convergence_of(*arguments).gradient_bound(100, learning_rate=0.6) == math.inf


def test_latency_is_rounds_times_the_slot():
    bound = bound_of({})
    assert bound.air_seconds == pytest.approx(8 * bound.rounds)


@pytest.mark.parametrize("scheme", ["digital", "analog"])
def test_the_bound_falls_with_density_over_eleven_decades(scheme):
    rounds = [
        bound_of({"radio.scheme": scheme, "cell.density": mean / 3.5}).rounds
        for mean in np.logspace(-6, 5, 12)
    ]
    assert rounds == sorted(rounds, reverse=True)
    assert rounds[0] == pytest.approx((10 / 0.01) ** 2 / (2e-6 * math.sqrt(3) / 3.5), rel=0.11)
    assert rounds[-1] >= (6 / 0.01) ** 2


def test_the_remedy_for_empty_cells_works():
    bound = bound_of(SPARSE_LOW)
    assert (bound.rounds, bound.air_seconds) == (None, None)
    share = float(re.search(r"a share ([\d.]+) of cells", bound.reason)[1])
    assert bound_of(SPARSE_LOW, Criterion(delta=share - 1e-4)).rounds is None
    assert bound_of(SPARSE_LOW, Criterion(delta=share + 1e-4)).rounds > 0
    assert bound_of(SPARSE_LOW | {"cell.mobility": "high"}).rounds > 0


def test_the_remedy_for_fixed_data_works():
    low = {"cell.mobility": "low"}
    epsilon = float(re.search(r"epsilon above ([\d.]+),", bound_of(low, fixed_data=True).reason)[1])
    assert bound_of(low, Criterion(epsilon * 0.999), True).rounds is None
    assert bound_of(low, Criterion(epsilon * 1.001), True).rounds > 0


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"cell.density": 0}, "No round delivers"),
        ({"radio.deadline_seconds": 1}, "No round delivers"),
        ({"cell.mobility": "static"}, "static"),
        ({"radio.top_fraction": 0.1}, "top_fraction"),
        ({"radio.scheme": "analog", "radio.mask_fraction": 0.5}, "mask_fraction"),
        ({"radio.scheme": "analog", "radio.estimate_error": 0.1}, "estimate_error"),
        ({"radio.scheme": "analog", "radio.power_control": "min-error"}, "truncated inversion"),
        ({"learning.local_steps": 2}, "local training"),
        ({"learning.partition": "position"}, "position"),
        ({"radio.scheduler": "random", "cell.mobility": "low"}, "scheduler"),
    ],
)
def test_no_figure_is_given_outside_the_theory(values, reason):
    bound = bound_of(values)
    assert (bound.rounds, bound.air_seconds) == (None, None)
    assert reason in bound.reason


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Constants, "smoothness", 0),
        (Constants, "gradient_variance", -1),
        (Criterion, "epsilon", math.nan),
        (Criterion, "delta", 1),
    ],
)
def test_impossible_assumptions_are_refused(kind, name, value):
    with pytest.raises(InputError, match=name.replace("_", "-")):
        kind(**{name: value})
