"""Flower's older API, through its own server loop and `NumPyClient`."""

import numpy as np
import pytest
from flower_support import ANY_NUMBER, MemoryGrid, step_of, stepping_client
from flwr.app import Context, RecordDict
from flwr.client import NumPyClient
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import LegacyContext, Server, ServerConfig, SimpleClientManager
from flwr.server import strategy as legacy
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.workflow import DefaultWorkflow, SecAggWorkflow
from flwr.serverapp.strategy import FedAvg
from flwr.supercore.run import Run

from channel_emulator import Cell, ChannelStrategy, Radio
from channel_emulator.errors import InputError
from channel_emulator.flower.records import to_numpy, to_record
from channel_emulator.runs.folder import RunFolder

NODES = range(100, 108)


class Stepping(NumPyClient):
    def __init__(self, node):
        self.node = node

    def fit(self, parameters, config):
        weights, *batch_norm = parameters
        stepped = [np.asarray(weights + step_of(self.node, 50), np.float32)]
        if batch_norm:
            stepped += [batch_norm[0], batch_norm[1] / 10, batch_norm[2] + 1]
        return stepped, 10 + self.node % 7, {}


def grid():
    app = ClientApp(client_fn=lambda context: Stepping(context.node_id).to_client())
    made = MemoryGrid(
        NODES, lambda message: app(message, Context(1, message.metadata.dst_node_id, {}, RecordDict(), {}))
    )
    made.run = Run.create_empty(1)
    return made


def strategy_of(kind, model=None, **arguments):
    initial = ndarrays_to_parameters(model or [np.ones(50, np.float32)])
    return kind(initial_parameters=initial, fraction_evaluate=0.0, **arguments)


def fit(strategy, rounds=3):
    clients, nodes = SimpleClientManager(), grid()
    for node in NODES:
        clients.register(GridClientProxy(node, nodes, 1))
    server = Server(client_manager=clients, strategy=strategy)
    history, _ = server.fit(rounds, None)
    return parameters_to_ndarrays(server.parameters), history.metrics_distributed_fit


@pytest.mark.parametrize("scheme", ["ideal", "digital", "analog"])
def test_both_apis_go_through_the_same_channel(scheme):
    (old,), metrics = fit(ChannelStrategy(strategy_of(legacy.FedAvg), radio=Radio(scheme=scheme)))
    new = ChannelStrategy(FedAvg(**ANY_NUMBER), radio=Radio(scheme=scheme))
    result = new.start(MemoryGrid(NODES, stepping_client), to_record({"0": np.ones(50, np.float32)}), 3)
    np.testing.assert_allclose(old, to_numpy(result.arrays)["0"], atol=1e-5)
    assert metrics["channel-delivered"] == [
        (n, one["channel-delivered"]) for n, one in result.train_metrics_clientapp.items()
    ]


@pytest.mark.parametrize(
    ("kind", "arguments"), [(legacy.FedAdam, {}), (legacy.FedAvgM, {"server_momentum": 0.9})]
)
def test_batch_norm_statistics_are_found_without_names(kind, arguments):
    model = [np.ones(50, np.float32), np.zeros(4, np.float32), np.ones(4, np.float32), np.array(0)]
    strategy = ChannelStrategy(
        strategy_of(kind, model, **arguments), radio=Radio(scheme="analog", analog_scale=50.0)
    )
    (weights, mean, variance, counter), _ = fit(strategy)
    assert (counter, counter.dtype, mean.tolist()) == (3, np.int64, [0] * 4)
    assert variance == pytest.approx(np.full(4, 1e-3))
    assert np.all(weights != 1)


def test_empty_rounds_are_reported_and_recorded(tmp_path):
    hopeless = {"cell": Cell(density=1000), "radio": Radio(sir_threshold_db=60)}
    strategy = ChannelStrategy(strategy_of(legacy.FedAvg), run_folder=tmp_path, **hopeless)
    (weights,), metrics = fit(strategy)
    strategy.close()
    assert weights.tolist() == [1] * 50
    assert metrics["channel-delivered"] == metrics["channel-failed"] == [(1, 0), (2, 0), (3, 0)]
    assert (RunFolder(tmp_path).summary()["status"], len(RunFolder(tmp_path).rounds())) == ("finished", 3)


def test_what_the_channel_cannot_serve_is_refused():
    with pytest.raises(InputError, match="median"):
        ChannelStrategy(legacy.FedMedian(), radio=Radio(scheme="analog"))
    with pytest.raises(InputError, match="weaken privacy"):
        ChannelStrategy(legacy.DPFedAvgFixed(legacy.FedAvg(), 8, 1.0))
    context = LegacyContext(
        Context(1, 1, {}, RecordDict(), {}), ServerConfig(1), ChannelStrategy(strategy_of(legacy.FedAvg))
    )
    with pytest.raises(InputError, match="Secure aggregation"):
        DefaultWorkflow(fit_workflow=SecAggWorkflow(reconstruction_threshold=3))(grid(), context)
