"""Federated SGD: each device replies with one gradient, and the server takes the step."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from channel_emulator.arrays import NamedArrays
from channel_emulator.flower.records import to_numpy, to_record


class FedSGD(FedAvg):
    """w ← w − μ·ĝ, where ĝ is the replies' mean weighted by sample counts.

    Replies hold gradients where FedAvg's hold weights. `learning_rate` may be changed between rounds.
    Other arguments are FedAvg's.
    """

    def __init__(self, learning_rate: float = 0.1, **fedavg_arguments: Any) -> None:
        super().__init__(**fedavg_arguments)
        self.learning_rate = learning_rate

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._weights = arrays
        return super().configure_train(server_round, arrays, config, grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        gradient, metrics = super().aggregate_train(server_round, replies)
        if gradient is None:
            return None, metrics
        return to_record(self.step(to_numpy(self._weights), to_numpy(gradient))), metrics

    def step(self, weights: NamedArrays, gradient: NamedArrays) -> NamedArrays:
        return weights | {
            key: np.subtract(weights[key], self.learning_rate * slope, out=np.empty_like(weights[key]))
            for key, slope in gradient.items()
        }
