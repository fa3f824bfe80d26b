"""Keep track of the nodes: greet new ones, notice lost ones, and collect their answers."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cellfed_client.wire import GREET, Greeting, Order, Packet, Request
from cellfed_server.flower_internals.link import Answer, Link, Presence
from channel_emulator.runs.writer import RunWriter

logger = logging.getLogger("cellfed")

REFRESH_SECONDS = 0.5
REGREET_SECONDS = 30.0
_SPARE_REPLY_BYTES = 2**16


@dataclass
class Errand:
    """A message that a node has yet to answer."""

    message_id: str
    orders: list[Order] | None
    """None for a greeting."""
    max_reply_bytes: int
    sent_at: float = field(default_factory=time.monotonic)
    is_overdue: bool = False


@dataclass
class NodeStatistics:
    """A node's line in fleet.json. Times are of its latest work, and the rest are totals."""

    name: str
    architecture: str | None = None
    cores: int | None = None
    version: str | None = None
    problem: str | None = None
    last_contact: float = 0.0
    compute_seconds: float | None = None
    transfer_seconds: float | None = None
    devices: int = 0
    updates: int = 0
    bytes_down: int = 0
    bytes_up: int = 0
    failures: int = 0


@dataclass
class FleetNode:
    node_id: int
    presence: Presence
    statistics: NodeStatistics
    is_ready: bool = False
    errand: Errand | None = None
    greet_at: float = 0.0

    @property
    def is_available(self) -> bool:
        return self.is_ready and not (self.errand and self.errand.is_overdue)


class Fleet:
    def __init__(self, link: Link, writer: RunWriter, job_json: str) -> None:
        self._link, self._writer = link, writer
        self._greeting = Packet(Request(job=job_json).model_dump_json(), [])
        self.nodes: dict[int, FleetNode] = {}
        """Those online, by node id."""
        self._statistics: dict[str, NodeStatistics] = {}
        self._refresh_at = 0.0

    def send(
        self,
        packet: Packet,
        orders: dict[int, list[Order]] | dict[int, None],
        kind: str,
        max_reply_bytes: int = 0,
    ) -> None:
        if not orders:
            return
        for node_id, message_id in zip(
            orders, self._link.send(packet.to_content(), list(orders), kind), strict=True
        ):
            node = self.nodes[node_id]
            node.errand = Errand(message_id, orders[node_id], max_reply_bytes + _SPARE_REPLY_BYTES)
            node.statistics.bytes_down += packet.byte_count

    def poll(self, wait_seconds: float = 0.0) -> list[tuple[FleetNode, Errand, Answer]]:
        """The training errands that have ended since the last call, well or not."""
        ended = list(self._refresh()) if time.monotonic() >= self._refresh_at else []
        busy = {node.errand.message_id: (node, node.errand) for node in self.nodes.values() if node.errand}
        limits = {
            message_id: errand.max_reply_bytes for message_id, (_, errand) in busy.items() if message_id
        }
        for message_id, answer in (self._link.receive(limits, wait_seconds) if limits else {}).items():
            node, errand = busy[message_id]
            node.errand = None
            if answer.is_lost:
                self._link.abandon(message_id)
                self._refresh_at = 0.0
            else:
                node.statistics.last_contact = time.time()
            if errand.orders is None:
                self._meet(node, answer)
            else:
                ended.append((node, errand, answer))
        if not self._refresh_at:  # or a dead node would be handed the very work that it has just lost
            ended += self._refresh()
        return [(node, errand, answer) for node, errand, answer in ended if not errand.is_overdue]

    def _refresh(self) -> Iterator[tuple[FleetNode, Errand, Answer]]:
        self._refresh_at = time.monotonic() + REFRESH_SECONDS
        online = self._link.online()
        for node_id, node in list(self.nodes.items()):
            if node_id not in online or online[node_id].session != node.presence.session:
                logger.warning("The node %s has gone.", node.statistics.name)
                del self.nodes[node_id]
                if node.errand:
                    self._link.abandon(node.errand.message_id)
                    if node.errand.orders is not None:
                        yield node, node.errand, Answer(problem="its node went offline", is_lost=True)
        for node_id, presence in online.items():
            statistics = NodeStatistics(presence.registered_name or f"node-{node_id}")
            node = self.nodes.setdefault(node_id, FleetNode(node_id, presence, statistics))
            node.statistics.last_contact = max(node.statistics.last_contact, presence.last_heartbeat)
        now = time.monotonic()
        strangers = [
            node for node in self.nodes.values() if not (node.is_ready or node.errand or node.greet_at > now)
        ]
        self.send(self._greeting, dict.fromkeys(node.node_id for node in strangers), GREET)
        self.publish()

    def _meet(self, node: FleetNode, answer: Answer) -> None:
        node.greet_at = time.monotonic() + REGREET_SECONDS
        try:
            if answer.content is None:
                raise ValueError(answer.problem)
            greeting = Greeting.model_validate_json(Packet.of(answer.content).header)
        except ValueError as error:
            node.statistics.problem = f"It did not answer as a cellfed node: {error}"
            return
        # With node authentication the name is the one it was enrolled under, whatever it says.
        name = node.presence.registered_name or greeting.name
        for twin in self.nodes.values():
            if twin.is_ready and twin.statistics.name == name and not greeting.problem:
                twin.is_ready, twin.greet_at = False, float("inf")
                twin.statistics = NodeStatistics(name, problem="A newer node has the same name.")
        node.statistics = self._statistics.setdefault(name, NodeStatistics(name))
        vars(node.statistics).update(greeting.model_dump(), name=name, last_contact=time.time())
        node.is_ready = greeting.problem is None
        if greeting.problem:
            logger.warning("The node %s cannot take part: %s", name, greeting.problem)

    def publish(self) -> None:
        """Write fleet.json."""
        lines: dict[str, dict[str, Any]] = {
            name: vars(statistics) | {"online": False, "busy_seconds": None}
            for name, statistics in self._statistics.items()
        }
        for node in sorted(self.nodes.values(), key=lambda node: node.is_ready):
            busy_seconds = time.monotonic() - node.errand.sent_at if node.errand else None
            lines[node.statistics.name] = vars(node.statistics) | {
                "online": True,
                "busy_seconds": busy_seconds,
            }
        self._writer.write_fleet(list(lines.values()))
