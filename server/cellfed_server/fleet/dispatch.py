"""Hand a round's devices to the nodes, and hand them out again when a node is lost."""

import time
from collections.abc import Iterator

from cellfed_client.polling import Polling
from cellfed_client.wire import TRAIN, Order, Packet, Request, read_uploads
from cellfed_server.fleet.nodes import Errand, Fleet, FleetNode
from cellfed_server.flower_internals.link import Answer, Link
from cellfed_server.training.preparation import Prepared
from cellfed_server.training.roster import in_natural_order
from cellfed_server.training.workers import Failure, bundle_limit, payload_bytes
from channel_emulator.errors import BadUpdateError, InputError
from channel_emulator.runs.writer import RunWriter
from channel_emulator.upload import Upload

REJOIN_SECONDS = 30.0
"""How long a resumed run waits for the devices that it had."""
MAX_LOSSES = 3
"""A device counts as failed once this many nodes in a row have lost its work."""
_MAX_POLL_SECONDS = 0.25


class Dispatcher:
    """Workers on real nodes. In the `nodes` population a device has one node, and otherwise any will do."""

    def __init__(self, prepared: Prepared, link: Link, writer: RunWriter, wait_for_nodes: int) -> None:
        self._scenario, self._layout, self._writer = prepared.scenario, prepared.layout, writer
        self._fleet = Fleet(link, writer, prepared.job.model_dump_json())
        self.is_node_a_device = self._scenario.fleet.population == "nodes"
        self._wanted = self._scenario.fleet.devices or wait_for_nodes
        self._has_begun = False
        self._node_of: dict[int, int] = {}
        self._polling = Polling(_MAX_POLL_SECONDS)

    def muster(self, roster: list[str]) -> set[int]:
        self._fleet.poll()
        if not self._has_begun and roster:
            self._wait_for(len(roster), until=time.monotonic() + REJOIN_SECONDS)
        self._wait_for(1 if self._has_begun or roster else self._wanted)
        self._has_begun = True
        if not self.is_node_a_device:
            return set()
        available = {node.statistics.name: node.node_id for node in self._available()}
        roster += in_natural_order(available.keys() - set(roster))
        self._node_of = {device: available[name] for device, name in enumerate(roster) if name in available}
        return set(range(len(roster))) - self._node_of.keys()

    def train(self, request: Request, model: list[bytes], orders: list[Order]) -> Iterator[Upload | Failure]:
        waiting, losses = list(orders), dict.fromkeys((order.device for order in orders), 0)
        if self.is_node_a_device:
            self._ask_own_nodes(request, model, waiting)
            waiting = []
        self._polling.begin()
        while waiting or self._working():
            if waiting:
                self._wait_for(1)
                waiting = self._hand_out(request, model, waiting)
            asked_at = time.monotonic()
            news = [*self._fleet.poll(_MAX_POLL_SECONDS), *self._overdue()]
            for node, errand, answer in news:
                self._polling.note_news()
                if answer.is_lost and not self.is_node_a_device:
                    node.statistics.failures += 1
                    for order in errand.orders or ():
                        losses[order.device] += 1
                        if losses[order.device] < MAX_LOSSES:
                            waiting.append(order)
                        else:
                            yield Failure(order.device, answer.problem)
                else:
                    yield from self._read(request, node, errand, answer)
            if self._working() and not news:
                time.sleep(self._polling.pause_seconds(asked_at))

    def close(self) -> None:
        self._fleet.publish()  # with the last rounds' totals

    def _available(self) -> list[FleetNode]:
        return [node for node in self._fleet.nodes.values() if node.is_available]

    def _working(self) -> list[tuple[FleetNode, Errand]]:
        errands = [(node, node.errand) for node in self._fleet.nodes.values() if node.errand]
        return [
            (node, errand) for node, errand in errands if errand.orders is not None and not errand.is_overdue
        ]

    def _wait_for(self, count: int, until: float = float("inf")) -> None:
        while (ready := len(self._available())) < count and time.monotonic() < until and not self._working():
            refusals = [node.statistics for node in self._fleet.nodes.values() if node.statistics.problem]
            reasons = "".join(f" {node.name} cannot take part: {node.problem}" for node in refusals)
            if (
                refusals
                and not self._writer.ledger.rounds
                and ready + len(refusals) >= max(count, len(self._fleet.nodes))
            ):
                raise InputError(reasons.strip())
            self._writer.set_status("waiting", f"Waiting for nodes: {ready} of {count} ready.{reasons}")
            time.sleep(_MAX_POLL_SECONDS / 2)
            self._fleet.poll()
        self._writer.set_status("running")

    def _ask_own_nodes(self, request: Request, model: list[bytes], orders: list[Order]) -> None:
        """Nodes with no work are asked too, so that a dead one counts as failed and not as an outage."""
        asked = {self._node_of[order.device]: [order] for order in orders}
        self._send(request, model, asked)
        idle: dict[int, list[Order]] = {node: [] for node in self._node_of.values() if node not in asked}
        self._fleet.send(Packet(Request(job="").model_dump_json(), []), idle, TRAIN)

    def _hand_out(self, request: Request, model: list[bytes], orders: list[Order]) -> list[Order]:
        """Give each free node a device, least used first, and the rest by speed. Return what is left."""
        free = [node for node in self._available() if node.errand is None]
        free.sort(key=lambda node: (node.statistics.updates + node.statistics.failures, node.node_id))
        limit = bundle_limit(self._scenario, self._layout, request.form)
        seconds = {node.node_id: _seconds_per_device(node) for node in free}
        bundles: dict[int, list[Order]] = {node.node_id: [] for node in free[: len(orders)]}
        handed = orders[: limit * len(bundles)]
        for order in handed:
            has_room = (node for node, bundle in bundles.items() if len(bundle) < limit)
            soonest = min(
                has_room, key=lambda node: (bool(bundles[node]), (len(bundles[node]) + 1) * seconds[node])
            )
            bundles[soonest].append(order)
        self._send(request, model, bundles)
        return orders[len(handed) :]

    def _send(self, request: Request, model: list[bytes], bundles: dict[int, list[Order]]) -> None:
        fixed, per_device = payload_bytes(self._scenario, self._layout, request.form)
        packet = Packet(request.model_copy(update={"orders": bundles}).model_dump_json(), model)
        self._fleet.send(
            packet, bundles, TRAIN, fixed + per_device * max(map(len, bundles.values()), default=0)
        )

    def _overdue(self) -> Iterator[tuple[FleetNode, Errand, Answer]]:
        deadline = self._scenario.fleet.deadline_seconds
        for node, errand in self._working():
            if time.monotonic() - errand.sent_at > deadline:
                errand.is_overdue = True
                yield (
                    node,
                    errand,
                    Answer(problem=f"it missed fleet.deadline_seconds = {deadline:g}", is_lost=True),
                )

    def _read(
        self, request: Request, node: FleetNode, errand: Errand, answer: Answer
    ) -> Iterator[Upload | Failure]:
        statistics, orders = node.statistics, errand.orders or []
        try:
            if answer.content is None:
                raise BadUpdateError(answer.problem)
            packet = Packet.of(answer.content)
            uploads, compute_seconds = read_uploads(packet, request.form, self._layout, orders)
        except BadUpdateError as error:
            statistics.failures += 1
            own = [device for device, node_id in self._node_of.items() if node_id == node.node_id]
            for device in own or [order.device for order in orders]:
                yield Failure(device, f"{error} ({statistics.name})")
            return
        statistics.bytes_up += packet.byte_count
        if orders:
            sent = sum(len(upload.senders) for upload in uploads)
            statistics.devices, statistics.compute_seconds = len(orders), compute_seconds
            statistics.transfer_seconds = max(time.monotonic() - errand.sent_at - compute_seconds, 0)
            statistics.updates += sent
            statistics.failures += sent < len(orders)
        yield from uploads


def _seconds_per_device(node: FleetNode) -> float:
    """A node that has not been timed yet is taken to be slow."""
    statistics = node.statistics
    return 1.0 if statistics.compute_seconds is None else statistics.compute_seconds / statistics.devices
