"""The wrapper around each of Flower's strategies."""

import numpy as np
import pytest
from flower_support import ANY_NUMBER, MemoryGrid, model_in, reply_with, stepping_client
from flwr.serverapp import strategy as flower

from channel_emulator import Cell, ChannelStrategy, FedSGD, Radio
from channel_emulator.errors import InputError
from channel_emulator.flower.records import to_numpy, to_record

NODES = range(100, 112)
LINEAR = {
    "FedAvg": lambda: flower.FedAvg(**ANY_NUMBER),
    "FedAvgM": lambda: flower.FedAvgM(server_momentum=0.9, **ANY_NUMBER),
    "FedAdam": lambda: flower.FedAdam(**ANY_NUMBER),
    "FedAdagrad": lambda: flower.FedAdagrad(**ANY_NUMBER),
    "FedYogi": lambda: flower.FedYogi(**ANY_NUMBER),
    "FedProx": lambda: flower.FedProx(proximal_mu=0.1, **ANY_NUMBER),
    "FedSGD": lambda: FedSGD(0.1, **ANY_NUMBER),
    "client fixed": lambda: flower.DifferentialPrivacyClientSideFixedClipping(
        LINEAR["FedAvg"](), 0.1, 5.0, 12
    ),
    "client adaptive": lambda: flower.DifferentialPrivacyClientSideAdaptiveClipping(
        LINEAR["FedAvg"](), 0.1, 12
    ),
}
SINGLE = {
    "FedMedian": lambda: flower.FedMedian(**ANY_NUMBER),
    "FedTrimmedAvg": lambda: flower.FedTrimmedAvg(**ANY_NUMBER),
    "Krum": lambda: flower.Krum(num_malicious_nodes=1, **ANY_NUMBER),
    "MultiKrum": lambda: flower.MultiKrum(num_nodes_to_select=3, **ANY_NUMBER),
    "Bulyan": lambda: flower.Bulyan(num_malicious_nodes=1, **ANY_NUMBER),
    "QFedAvg": lambda: flower.QFedAvg(0.1, **ANY_NUMBER),
    "server fixed": lambda: flower.DifferentialPrivacyServerSideFixedClipping(
        LINEAR["FedAvg"](), 0.1, 0.3, 12
    ),
    "server adaptive": lambda: flower.DifferentialPrivacyServerSideAdaptiveClipping(
        LINEAR["FedAvg"](), 0.1, 12
    ),
}
EVERY = LINEAR | SINGLE


def initial():
    return {"weight": np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4), "bias": np.ones(3, np.float32)}


def by_node(replies):
    return sorted(replies, key=lambda reply: reply.metadata.src_node_id)


def final(strategy, rounds=3, client=stepping_client, model=None):
    np.random.seed(0)  # noqa: NPY002 (Flower draws its privacy noise from the global generator)
    result = strategy.start(
        MemoryGrid(NODES, client, by_node), to_record(model or initial()), num_rounds=rounds
    )
    return to_numpy(result.arrays), result.train_metrics_clientapp


@pytest.mark.parametrize("name", EVERY)
def test_the_ideal_channel_changes_nothing(name):
    bare, _ = final(EVERY[name]())
    wrapped, _ = final(ChannelStrategy(EVERY[name](), radio=Radio(scheme="ideal")))
    for key, array in bare.items():
        assert wrapped[key].dtype == np.float32
        # Flower's adaptive strategies drift into float64, and the wrapper keeps the model's type.
        np.testing.assert_allclose(wrapped[key], array, rtol=0, atol=0 if array.dtype == np.float32 else 1e-6)


@pytest.mark.parametrize(
    ("name", "scheme"), [(name, "digital") for name in EVERY] + [(name, "analog") for name in LINEAR]
)
def test_it_trains_over_the_channel(name, scheme):
    strategy = ChannelStrategy(
        EVERY[name](), cell=Cell(density=1), radio=Radio(scheme=scheme, subcarriers=32)
    )
    model, metrics = final(strategy, rounds=5)
    assert all(np.isfinite(array).all() and array.dtype == np.float32 for array in model.values())
    assert not np.array_equal(model["weight"], initial()["weight"])
    assert 0 < sum(one["channel-delivered"] for one in metrics.values()) < 5 * 12


@pytest.mark.parametrize("name", SINGLE)
def test_analog_refuses_a_strategy_that_needs_single_updates(name):
    with pytest.raises(InputError, match=r"only the sum.*needs single updates"):
        ChannelStrategy(SINGLE[name](), radio=Radio(scheme="analog"), linear=True)


def test_analog_refuses_an_unknown_strategy_until_it_is_declared_linear():
    class Mine(flower.FedAvg):
        def aggregate_train(self, server_round, replies):
            return super().aggregate_train(server_round, replies)

    with pytest.raises(InputError, match=r"Mine.*linear=True"):
        ChannelStrategy(Mine(), radio=Radio(scheme="analog"))
    declared, _ = final(ChannelStrategy(Mine(**ANY_NUMBER), radio=Radio(scheme="analog"), linear=True))
    known, _ = final(ChannelStrategy(LINEAR["FedAvg"](), radio=Radio(scheme="analog")))
    assert np.array_equal(declared["weight"], known["weight"])


@pytest.mark.parametrize("name", ["Krum", "Bulyan"])
def test_too_few_arrivals_leave_the_model_alone(name):
    model, metrics = final(ChannelStrategy(SINGLE[name](), radio=Radio(subcarriers=4)), rounds=4)
    assert 0 < max(one["channel-delivered"] for one in metrics.values()) <= 4
    assert np.array_equal(model["weight"], initial()["weight"])


@pytest.mark.parametrize("scheme", ["digital", "analog"])
def test_privacy_noise_is_calibrated_to_the_number_delivered(scheme):
    private = flower.DifferentialPrivacyClientSideFixedClipping(LINEAR["FedAvg"](), 2.0, 0.5, 12)
    strategy = ChannelStrategy(private, radio=Radio(scheme=scheme, fade_cutoff=1.0))
    model, metrics = final(
        strategy, 1, lambda message: reply_with(message, model_in(message)), {"w": np.zeros(40_000)}
    )
    delivered = metrics[1]["channel-delivered"]
    assert 0 < delivered < 8
    assert model["w"].std() == pytest.approx(2.0 * 0.5 / delivered, rel=0.02)
    assert private.num_sampled_clients == 12


def test_coarse_rounding_cannot_lengthen_a_clipped_update():
    private = flower.DifferentialPrivacyClientSideFixedClipping(LINEAR["FedAvg"](), 0.0, 1.0, 12)
    spike = {"w": np.eye(1, 10_000)[0]}
    strategy = ChannelStrategy(private, radio=Radio(bits=1))
    model, _ = final(strategy, 1, lambda message: reply_with(message, spike), {"w": np.zeros(10_000)})
    assert 0 < np.linalg.norm(model["w"]) <= 1 + 1e-9


def test_what_would_weaken_privacy_is_refused():
    with pytest.raises(InputError, match="exceed its clipping norm"):
        ChannelStrategy(LINEAR["client fixed"](), radio=Radio(scheme="analog", mask_fraction=0.1))
    accounted = SINGLE["server fixed"]()
    accounted.accountant = object()
    with pytest.raises(InputError, match="accountant"):
        ChannelStrategy(accounted)
    with pytest.raises(InputError, match=r"bn\.running_mean.*no clipping or noise"):
        final(ChannelStrategy(SINGLE["server fixed"]()), model=initial() | {"bn.running_mean": np.zeros(3)})
