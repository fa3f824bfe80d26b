import math

import numpy as np
import pytest
from scipy import special, stats

from channel_emulator.theory.counts import binomial, mean_inverse_binomial, observed, poisson

MEANS = [1e-6, 1e-3, 0.5, 7, 300, 1e5]


@pytest.mark.parametrize("mean", MEANS)
def test_poisson_is_scipys(mean):
    law = poisson(mean)
    whole = law.probabilities()
    assert whole == pytest.approx(stats.poisson.pmf(np.arange(whole.size), mean), rel=1e-8, abs=1e-30)
    assert (law.mean, law.variance) == pytest.approx((mean, mean), rel=1e-9)


@pytest.mark.parametrize("mean", [0.1, 2, 40])
def test_poisson_mean_inverse_is_the_exponential_integral_form(mean):
    expected = (special.expi(mean) - math.log(mean) - np.euler_gamma) / math.expm1(mean)
    assert poisson(mean).mean_inverse() == pytest.approx(expected, rel=1e-12)


def test_poisson_mean_inverse_at_the_extremes():
    assert 1 - poisson(1e-6).mean_inverse() == pytest.approx(1e-6 / 4, rel=1e-5)
    assert poisson(1e5).mean_inverse() == pytest.approx(1e-5 + 1e-10, rel=1e-9)
    assert poisson(1e5).mean_inverse(2) == pytest.approx(1e-10 + 3e-15, rel=1e-8)
    assert poisson(0).is_always_empty


@pytest.mark.parametrize(("trials", "hit"), [(1, 0.3), (8, 1e-7), (8, 0.61), (4096, 0.5)])
def test_binomial_is_scipys(trials, hit):
    law = binomial(trials, math.log1p(-hit))
    whole = law.probabilities()
    assert whole == pytest.approx(stats.binom.pmf(np.arange(whole.size), trials, hit), rel=1e-8, abs=1e-30)
    assert law.variance == pytest.approx(trials * hit * (1 - hit), rel=1e-9)


@pytest.mark.parametrize(("trials", "hit"), [(5, 0.2), (1999, 0.5), (2001, 0.5), (10**5, 0.0101), (50, 1.0)])
def test_mean_inverse_binomial_on_both_sides_of_the_series(trials, hit):
    counts = np.arange(1, trials + 1)
    weights = stats.binom.pmf(counts, trials, hit)
    log_miss = math.log1p(-hit) if hit < 1 else -math.inf
    assert mean_inverse_binomial(trials, log_miss) == pytest.approx(
        weights @ (1 / counts) / weights.sum(), 1e-10
    )


def test_very_many_trials_that_rarely_hit_are_poisson():
    assert mean_inverse_binomial(10**25, -3e-25) == pytest.approx(poisson(3).mean_inverse(), rel=1e-12)


def test_observed_law():
    law = observed(np.array([0, 1, 1, 4]), "seen")
    assert law.probabilities() == pytest.approx([0.25, 0.5, 0, 0, 0.25])
    assert (law.mean, law.variance, law.mean_inverse()) == pytest.approx((1.5, 2.25, 0.75))
    assert observed(np.array([2]), "seen").p_empty == 0
