import json

import numpy as np
import pytest
from brute_force import assert_mean, assert_same_mean, digital_round, in_hexagon, square_of_devices
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support import ROOT, as_arguments, cellfed, scenario

from channel_emulator.channel import Channel
from channel_emulator.survey import survey
from channel_emulator.theory.radio import closed_forms, mean_inverse_poisson
from channel_emulator.transmission import Status

REFERENCE = ROOT.parent / "shared" / "reference" / "radio.json"


def transmissions(values, rounds, devices=None, size=1000):
    channel = Channel(scenario(values))
    for number in range(1, rounds + 1):
        sent = channel.transmit(channel.place(number, devices), size)
        channel.finish(sent, [])
        yield sent


@pytest.mark.parametrize(
    ("shape", "density", "side", "alpha", "subcarriers", "threshold_db"),
    [
        ("hexagon", 5, 20, 4, 8, 0),
        ("hexagon", 10, 12, 2.5, 1, -20),
        ("disk", 2, 30, 3, 4, -5),
        ("hexagon", 1, 2.5, 4, 2, 3),
        ("hexagon", 3, 6, 3, 4, 0),
    ],
)
def test_the_sampler_has_the_law_of_drawing_every_device(
    shape, density, side, alpha, subcarriers, threshold_db
):
    rng, drawn = np.random.default_rng(1), []
    for _ in range(4000):
        distance, inside = square_of_devices(rng, density, side, shape)
        gain = rng.exponential(size=distance.size) * distance**-alpha
        drawn.append(digital_round(rng, distance, inside, gain, subcarriers, 10 ** (threshold_db / 10)))
    delivered, interference = np.array(drawn).T
    cell = {"cell.shape": shape, "cell.density": density, "cell.area_side": side}
    radio = {
        "radio.path_loss_exponent": alpha,
        "radio.subcarriers": subcarriers,
        "radio.sir_threshold_db": threshold_db,
    }
    ours = survey(scenario(cell | radio), 20_000)
    assert_same_mean(ours.delivered, delivered)
    assert_same_mean(ours.delivered**2, delivered**2)
    assert_same_mean(ours.delivered == 0, delivered == 0)
    assert stats.ks_2samp(ours.interference, interference).pvalue > 1e-4


@pytest.mark.parametrize("alpha", [2.05, 2.5, 3, 4, 6])
@pytest.mark.parametrize("outage", ["shared", "independent"])
def test_the_unbounded_plane_is_right_at_every_exponent(alpha, outage):
    """The Laplace transform of the interference, integrated numerically."""
    density, subcarriers, threshold = 2, 4, 0.5
    near = integrate.quad(lambda v: v / (1 + v**alpha), 0, 1)[0]
    far = integrate.quad(lambda w: 1 / (1 + w**alpha), 0, 1, weight="alg", wvar=(alpha - 3, 0))[0]
    exponent = 2 * np.pi * density / subcarriers * threshold ** (2 / alpha) * (near + far)
    expected = density * integrate.quad(lambda r: 2 * np.pi * r * np.exp(-exponent * r**2), 0, 1)[0]
    settings = scenario(
        {
            "cell.shape": "disk",
            "cell.density": density,
            "radio.subcarriers": subcarriers,
            "radio.outage": outage,
        }
        | {"radio.path_loss_exponent": alpha, "radio.sir_threshold_db": 10 * np.log10(threshold)}
    )
    measured = survey(settings, 40_000)
    assert_mean(measured.delivered, expected)
    assert_mean(measured.interference, 2 * np.pi * density / subcarriers / (alpha - 2))
    theory = closed_forms(settings, 1)
    assert theory["mean_delivered"] == pytest.approx(expected, rel=1e-6)
    if outage == "independent":
        assert_mean(measured.delivered == 0, np.exp(-expected))
        assert theory["p_empty"] == pytest.approx(np.exp(-expected))


@pytest.mark.skipif(not REFERENCE.exists(), reason="the reference values are not beside the checkout")
@pytest.mark.parametrize("index", range(8))
def test_the_command_agrees_with_the_reference_values(index):
    case, rounds = json.loads(REFERENCE.read_text())[index], 50_000
    answer = json.loads(cellfed("channel", "--json", "--rounds", rounds, *as_arguments(case["set"])).stdout)
    for key, value in case["theory"].items():
        tolerance = 1e-3 if key == "upload_seconds" else 1e-4
        assert answer["theory"][key] == (None if value is None else pytest.approx(value, rel=tolerance))
    same = survey(scenario(case["set"]), rounds)
    samples = {
        "mean_delivered": same.delivered,
        "var_delivered": (same.delivered - same.delivered.mean()) ** 2,
        "p_empty": same.delivered == 0,
        "mean_interference": same.interference,
    }
    for key, reference in case["brute_force"].items():
        error = np.hypot(reference["standard_error"], np.std(samples[key]) / np.sqrt(rounds))
        assert abs(answer["measured"][key] - reference["value"]) <= 4 * error + 1e-4


def test_single_rounds_as_training_draws_them_have_the_same_law():
    counts = [np.sum(sent.access.status == Status.DELIVERED) for sent in transmissions({}, 1500)]
    assert_mean(counts, closed_forms(scenario(), 1)["mean_delivered"])


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"cell.shape": "disk", "radio.path_loss_exponent": 3, "radio.fade_cutoff": 0.5, "cell.radius": 2},
        {"radio.rician_k_db": 6, "radio.shadowing_db": 4},
        {"cell.radius_m": 200, "radio.path_loss": "umi"},
    ],
)
def test_analog_devices_spend_the_mean_power_allowed(values):
    settings = scenario({"radio.scheme": "analog", "radio.subcarriers": 1} | values)
    measured = survey(settings, 20_000)
    assert_mean(measured.transmit_power, settings.cell.density * settings.cell.area)


def test_analog_devices_all_arrive_with_the_same_power():
    eta = 1 / (special.exp1(0.1) / 3)  # E[r⁴] = 1/3 on the unit disk
    for sent in transmissions({"radio.scheme": "analog", "cell.shape": "disk"}, 20):
        active = sent.access.status == Status.DELIVERED
        assert np.array_equal(active, sent.airing.fading >= 0.1)
        arriving = sent.power * sent.airing.fading * sent.placement.distance**-4.0
        assert arriving[active] == pytest.approx(eta)
        assert sent.air_seconds == pytest.approx(1000 * 8 / 1e6)


def test_devices_fill_the_hexagon_evenly():
    points = Channel(scenario({"cell.density": 10_000})).place(1).occupants.points
    assert in_hexagon(points.real, points.imag).all()
    assert_mean(np.abs(points) <= 1, np.pi / (2 * np.sqrt(3)))
    assert stats.chisquare(np.histogram(np.angle(points), 12, (-np.pi, np.pi))[0]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("mobility", "same_places", "same_fading"),
    [("high", False, False), ("static", True, False), ("low", True, True)],
)
def test_what_each_mobility_keeps(mobility, same_places, same_fading):
    first, second = transmissions({"cell.mobility": mobility}, 2)
    for kept in (
        lambda sent: sent.placement.occupants.points,
        lambda sent: sent.placement.occupants.devices[:1],
        lambda sent: sent.placement.interferers.distance,
    ):
        assert np.array_equal(kept(first), kept(second)) == same_places
    assert np.array_equal(first.access.sinr, second.access.sinr) == same_fading
    assert np.array_equal(first.access.subcarrier, second.access.subcarrier) == same_fading


def test_a_node_keeps_its_place_and_fading_when_others_come_and_go():
    (few,) = transmissions({"cell.mobility": "low"}, 1, devices=[1, 3])
    (many,) = transmissions({"cell.mobility": "low"}, 1, devices=range(9))
    assert np.array_equal(few.placement.occupants.points, many.placement.occupants.points[[1, 3]])
    assert np.array_equal(few.airing.fading, many.airing.fading[[1, 3]])


@given(
    st.integers(0, 2**40), st.floats(-30, 30), st.floats(0, 20), st.sampled_from(["shared", "independent"])
)
def test_raising_the_threshold_never_delivers_more_from_the_same_cell(seed, threshold_db, rise_db, outage):
    def delivered(decibels):
        (sent,) = transmissions({"seed": seed, "radio.sir_threshold_db": decibels, "radio.outage": outage}, 1)
        return set(sent.placement.occupants.points[sent.access.status == Status.DELIVERED])

    assert delivered(threshold_db + rise_db) <= delivered(threshold_db)


@pytest.mark.parametrize("mean", [1e-6, 0.3, 7, 400])
def test_the_mean_inverse_count_is_the_exponential_integral(mean):
    series = special.expi(mean) - np.log(mean) - np.euler_gamma
    assert mean_inverse_poisson(mean) == pytest.approx(series / np.expm1(mean), rel=1e-7)


def test_no_closed_form_is_shown_beside_another_radio():
    for values in ({"radio.rician_k_db": 3}, {"radio.scheduler": "random"}, {"fleet.population": "nodes"}):
        theory = closed_forms(scenario(values), 1000)
        assert theory["mean_delivered"] is theory["success_probability"] is theory["p_empty_poisson"] is None
