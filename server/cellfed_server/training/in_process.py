"""Workers with no network: the ClientApp is called in this process, and uses every core."""

from collections.abc import Iterator

from flwr.app import Context, Message, RecordDict

from cellfed_client import client_app
from cellfed_client.wire import TRAIN, Order, Packet, Request, read_uploads
from cellfed_server.training.preparation import Prepared
from cellfed_server.training.roster import device_names
from cellfed_server.training.workers import bundle_limit
from channel_emulator.upload import Upload


class InProcess:
    is_node_a_device = False

    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._node_id = prepared, id(self)
        self._name = f"in-process-{self._node_id}"
        self._context = Context(0, self._node_id, {"name": self._name}, RecordDict(), {})

    def muster(self, roster: list[str]) -> set[int]:
        if self._prepared.scenario.fleet.population == "nodes" and not roster:
            roster += device_names(self._prepared.scenario)
        return set()

    def train(self, request: Request, model: list[bytes], orders: list[Order]) -> Iterator[Upload]:
        prepared = self._prepared
        limit = bundle_limit(prepared.scenario, prepared.layout, request.form)
        # The station's own host serves, so that the model and the data are loaded once.
        client_app.hosts[self._name] = request.job, prepared.host
        try:
            for start in range(0, len(orders), limit):
                bundle = orders[start : start + limit]
                header = request.model_copy(update={"orders": {self._node_id: bundle}}).model_dump_json()
                reply = client_app.app(
                    Message(Packet(header, model).to_content(), self._node_id, TRAIN), self._context
                )
                yield from read_uploads(Packet.of(reply.content), request.form, prepared.layout, bundle)[0]
        finally:
            del client_app.hosts[self._name]

    def close(self) -> None:
        """Nothing outlives a round."""
