"""The channel for Flower's older `flwr.server.strategy` API and `NumPyClient`."""

import inspect
from dataclasses import replace
from typing import Any

from flwr.common import (
    EvaluateIns,
    EvaluateRes,
    FitIns,
    FitRes,
    NDArrays,
    Parameters,
    Scalar,
    ndarrays_to_parameters,
    parameters_to_ndarrays,
)
from flwr.server.client_manager import ClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.server.strategy import Strategy
from flwr.server.workflow import SecAggPlusWorkflow

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import InputError
from channel_emulator.flower.wrapper import ChannelWrapper


def _named(parameters: Parameters) -> NamedArrays:
    """This API's arrays have no names, so each goes by its position: "0", "1", and so on."""
    return {str(position): array for position, array in enumerate(parameters_to_ndarrays(parameters))}


def _parameters(arrays: NamedArrays) -> Parameters:
    return ndarrays_to_parameters(list(arrays.values()))


class LegacyChannelStrategy(ChannelWrapper, Strategy):
    """What `ChannelStrategy` returns for a strategy of the older API."""

    strategy: Strategy

    def initialize_parameters(self, client_manager: ClientManager) -> Parameters | None:
        return self.strategy.initialize_parameters(client_manager)

    def configure_fit(
        self, server_round: int, parameters: Parameters, client_manager: ClientManager
    ) -> list[tuple[ClientProxy, FitIns]]:
        _refuse_secure_aggregation()
        arrays = _named(parameters)
        self.uplink.statistics = {*self.uplink.statistics, *_batch_norm_statistics(arrays)}
        self._open(arrays)
        trainable = {key: arrays[key] for key in self.uplink.layout.trainable.shapes}
        self._drop_side_arrays_from_strategy(list(trainable.values()))
        sampled = self.strategy.configure_fit(server_round, _parameters(trainable), client_manager)
        connected = [_node_id(proxy) for proxy in client_manager.all().values()]
        invited = self._invite(server_round, connected, {_node_id(proxy) for proxy, _ in sampled})
        # Flower skips aggregate_fit when nobody is asked, and the round's metrics with it.
        self._is_asked_in_vain = not invited
        invited = invited or {_node_id(proxy) for proxy, _ in sampled[:1]}
        return [
            (proxy, replace(order, parameters=self._with_side_arrays(order.parameters, parameters)))
            for proxy, order in sampled
            if _node_id(proxy) in invited
        ]

    def aggregate_fit(
        self,
        server_round: int,
        results: list[tuple[ClientProxy, FitRes]],
        failures: list[tuple[ClientProxy, FitRes] | BaseException],
    ) -> tuple[Parameters | None, dict[str, Scalar]]:
        by_device = {self._devices[_node_id(proxy)]: (proxy, result) for proxy, result in results}
        for device in () if self._is_asked_in_vain else sorted(by_device):
            result = by_device[device][1]
            try:
                self.uplink.accept_weights(device, _named(result.parameters), result.num_examples)
            except (ValueError, EOFError, MemoryError) as error:
                self.uplink.fail(device, str(error))
        outcome = self.uplink.close()
        arrays, metrics = None, dict[str, Scalar]()
        if self._is_enough(outcome):
            delivered = []
            for sender in outcome.senders:
                proxy, result = by_device[sender.device]
                received = self.uplink.received(sender.device, self._needs.clip_norm)
                delivered.append((proxy, replace(result, parameters=_parameters(received))))
            with self._needs.noise_for([sender.examples for sender in outcome.senders], self._sampled_count):
                trainable, metrics = self.strategy.aggregate_fit(server_round, delivered, [])
            if trainable is not None:
                keys = self.uplink.layout.trainable.shapes
                arrays = self.uplink.merge(dict(zip(keys, parameters_to_ndarrays(trainable), strict=True)))
        return None if arrays is None else _parameters(arrays), {**metrics, **self._report(outcome, arrays)}

    def configure_evaluate(
        self, server_round: int, parameters: Parameters, client_manager: ClientManager
    ) -> list[tuple[ClientProxy, EvaluateIns]]:
        return self.strategy.configure_evaluate(server_round, parameters, client_manager)

    def aggregate_evaluate(
        self,
        server_round: int,
        results: list[tuple[ClientProxy, EvaluateRes]],
        failures: list[tuple[ClientProxy, EvaluateRes] | BaseException],
    ) -> tuple[float | None, dict[str, Scalar]]:
        loss, metrics = self.strategy.aggregate_evaluate(server_round, results, failures)
        if self._log:
            self._log.note_evaluation({"loss": loss, **metrics})
        return loss, metrics

    def evaluate(self, server_round: int, parameters: Parameters) -> tuple[float, dict[str, Scalar]] | None:
        result = self.strategy.evaluate(server_round, parameters)
        if self._log and result:
            self._log.note_evaluation({"loss": result[0], **result[1]})
        return result

    def close(self) -> None:
        """Finish the run folder. This API has no call for the end of a run, so exit does it otherwise."""
        if self._log:
            self._log.close()

    def _drop_side_arrays_from_strategy(self, trainable: NDArrays) -> None:
        """The server optimisers of this API keep a copy of the initial model, side arrays included."""
        core: Any = self._needs.core
        if len(getattr(core, "current_weights", ())) > len(trainable):
            core.current_weights = trainable
        if (initial := getattr(core, "initial_parameters", None)) and len(initial.tensors) > len(trainable):
            core.initial_parameters = ndarrays_to_parameters(trainable)

    def _with_side_arrays(self, trainable: Parameters, whole: Parameters) -> Parameters:
        tensors = list(whole.tensors)
        for key, tensor in zip(self.uplink.layout.trainable.shapes, trainable.tensors, strict=True):
            tensors[int(key)] = tensor
        return Parameters(tensors, whole.tensor_type)


def _node_id(proxy: ClientProxy) -> int:
    """A proxy of the oldest servers has only a text id."""
    return getattr(proxy, "node_id", None) or int.from_bytes(proxy.cid.encode())


def _batch_norm_statistics(arrays: NamedArrays) -> list[str]:
    """In a torch state dict, a running mean and variance come just before each integer counter."""
    values = list(arrays.values())
    return [
        str(position - back)
        for position, array in enumerate(values)
        if position >= 2 and array.ndim == 0 and array.dtype.kind == "i"
        if values[position - 1].ndim == 1 and values[position - 1].shape == values[position - 2].shape
        for back in (1, 2)
    ]


def _refuse_secure_aggregation() -> None:
    """It is a workflow around the strategy, so only the call stack shows it."""
    frame: Any = inspect.currentframe()
    while frame := frame.f_back:
        if isinstance(frame.f_locals.get("self"), SecAggPlusWorkflow):
            raise InputError(
                "Secure aggregation hides each update behind masks that cancel only in an exact sum, "
                "so the channel cannot drop, round or perturb one. Use the default fit workflow."
            )
