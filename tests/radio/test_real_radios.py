import numpy as np
import pytest
from brute_force import assert_mean, assert_same_mean, digital_round, in_hexagon, square_of_devices
from scipy import integrate, stats
from support import scenario

from channel_emulator.channel import Channel
from channel_emulator.fading import Rician
from channel_emulator.survey import survey
from channel_emulator.transmission import Status
from channel_emulator.urban import URBAN_MODELS

LONE_DEVICE = {
    "cell.density": 0,
    "cell.radius_m": 500,
    "fleet.population": "nodes",
    "radio.noise_figure_db": 7,
}


def lone_device(values, rounds=1500, bits=10_000):
    """One device 400 m out, with noise and no interference."""
    channel = Channel(scenario(LONE_DEVICE | values))
    return [channel.transmit(channel.place(number, [0], {0: 0.8}), bits) for number in range(rounds)]


def mean_snr(exponent):
    loss_db = 32.4478 + 20 * np.log10(3.5) + 10 * exponent * np.log10(400)
    return 10 ** ((23 - loss_db - (-174 + 10 * np.log10(1e6 / 8) + 7)) / 10)


@pytest.mark.parametrize(
    ("model", "law", "expected_db"),
    [
        ("uma", "los_loss_db", [72.938, 86.236, 109.725]),
        ("uma", "nlos_loss_db", [82.513, 106.136, 144.764]),
        ("umi", "los_loss_db", [69.859, 88.412]),
    ],
)
def test_urban_path_loss_has_the_published_values(model, law, expected_db):
    ground_m = np.array([10.0, 100.0, 1000.0])[: len(expected_db)]
    assert getattr(URBAN_MODELS[model], law)(ground_m, 5e9) == pytest.approx(expected_db, abs=1e-3)


@pytest.mark.parametrize(("model", "decay_m"), [("uma", 63), ("umi", 36)])
def test_line_of_sight_comes_as_often_as_the_standard_says(model, decay_m):
    channel = Channel(scenario({"cell.radius_m": 200, "radio.path_loss": model, "radio.shadowing_db": 0}))
    gain = channel.place(1, range(5000), dict.fromkeys(range(5000), 0.5)).path_gain
    assert_mean(gain == gain.max(), 18 / 100 + np.exp(-100 / decay_m) * (1 - 18 / 100))


def test_shadowing_is_log_normal():
    channel = Channel(scenario({"radio.shadowing_db": 8}))
    gain = channel.place(1, range(5000), dict.fromkeys(range(5000), 0.5)).path_gain
    assert stats.kstest(10 * np.log10(gain * 0.5**4), "norm", (0, 8)).pvalue > 1e-4


def test_rician_fading_follows_the_rice_law():
    law, rice = Rician(4.0), stats.rice(np.sqrt(8), scale=np.sqrt(0.1))
    assert stats.kstest(np.sqrt(law.draw(np.random.default_rng(0), 20_000)), rice.cdf).pvalue > 1e-4
    assert [law.moment(order) for order in (1, 2, 3)] == pytest.approx(
        [rice.moment(order) for order in (2, 4, 6)]
    )
    inverse = integrate.quad(lambda amplitude: rice.pdf(amplitude) / amplitude**2, np.sqrt(0.1), 10)[0]
    assert law.mean_inverse_above(0.1) == pytest.approx(inverse, rel=1e-6)


def test_thermal_noise_gives_the_link_budget_s_outage():
    sent = lone_device({"radio.path_loss_exponent": 3.6})
    assert_mean([one.access.status[0] == Status.DELIVERED for one in sent], np.exp(-1 / mean_snr(3.6)))
    assert sent[0].energy[0] == pytest.approx(0.19953 * 10_000 * 8 / 1e6, rel=1e-4)


def test_each_retransmission_is_a_fresh_chance_and_costs_a_slot():
    sent = lone_device(
        {"radio.path_loss_exponent": 3.7, "radio.retransmissions": 2, "radio.retry_seconds": 0.5}
    )
    miss = 1 - np.exp(-1 / mean_snr(3.7))
    assert_mean([one.access.status[0] == Status.DELIVERED for one in sent], 1 - miss**3)
    assert_mean([one.air_seconds for one in sent], 0.08 + (miss + miss**2) * 0.58)


def test_an_adaptive_link_slows_down_and_is_late_past_the_deadline():
    adaptive = {"radio.rate": "adaptive", "radio.sir_threshold_db": -10, "radio.deadline_seconds": 0.04}
    sent, snr = lone_device(adaptive | {"radio.path_loss_exponent": 3.5}), mean_snr(3.5)
    status = np.array([one.access.status[0] for one in sent])
    needed = 2 ** (10_000 / 0.04 / 125e3) - 1
    assert_mean(status == Status.DELIVERED, np.exp(-needed / snr))
    assert_mean(status == Status.LATE, np.exp(-0.1 / snr) - np.exp(-needed / snr))
    for one in sent:
        if one.access.status[0] != Status.OUTAGE:
            shannon = 10_000 / (125e3 * np.log2(1 + snr * one.airing.fading[0]))
            assert one.air_seconds == pytest.approx(min(shannon, 0.04), rel=1e-3)


def test_an_urban_cell_has_the_law_of_drawing_every_device():
    rng, drawn, model = np.random.default_rng(2), [], URBAN_MODELS["uma"]
    for _ in range(2500):
        distance, inside = square_of_devices(rng, 2, 30)
        metres, count = 200 * distance, distance.size
        clear = rng.random(count) < model.los_probability(metres)
        loss_db = np.where(clear, model.los_loss_db(metres, 3.5e9), model.nlos_loss_db(metres, 3.5e9))
        loss_db += np.where(clear, 4, 6) * rng.standard_normal(count)
        drawn.append(
            digital_round(rng, distance, inside, rng.exponential(size=count) / 10 ** (loss_db / 10), 2, 1)
        )
    delivered, interference = np.array(drawn).T
    urban = {"cell.radius_m": 200, "radio.path_loss": "uma", "cell.area_side": 30}
    ours = survey(scenario(urban | {"cell.density": 2, "radio.subcarriers": 2}), 10_000)
    assert_same_mean(ours.delivered, delivered)
    assert stats.ks_2samp(ours.interference, interference).pvalue > 1e-4


def test_fractional_power_control_rules_the_whole_network():
    rng, drawn = np.random.default_rng(3), []
    steps = np.arange(-6, 7)
    stations = (2 * steps[:, None] + steps * complex(1, np.sqrt(3))).ravel()
    for _ in range(2500):
        x, y = rng.uniform(-6, 6, (2, rng.poisson(2 * 144)))
        own = np.abs((x + 1j * y)[:, None] - stations).min(axis=1)
        distance = np.hypot(x, y)
        gain = np.minimum(own ** (4 * 0.7), 1) * rng.exponential(size=x.size) * distance**-4.0
        drawn.append(digital_round(rng, distance, in_hexagon(x, y), gain, 2, 0.3))
    delivered, interference = np.array(drawn).T
    control = {"radio.power_control": "fractional", "radio.power_control_params.compensation": 0.7}
    cell = {
        "cell.density": 2,
        "cell.area_side": 12,
        "radio.subcarriers": 2,
        "radio.sir_threshold_db": 10 * np.log10(0.3),
    }
    ours = survey(scenario(control | cell), 10_000)
    assert_same_mean(ours.delivered, delivered)
    assert_same_mean(ours.interference, interference)


def places_at(values, air_seconds, devices=None):
    channel = Channel(scenario({"cell.mobility": "moving", "cell.radius_m": 100} | values))
    channel.air_seconds = air_seconds
    placement = channel.place(1 + int(air_seconds), devices)
    places = dict(zip(placement.occupants.devices.tolist(), placement.occupants.points, strict=True))
    return places, channel.transmit(placement, 1)


def test_moving_devices_walk_at_their_speed_and_cross_the_edge_at_the_rate_of_a_gas():
    crowd = {"cell.density": 2000, "cell.shape": "disk", "cell.speed_mps": 2}
    (before, _), (after, _) = places_at(crowd, 0), places_at(crowd, 25)
    assert [abs(after[device] - before[device]) for device in before.keys() & after] == pytest.approx(
        [0.5] * len(before.keys() & after)
    )
    overlap = (2 * np.arccos(0.25) - 0.25 * np.sqrt(4 - 0.25)) / np.pi  # of two unit disks 0.5 apart
    assert_mean([device in after for device in before], overlap)
    assert_mean([device in before for device in after], overlap)


def test_speed_runs_from_low_mobility_to_high():
    (before, first), (after, second) = (places_at({"cell.speed_mps": 0}, seconds) for seconds in (0, 50))
    assert before == after
    assert np.array_equal(first.access.sinr, second.access.sinr)
    (before, _), (after, _) = (places_at({"cell.speed_mps": 1000, "cell.density": 500}, t) for t in (0, 50))
    assert_mean([device in after for device in before], 2 * np.sqrt(3) / 12**2)


@pytest.mark.parametrize("shape", ["hexagon", "disk"])
def test_walking_nodes_stay_spread_over_the_cell(shape):
    places, _ = places_at({"cell.shape": shape, "fleet.population": "nodes"}, 777, range(4000))
    points = np.array(list(places.values()))
    assert (in_hexagon(points.real, points.imag) if shape == "hexagon" else np.abs(points) <= 1).all()
    assert_mean(np.abs(points) < 0.7, 0.49 * (np.pi / (2 * np.sqrt(3)) if shape == "hexagon" else 1))


def analog_round(values):
    channel = Channel(scenario({"radio.scheme": "analog", "cell.density": 3000} | values))
    return channel, channel.transmit(channel.place(1), 1)


def test_imperfect_estimates_misalign_the_sum():
    _, sent = analog_round({"radio.estimate_error": 0.2})
    amplitude = sent.access.amplitude[sent.access.status == Status.DELIVERED]
    rng = np.random.default_rng(4)
    estimate, error = rng.standard_normal((2, 20_000, 2)) @ np.array([1, 1j]) / np.sqrt(2)
    ratio = (np.sqrt(0.8) * estimate + np.sqrt(0.2) * error) / estimate
    assert stats.ks_2samp(amplitude, ratio.real[np.abs(estimate) ** 2 >= 0.1]).pvalue > 1e-4


def test_a_peak_power_limit_weakens_the_devices_that_it_binds():
    (_, free), (_, limited) = analog_round({}), analog_round({"radio.peak_power": 2})
    active = free.power > 0
    assert limited.power.max() == 2 < free.power.max()
    assert limited.access.amplitude[active] == pytest.approx(np.sqrt(np.minimum(2 / free.power[active], 1)))
