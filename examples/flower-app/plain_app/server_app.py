"""An ordinary ServerApp, but for the statement that wraps its strategy."""

import numpy as np
from flwr.app import ArrayRecord, Context, MetricRecord
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

from channel_emulator import Cell, ChannelStrategy, Radio
from plain_app import task

app = ServerApp()


def evaluate(server_round: int, arrays: ArrayRecord) -> MetricRecord:
    return MetricRecord({"accuracy": task.accuracy(arrays.to_numpy_ndarrays()[0], *task.samples(0, 2000))})


@app.main()
def main(grid: Grid, context: Context) -> None:
    config = context.run_config
    strategy = ChannelStrategy(
        FedAvg(fraction_evaluate=0.0),
        cell=Cell(density=1),
        radio=Radio(scheme=config["scheme"]),
        run_folder=str(config["run-folder"]) or None,
    )
    strategy.start(grid, ArrayRecord([np.zeros(task.FEATURES)]), int(config["rounds"]), evaluate_fn=evaluate)
