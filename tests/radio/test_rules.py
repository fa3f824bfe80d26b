import json

import numpy as np
import pytest
from scipy import optimize
from support import scenario

from channel_emulator.channel import Channel
from channel_emulator.errors import InputError
from channel_emulator.transmission import Status


def rounds_of(channel, numbers, devices=range(12)):
    for number in numbers:
        sent = channel.transmit(channel.place(number, devices), 1000)
        channel.finish(sent, np.flatnonzero(sent.access.status == Status.DELIVERED).tolist())
        yield sent


def scheduled_by(scheduler, rounds):
    values = {"radio.scheduler": scheduler, "radio.subcarriers": 4, "cell.mobility": "static"}
    sent = list(rounds_of(Channel(scenario(values | {"fleet.population": "nodes"})), range(1, rounds + 1)))
    return sent, np.array([one.access.status != Status.SILENT for one in sent])


@pytest.mark.parametrize("scheduler", ["random", "round-robin", "best-channel", "proportional-fair"])
def test_scheduled_devices_get_a_sub_carrier_each_and_only_they_spend_energy(scheduler):
    for sent, chosen in zip(*scheduled_by(scheduler, 5), strict=True):
        assert sorted(sent.access.subcarrier[chosen]) == [0, 1, 2, 3]
        outside = sent.airing.interference[0, sent.access.subcarrier[chosen]]
        assert sent.access.sinr[chosen] == pytest.approx(
            (sent.placement.path_gain * sent.airing.fading)[chosen] / outside
        )
        assert sent.energy == pytest.approx(chosen * 1000 * 4 / 1e6)


def test_round_robin_gives_equal_turns():
    assert scheduled_by("round-robin", 6)[1].sum(axis=0).tolist() == [2] * 12


def test_best_channel_takes_the_strongest():
    for sent, chosen in zip(*scheduled_by("best-channel", 5), strict=True):
        gain = sent.placement.path_gain * sent.airing.fading
        assert gain[chosen].min() > gain[~chosen].max()


def test_proportional_fair_serves_everyone_at_good_moments():
    sent, chosen = scheduled_by("proportional-fair", 300)
    assert chosen.mean(axis=0).min() > 0.15 > scheduled_by("best-channel", 300)[1].mean(axis=0).min()
    assert np.array([one.airing.fading for one in sent])[chosen].mean() > 1.5


def test_min_error_power_matches_a_numerical_optimum():
    channel = Channel(scenario({"radio.scheme": "analog", "radio.power_control": "min-error"}))
    for sent in rounds_of(channel, range(1, 6)):
        gain = sent.placement.path_gain * sent.airing.fading

        def error(log_eta, gain=gain):
            return np.sum(
                (np.minimum(np.sqrt(gain / np.exp(log_eta)), 1) - 1) ** 2
            ) + channel.field.mean / np.exp(log_eta)

        best = optimize.minimize_scalar(error, bounds=(-10, 10), method="bounded").fun
        ours = np.sum((sent.access.amplitude - 1) ** 2) + channel.field.mean / sent.access.received_power
        assert ours == pytest.approx(best, rel=1e-6)
        assert sent.power.max() <= 1


def test_full_power_scales_the_sum_to_a_mean_amplitude_of_one():
    (sent,) = rounds_of(Channel(scenario({"radio.scheme": "analog", "radio.power_control": "full"})), [1])
    assert sent.power.tolist() == [1] * 12
    assert sent.access.amplitude.mean() == pytest.approx(1)


def with_rule(tmp_path, body, key="radio.scheduler", **values):
    (tmp_path / "rule.py").write_text(f"import numpy as np\ndef rule(view, step=1):\n    {body}\n")
    return Channel(scenario({key: f"{tmp_path / 'rule.py'}:rule", "fleet.population": "nodes"} | values))


def test_a_user_s_rule_keeps_its_state_and_history_through_a_restore(tmp_path):
    body = "view.state['at'] = at = view.state.get('at', 0) + step + view.deliveries.sum(); return [at % 12]"
    whole, first, second = (with_rule(tmp_path, body, **{"radio.scheduler_params.step": 5}) for _ in range(3))
    expected = [sent.access.status.tolist() for sent in rounds_of(whole, range(1, 21))]
    list(rounds_of(first, range(1, 11)))
    second.restore(json.loads(json.dumps(first.state())))
    assert [sent.access.status.tolist() for sent in rounds_of(second, range(11, 21))] == expected[10:]
    assert expected[0][5] != Status.SILENT


@pytest.mark.parametrize(
    ("key", "body", "message"),
    [
        ("radio.scheduler", "return [0, 0]", "distinct indices"),
        ("radio.scheduler", "return [99]", "distinct indices"),
        ("radio.scheduler", "return range(9)", "9 devices for 8 sub-carriers"),
        ("radio.scheduler", "return 1 / 0", "ZeroDivisionError"),
        ("radio.power_control", "return -view.gain", "finite power"),
        ("radio.power_control", "return None", "finite power"),
    ],
)
def test_a_faulty_rule_is_named(tmp_path, key, body, message):
    with pytest.raises(InputError, match=f"{key}.*{message}".replace(".*", "(?s:.*)")):
        list(rounds_of(with_rule(tmp_path, body, key), [1]))


def test_an_unknown_rule_or_parameter_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="Did you mean round-robin"):
        Channel(scenario({"radio.scheduler": "roundrobin"}))
    with pytest.raises(InputError, match=r"stride.*parameters: step"):
        with_rule(tmp_path, "return []", **{"radio.scheduler_params.stride": 1})
