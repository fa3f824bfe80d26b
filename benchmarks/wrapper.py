"""The station's time for a round of a user's own FedAvg, bare and wrapped. Its clients answer at once."""

import logging
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.serverapp.strategy import FedAvg

from cellfed_server.flower_internals.identity import allow_messages
from channel_emulator import ChannelStrategy, Radio

ROUNDS = 3
SIZES = ((10, 1_000), (10, 600_000), (100, 600_000), (10, 11_000_000))


class InstantGrid:
    def __init__(self, nodes: int, answer: ArrayRecord) -> None:
        self._nodes, self._answer = range(10, 10 + nodes), answer

    def get_node_ids(self) -> Iterable[int]:
        return self._nodes

    def send_and_receive(self, messages: Iterable[Message], timeout: float) -> list[Message]:
        metrics = MetricRecord({"num-examples": 1})
        return [
            Message(RecordDict({"arrays": self._answer, "metrics": metrics}), reply_to=one)
            for one in messages
        ]


def seconds_per_round(scheme: str | None, nodes: int, coefficients: int) -> float:
    initial, answer = (
        ArrayRecord([row]) for row in np.random.default_rng(0).random((2, coefficients), np.float32)
    )
    strategy: Any = FedAvg(fraction_evaluate=0.0)
    if scheme:
        strategy = ChannelStrategy(strategy, radio=Radio(scheme=scheme))
    started = time.perf_counter()
    strategy.start(InstantGrid(nodes, answer), initial, ROUNDS)
    return (time.perf_counter() - started) / ROUNDS


if __name__ == "__main__":
    allow_messages()
    logging.getLogger("flwr").setLevel(logging.ERROR)
    print("| Nodes | Coefficients | Bare FedAvg | Digital | Analog |\n" + "|---" * 5 + "|")
    for size in SIZES:
        times = (
            f"{1000 * seconds_per_round(scheme, *size):.1f} ms" for scheme in (None, "digital", "analog")
        )
        print(f"| {size[0]} | {size[1]:,} | {' | '.join(times)} |")
