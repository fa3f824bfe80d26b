"""Train F(w) = ‖w‖²/2 through the real wrapper. There L = 1, Δ = ‖w₀‖²/2 and ‖∇F‖² = ‖w‖², all exactly."""

import logging
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from flower_support import MemoryGrid, model_in, reply_with
from support import scenario

from channel_emulator import ChannelStrategy
from channel_emulator.flower.fedsgd import FedSGD
from channel_emulator.flower.records import to_numpy, to_record
from channel_emulator.theory.assumptions import Constants
from channel_emulator.theory.convergence import Convergence
from channel_emulator.theory.delivery import exact_delivery
from channel_emulator.theory.latency import convergence_of

SIZE, ROUNDS = 256, 16
STANDARD_ERRORS = 4
# Each error is ±√(σ²/S) in every coefficient, so its variance is exact, and 16-bit rounding adds under 1e-7.
CONSTANTS = Constants(smoothness=1, loss_gap=0.5, gradient_variance=25, gradient_peak=1)
DIGITAL = {"cell.density": 2, "radio.subcarriers": 4}
ANALOG = {"radio.scheme": "analog", "radio.analog_scale": 0.3, "radio.subcarriers": 2, "cell.density": 1}
# Half of these cells deliver one device, and the others none.
SPARSE = {"cell.density": 0.35, "radio.subcarriers": 1}
LOW = {"cell.mobility": "low"}
SETTINGS = {
    "digital": (DIGITAL, 12),
    "digital, sparser": (DIGITAL | {"cell.density": 0.3}, 12),
    "digital, higher threshold": (DIGITAL | {"radio.sir_threshold_db": 12}, 12),
    "digital, lower threshold": (DIGITAL | {"radio.sir_threshold_db": -10}, 8),
    "digital, low": (DIGITAL | LOW, 24),
    "analog": (ANALOG, 16),
    "analog, denser": (ANALOG | {"cell.density": 3}, 6),
    "analog, low": (ANALOG | LOW, 24),
    "sparse": (SPARSE, 24),
    "sparse, low": (SPARSE | LOW, 32),
}


@dataclass(frozen=True)
class Measured:
    theory: Convergence
    means: np.ndarray
    """ḡ of each cell, or NaN if it never delivered."""

    @property
    def mean(self):
        return np.nanmean(self.means)

    @property
    def error(self):
        return np.nanstd(self.means, ddof=1) / math.sqrt(np.isfinite(self.means).sum())

    def missed(self, epsilon):
        return np.mean(~(self.means <= epsilon))


@pytest.fixture(autouse=True)
def quiet_flower(caplog):
    caplog.set_level(logging.ERROR, "flwr")


def train_cell(cell, seed, rounds, learning_rate, fixed_data):
    """The wrapper has one device a node, so the grid offers a Poisson number of nodes."""
    rng, norms = np.random.default_rng(seed), []

    def client(message):
        source = np.random.default_rng([seed, message.metadata.dst_node_id]) if fixed_data else rng
        error = source.choice([-1, 1], SIZE) * math.sqrt(CONSTANTS.gradient_variance / SIZE)
        return reply_with(message, {"w": model_in(message)["w"] + error})

    def before_round(done, arrays):
        norms.append(np.sum(to_numpy(arrays)["w"] ** 2))
        if done == 0 or cell.cell.mobility == "high":
            grid.node_ids = list(range(1, 1 + rng.poisson(cell.cell.density * cell.cell.area)))

    grid = MemoryGrid([], client)
    inner = FedSGD(learning_rate, min_train_nodes=0, min_available_nodes=0, fraction_evaluate=0.0)
    strategy = ChannelStrategy(inner, cell=cell.cell, radio=cell.radio, seed=seed)
    first = to_record({"w": np.full(SIZE, math.sqrt(2 * CONSTANTS.loss_gap / SIZE))})
    metrics = strategy.start(grid, first, rounds, evaluate_fn=before_round).train_metrics_clientapp
    used = [norms[number - 1] for number, one in metrics.items() if one["channel-delivered"]]
    return np.mean(used) if used else np.nan


@cache
def measure(name, rounds=ROUNDS, fixed_data=False, cells=None):
    values, usual_cells = SETTINGS[name]
    cell = scenario(values)
    theory = convergence_of(cell, exact_delivery(cell, 1), SIZE, CONSTANTS, fixed_data)
    step = theory.learning_rate(rounds)
    means = [train_cell(cell, seed, rounds, step, fixed_data) for seed in range(cells or usual_cells)]
    return Measured(theory, np.array(means))


def expected_mean(theory):
    """Each non-empty round takes E‖w‖² to (1 − μ)²·E‖w‖² + μ²·V."""
    step, norms = theory.learning_rate(ROUNDS), [2 * CONSTANTS.loss_gap]
    while len(norms) < ROUNDS:
        norms.append((1 - step) ** 2 * norms[-1] + step**2 * theory.fresh_variance)
    used = np.arange(1, ROUNDS + 1)
    hit = 1 if theory.mobility == "low" else theory.law.p_nonempty
    chances = [math.comb(ROUNDS, n) * hit**n * (1 - hit) ** (ROUNDS - n) for n in used.tolist()]
    return np.average(np.cumsum(norms) / used, weights=chances)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_bounds_hold_and_their_variance_is_the_real_one(name):
    measured = measure(name)
    bound = measured.theory.gradient_bound(ROUNDS)
    assert measured.mean <= bound
    assert abs(measured.mean - expected_mean(measured.theory)) < STANDARD_ERRORS * measured.error
    for epsilon in (1.25 * bound, 2 * bound):
        assert measured.missed(epsilon) <= measured.theory.miss_bound(ROUNDS, epsilon) < 1


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("digital", "digital, sparser"),
        ("digital", "digital, higher threshold"),
        ("digital, lower threshold", "digital"),
        ("analog, denser", "analog"),
        ("sparse, low", "sparse"),
    ],
)
def test_the_gradient_norm_moves_as_the_bound_does(better, worse):
    better, worse = measure(better), measure(worse)
    assert better.theory.gradient_bound(ROUNDS) < worse.theory.gradient_bound(ROUNDS)
    assert worse.mean - better.mean > 2 * math.hypot(better.error, worse.error)


def test_only_under_low_mobility_do_cells_miss_any_goal():
    low, high, generous = measure("sparse, low"), measure("sparse"), 1e6
    p_empty = low.theory.law.p_empty
    assert low.theory.miss_bound(ROUNDS, generous) == pytest.approx(p_empty, abs=1e-4)
    error = math.sqrt(p_empty * (1 - p_empty) / low.means.size)
    assert abs(low.missed(generous) - p_empty) < STANDARD_ERRORS * error
    assert high.missed(generous) == 0
    assert high.theory.miss_bound(ROUNDS, generous) < 1e-4


@pytest.mark.parametrize("name", ["sparse, low", "digital, low", "analog, low"])
def test_fixed_data_breaks_the_papers_bound_and_keeps_its_own(name):
    rounds = 36
    measured = measure(name, rounds, fixed_data=True, cells=12)
    papers = measure(name).theory.gradient_bound(rounds)
    assert papers < measured.mean <= measured.theory.gradient_bound(rounds)
