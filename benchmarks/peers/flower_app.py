"""A stock Flower app, for the simulation and for stock SuperNodes."""

from collections.abc import Iterable
from functools import cache

import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

from benchmarks.peers.task import LEARNING_RATE, SETTINGS, build_model, device_data, stamp_round

client, server = ClientApp(), ServerApp()
kept_model = cache(build_model)


@client.train()
def train(message: Message, context: Context) -> Message:
    torch.set_num_threads(1)  # there is a client on each core
    model, (inputs, labels) = kept_model(), device_data(int(context.node_config["partition-id"]))
    model.load_state_dict(message.content.array_records["arrays"].to_torch_state_dict())
    model.zero_grad()
    torch.nn.functional.cross_entropy(model(inputs), labels).backward()
    with torch.no_grad():  # torch.optim would cost a fresh process a second of imports
        for parameter in model.parameters():
            parameter.sub_(parameter.grad, alpha=LEARNING_RATE)
    metrics = MetricRecord({"num-examples": len(labels)})
    return Message(
        RecordDict({"arrays": ArrayRecord(model.state_dict()), "metrics": metrics}), reply_to=message
    )


class Dropping(FedAvg):
    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        replies = list(replies)
        if len(replies) != SETTINGS.devices or any(reply.has_error() for reply in replies):
            raise RuntimeError("A client failed, so this round's time would mean nothing.")
        aggregated = super().aggregate_train(server_round, replies[: SETTINGS.kept])
        stamp_round()
        return aggregated


@server.main()
def main(grid: Grid, context: Context) -> None:
    count = SETTINGS.devices
    strategy = Dropping(fraction_evaluate=0.0, min_train_nodes=count, min_available_nodes=count)
    strategy.start(grid, ArrayRecord(build_model().state_dict()), SETTINGS.rounds)
