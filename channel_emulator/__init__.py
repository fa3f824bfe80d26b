"""An emulated cellular uplink, and a Flower strategy that puts another strategy on it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from channel_emulator.scenario import Scenario
from channel_emulator.settings import Cell, Radio

if TYPE_CHECKING:
    from channel_emulator.flower.fedsgd import FedSGD
    from channel_emulator.flower.strategy import ChannelStrategy

__all__ = ["Cell", "ChannelStrategy", "FedSGD", "Radio", "Scenario"]

# Flower takes a third of a second to import, and the radio alone has no use for it.
_FLOWER_MODULES = {"ChannelStrategy": "strategy", "FedSGD": "fedsgd"}


def __getattr__(name: str) -> Any:
    if name not in _FLOWER_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.flower.{_FLOWER_MODULES[name]}"), name)
