"""Where a round's training happens. The loop knows only this interface."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from cellfed_client.wire import Order, Request
from channel_emulator.codec import Codec
from channel_emulator.layout import Layout
from channel_emulator.scenario import Scenario
from channel_emulator.upload import Form, Upload

BUNDLE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Failure:
    device: int
    reason: str


class Workers(Protocol):
    is_node_a_device: bool
    """Whether each message carries one device's work, to the node that is that device."""

    def muster(self, roster: list[str]) -> set[int]:
        """Wait until someone can train. Add new devices of a `nodes` population to `roster`.

        Return the indices of those in it that are offline.
        """

    def train(self, request: Request, model: list[bytes], orders: list[Order]) -> Iterator[Upload | Failure]:
        """Yield uploads as they come. A device that yields nothing has failed."""

    def close(self) -> None: ...


def payload_bytes(scenario: Scenario, layout: Layout, form: Form) -> tuple[int, int]:
    """The size of a reply, as (bytes however many devices, bytes for each device)."""
    on_the_side = 8 * layout.side.size + 256
    if form == "sum":
        return 8 * layout.trainable.size, on_the_side
    update = (
        Codec(layout.trainable, scenario.radio).byte_count if form == "encoded" else 4 * layout.trainable.size
    )
    return 0, update + on_the_side


def bundle_limit(scenario: Scenario, layout: Layout, form: Form) -> int:
    """The most devices in one message, which keeps memory flat however many there are."""
    return max(1, BUNDLE_BYTES // payload_bytes(scenario, layout, form)[1])
