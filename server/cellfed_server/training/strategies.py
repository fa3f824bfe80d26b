"""Build the strategy that a scenario names, schedule its learning rate, and save its momentum."""

import inspect
import math
from typing import Any

from flwr.serverapp import strategy as flower

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import InputError, suggest
from channel_emulator.flower.fedsgd import FedSGD
from channel_emulator.scenario import Learning

# Flower's defaults switch momentum and the proximal term off, and its adaptive step wrecks a small network.
_ADAPTIVE = {"eta": 0.003}
_STRATEGIES: dict[str, tuple[type[flower.FedAvg], dict[str, Any]]] = {
    "fedavg": (flower.FedAvg, {}),
    "fedavgm": (flower.FedAvgM, {"server_momentum": 0.5}),
    "fedadam": (flower.FedAdam, _ADAPTIVE),
    "fedadagrad": (flower.FedAdagrad, _ADAPTIVE),
    "fedyogi": (flower.FedYogi, _ADAPTIVE),
    "fedprox": (flower.FedProx, {"proximal_mu": 0.01}),
    "fedmedian": (flower.FedMedian, {}),
    "fedtrimmedavg": (flower.FedTrimmedAvg, {}),
    "krum": (flower.Krum, {}),
    "multikrum": (flower.MultiKrum, {}),
    "bulyan": (flower.Bulyan, {}),
}
# With Flower's minimums, a sparse cell would wait for ever. The station evaluates by itself.
_EVERY_DEVICE = {"min_train_nodes": 0, "min_available_nodes": 0, "min_evaluate_nodes": 0}
_MOMENTS = ("m_t", "v_t")


def build_strategy(learning: Learning) -> flower.FedAvg:
    kind, defaults = _STRATEGIES.get(
        learning.strategy, (FedSGD if learning.sends_gradient else flower.FedAvg, {})
    )
    parameters = inspect.signature(kind).parameters
    shared = inspect.signature(flower.FedAvg).parameters
    own = {
        name: parameter.default
        for name, parameter in parameters.items()
        if name not in shared and kind is not FedSGD and isinstance(parameter.default, int | float)
    }
    for name, value in learning.strategy_params.items():
        key = f"learning.strategy_params.{name} = {value!r}"
        if name not in own:
            raise InputError(
                f"{key}: {learning.strategy} has no such parameter. {suggest(name, own) if own else ''}"
            )
        if (
            isinstance(value, str | bool)
            or value < 0
            or (isinstance(own[name], int) and not isinstance(value, int))
        ):
            raise InputError(f"{key}: it should be a number like {own[name]}, and not negative.")
    arguments: dict[str, Any] = _EVERY_DEVICE | defaults | learning.strategy_params
    try:
        return kind(**arguments)
    except ValueError as error:
        raise InputError(f"learning.strategy_params = {learning.strategy_params}: {error}") from error


def learning_rate(learning: Learning, round_number: int) -> float:
    progress = (round_number - 1) / learning.rounds
    factor = {
        "constant": 1.0,
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "linear": 1 - progress,
        "inverse-sqrt": 1 / math.sqrt(round_number),
    }
    return learning.learning_rate * factor[learning.schedule]


def momentum_of(strategy: flower.FedAvg) -> dict[str, NamedArrays]:
    """Flower's strategies replace these arrays and never change them, so no copy is needed."""
    moments = {name: getattr(strategy, name, None) or {} for name in _MOMENTS}
    velocity = getattr(strategy, "momentum_vector", None) or []
    return moments | {"momentum_vector": {str(index): array for index, array in enumerate(velocity)}}


def restore_momentum(strategy: flower.FedAvg, saved: dict[str, NamedArrays]) -> None:
    for name in _MOMENTS:
        if saved[name]:
            setattr(strategy, name, saved[name])
    if saved["momentum_vector"] and isinstance(strategy, flower.FedAvgM):
        strategy.momentum_vector = list(saved["momentum_vector"].values())
