"""The channel as a Flower Message-API strategy."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.server.strategy import Strategy as LegacyStrategy
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result, Strategy

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import BadUpdateError
from channel_emulator.flower.legacy import LegacyChannelStrategy
from channel_emulator.flower.records import to_numpy, to_record
from channel_emulator.flower.wrapper import ChannelWrapper
from channel_emulator.uplink import RoundOutcome


class ChannelStrategy(ChannelWrapper, Strategy):
    """Wraps a strategy, so that it sees only what the uplink delivers. `ChannelWrapper` has the arguments.

    A strategy of the older `flwr.server.strategy` API gives a wrapper of that API.
    """

    strategy: Strategy

    def __new__(cls, strategy: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(strategy, LegacyStrategy):
            return LegacyChannelStrategy(strategy, *arguments, **keywords)
        return super().__new__(cls)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._open(to_numpy(arrays))
        messages = list(self.strategy.configure_train(server_round, self._trainable(arrays), config, grid))
        invited = self._invite(
            server_round, grid.get_node_ids(), {one.metadata.dst_node_id for one in messages}
        )
        messages = [message for message in messages if message.metadata.dst_node_id in invited]
        trainable = self.uplink.layout.trainable.shapes.keys()
        for message in messages:
            for name, record in list(message.content.array_records.items()):
                if len(record) < len(arrays) and set(record) == trainable:
                    message.content[name] = ArrayRecord({key: record.get(key, arrays[key]) for key in arrays})
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        accepted: dict[int, tuple[Message, str]] = {}
        # In device order, so that the result does not depend on who answered first.
        for reply in sorted(replies, key=lambda reply: self._devices[reply.metadata.src_node_id]):
            device = self._devices[reply.metadata.src_node_id]
            try:
                accepted[device] = reply, self._accept(device, reply)
            except BadUpdateError as error:
                self.uplink.fail(device, str(error))
        outcome = self.uplink.close()
        arrays, metrics = self._aggregate(server_round, outcome, lambda: self._as_received(outcome, accepted))
        metrics = MetricRecord({**(metrics or {}), **self._report(outcome, arrays)})
        return None if arrays is None else to_record(arrays), metrics

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self.strategy.configure_evaluate(server_round, arrays, config, grid)

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        metrics = self.strategy.aggregate_evaluate(server_round, replies)
        if self._log and metrics:
            self._log.note_evaluation(metrics)
        return metrics

    def summary(self) -> None:
        self.strategy.summary()

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord,
        num_rounds: int = 3,
        timeout: float = 3600,
        train_config: ConfigRecord | None = None,
        evaluate_config: ConfigRecord | None = None,
        evaluate_fn: Callable[[int, ArrayRecord], MetricRecord | None] | None = None,
    ) -> Result:
        def evaluate_and_log(server_round: int, arrays: ArrayRecord) -> MetricRecord | None:
            metrics = evaluate_fn(server_round, arrays) if evaluate_fn else None
            if self._log and metrics:
                self._log.note_evaluation(metrics)
            return metrics

        evaluate = evaluate_and_log if evaluate_fn else None
        with self._log.recording(num_rounds) if self._log else nullcontext():
            result = super().start(
                grid, initial_arrays, num_rounds, timeout, train_config, evaluate_config, evaluate
            )
        if not result.arrays:  # Flower leaves it empty when no round changed the model
            result.arrays = initial_arrays
        return result

    def _trainable(self, arrays: ArrayRecord) -> ArrayRecord:
        return ArrayRecord({key: arrays[key] for key in self.uplink.layout.trainable.shapes})

    def _accept(self, device: int, reply: Message) -> str:
        """Hand a reply to the uplink, and return the key of the record that held its weights."""
        if reply.has_error():
            raise BadUpdateError(reply.error.reason or f"error code {reply.error.code}")
        records = reply.content.array_records
        if not records:
            raise BadUpdateError("its reply holds no arrays")
        name = max(records, key=lambda name: len(set(records[name]) & set(self.uplink.layout.dtypes)))
        key = self._needs.examples_key
        examples = next(
            (metrics[key] for metrics in reply.content.metric_records.values() if key in metrics), 1
        )
        try:
            self.uplink.accept_weights(device, to_numpy(records[name]), float(examples))  # type: ignore[arg-type]
        except (ValueError, TypeError, EOFError, MemoryError) as error:
            raise BadUpdateError(str(error)) from error
        reply.content[name] = ArrayRecord()  # frees the weights, which the uplink now holds
        return name

    def _as_received(self, outcome: RoundOutcome, accepted: dict[int, tuple[Message, str]]) -> list[Message]:
        """The delivered replies, with their own metrics and what the channel made of their arrays."""
        replies, record = [], None
        for sender in outcome.senders:
            if record is None or not self.uplink.is_summed:
                record = to_record(self.uplink.received(sender.device, self._needs.clip_norm))
            reply, name = accepted[sender.device]
            reply.content[name] = ArrayRecord(dict(record))
            replies.append(reply)
        return replies

    def _aggregate(
        self, server_round: int, outcome: RoundOutcome, replies: Callable[[], list[Message]]
    ) -> tuple[NamedArrays | None, MetricRecord | None]:
        if not self._is_enough(outcome):
            return None, None
        with self._needs.noise_for([sender.examples for sender in outcome.senders], self._sampled_count):
            trainable, metrics = self.strategy.aggregate_train(server_round, replies())
        return None if trainable is None else self.uplink.merge(to_numpy(trainable)), metrics
