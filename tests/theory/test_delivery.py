import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize
from support import scenario

from channel_emulator.errors import InputError
from channel_emulator.settings import Radio
from channel_emulator.survey import survey
from channel_emulator.theory.delivery import exact_delivery, noise_ratio, paper_delivery
from channel_emulator.theory.dense import dense_best_threshold_db, dense_mean_delivered
from channel_emulator.theory.radio import mean_delivered

STANDARD_ERRORS = 4.5
BELOW_0_DB = {"radio.sir_threshold_db": -6, "radio.subcarriers": 2}


def cells_of(delivery):
    return int(delivery.law.label.removeprefix("sampled from ").removesuffix(" cells").replace(",", ""))


@pytest.mark.parametrize(
    ("values", "label"),
    [
        ({"radio.subcarriers": 3, "cell.density": 1}, "binomial"),
        ({"radio.outage": "independent", **BELOW_0_DB}, "Poisson"),
        ({"radio.scheme": "analog", "cell.density": 1, "radio.subcarriers": 1}, "Poisson"),
        (BELOW_0_DB, "sampled"),
        ({"cell.density": 0.1, **BELOW_0_DB}, "sampled"),
        ({"cell.density": 60, **BELOW_0_DB}, "sampled"),
    ],
)
def test_the_exact_law_is_what_the_channel_delivers(values, label):
    cells, law = 4000, exact_delivery(scenario(values), 1).law
    delivered = survey(scenario(values | {"seed": 1}), cells).delivered
    assert law.label.startswith(label)
    for count, chance in enumerate(law.probabilities()):
        error = math.sqrt((2 if label == "sampled" else 1) * (chance * (1 - chance) + 1 / cells) / cells)
        assert abs(np.mean(delivered == count) - chance) < STANDARD_ERRORS * error


def test_the_papers_law_has_the_right_mean_and_too_many_empty_rounds():
    cell = scenario({"cell.shape": "disk", "cell.density": 1, "radio.subcarriers": 1})
    paper, exact = paper_delivery(cell, 1).law, exact_delivery(cell, 1).law
    assert paper.mean == pytest.approx(exact.mean)
    assert (paper.p_empty, exact.p_empty) == pytest.approx((0.5315, 0.3680), abs=1e-4)


@pytest.mark.parametrize("in_cell", [1e-6, 1e-2, 1e5])
@pytest.mark.parametrize("values", [{}, BELOW_0_DB, {"radio.scheme": "analog"}])
def test_the_law_keeps_its_mean_from_sparse_cells_to_crowded_ones(values, in_cell):
    cell = scenario(values | {"cell.density": in_cell / (2 * math.sqrt(3))})
    law, mean = exact_delivery(cell, 1).law, mean_delivered(cell.cell, cell.radio)
    error = math.sqrt(law.variance / 4000) if values is BELOW_0_DB and in_cell > 1 else 0
    assert law.mean == pytest.approx(mean, rel=1e-9, abs=STANDARD_ERRORS * error)
    assert law.probabilities().sum() == pytest.approx(1)


def test_another_radio_is_sampled_and_has_no_poisson_law():
    scheduled = scenario(
        {"radio.scheduler": "best-channel", "radio.rate": "adaptive", "radio.subcarriers": 2}
    )
    delivery = exact_delivery(scheduled, 10**6, effort=0.2)
    sample = survey(scheduled, cells_of(delivery), 10**6)
    assert delivery.law.mean == pytest.approx(sample.delivered.mean())
    assert delivery.round_seconds == pytest.approx(sample.upload_seconds.mean())
    with pytest.raises(InputError, match="does not apply"):
        paper_delivery(scheduled, 1)


def test_costly_cells_are_sampled_less_and_effort_samples_more():
    def cells(values, effort=0.1):
        return cells_of(exact_delivery(scenario(values), 1, effort=effort))

    rician = {"radio.rician_k_db": 3}
    assert (cells(rician, 1), cells(rician, 2)) == (4000, 8000)
    assert 800 < cells(rician) < 4000
    costly = [{"radio.rate": "adaptive"}, {"radio.shadowing_db": 8}, {"cell.density": 1000}]
    assert all(8 < cells(rician | values) < 200 for values in costly)


def test_the_nodes_population_is_sampled_over_its_devices():
    nodes = scenario({"fleet.population": "nodes", "radio.scheme": "ideal"})
    assert exact_delivery(nodes, 1, range(3), effort=0.01).law.probabilities().tolist() == [0, 0, 0, 1]
    with pytest.raises(InputError, match="needs its devices"):
        exact_delivery(nodes, 1)


def test_air_time_counts_computing_and_broadcast():
    values = {"radio.scheme": "analog", "radio.compute_seconds": 2, "radio.broadcast_seconds": 0.5}
    assert exact_delivery(scenario(values), 10**6).round_seconds == pytest.approx(8 + 2.5)


def test_noise_ratio_of_another_propagation_meets_the_papers():
    values = {"radio.scheme": "analog", "cell.radius_m": 100}
    with_faint_noise = scenario(values | {"radio.noise_figure_db": 0, "radio.transmit_power_dbm": 60})
    assert noise_ratio(with_faint_noise) == pytest.approx(noise_ratio(scenario(values)), rel=1e-3)
    assert noise_ratio(scenario()) == 0


@pytest.mark.parametrize("exponent", [2.5, 4, 6])
def test_the_dense_limit(exponent):
    crowded = scenario(
        {"cell.density": 1e4, "radio.path_loss_exponent": exponent, "radio.sir_threshold_db": 3}
    )
    assert dense_mean_delivered(crowded.radio) == pytest.approx(mean_delivered(crowded.cell, crowded.radio))

    def air_time(decibels):
        radio = Radio(subcarriers=1, path_loss_exponent=exponent, sir_threshold_db=float(decibels))
        return 1 / dense_mean_delivered(radio) / math.log2(1 + radio.sir_threshold)

    best = optimize.minimize_scalar(air_time, bounds=(0, 40)).x
    assert dense_best_threshold_db(exponent) == pytest.approx(best, abs=1e-3)


def test_the_theory_needs_neither_torch_nor_flower():
    code = "import sys, channel_emulator.theory.latency; print({'torch', 'flwr'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
