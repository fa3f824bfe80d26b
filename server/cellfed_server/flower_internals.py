"""The station's side of the SuperLink. Only this and fleet/superlink.py use Flower's internals here."""

import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, cast

import httpx
import tomli_w
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message, RecordDict, UserConfig
from flwr.cli.build import build_fab_from_files
from flwr.common.constant import HEARTBEAT_PATIENCE, SUPERLINK_NODE_ID
from flwr.common.serde import user_config_to_proto
from flwr.proto import control_pb2
from flwr.proto.fab_pb2 import Fab
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest, ObjectTree
from flwr.proto.node_pb2 import Node
from flwr.proto.runtime_pb2 import PullAppMessagesRequest
from flwr.serverapp import Grid
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER, NodeStatus
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.inflatable.inflatable_protobuf_utils import make_pull_object_fn_protobuf
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.task_identity import TaskIdentity

from cellfed_client.flower_internals import WAIT_HEADER, MessageLostError, inflate, pull_available

_MAX_TREE_BYTES = 4096
_ABANDONED_SECONDS = 600.0
_MESSAGE_TTL_SECONDS = 1e8  # deadlines are ours to keep

APP = {
    "publisher": "cellfed",
    "components": {
        "serverapp": "cellfed_server.server_app:app",
        "clientapp": "cellfed_client.client_app:app",
    },
    "config": {"folder": "", "scenario": "", "wait-for-nodes": 1},
}


KEY_HEADER = FLEET_HTTP_PUBLIC_KEY_HEADER
FLEET_PATH = "/v1/fleet/"
BULK_CALL = "push-object"
NODE_CALLS = (
    *("activate-node", "deactivate-node", "send-node-heartbeat", "get-run", "get-fab"),
    *("pull-messages", "push-messages", "pull-object", BULK_CALL, "confirm-message-received"),
)
"""The Fleet API, less the calls with which a node registers and unregisters itself."""


def key_in_header(key: ec.EllipticCurvePublicKey) -> str:
    """A public key as a node sends it with every request."""
    return b64encode(public_key_to_bytes(key)).decode()


def allow_messages() -> None:
    """Outside a Flower runtime, `Message(...)` needs an identity to be set."""
    try:
        _ = TaskIdentity.run_id
    except RuntimeError:
        TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 1, 1, SUPERLINK_NODE_ID


@dataclass(frozen=True)
class Presence:
    """A node that the SuperLink counts as online."""

    session: str
    """Changes whenever the node comes back."""
    registered_name: str
    last_heartbeat: float


@dataclass(frozen=True)
class Contact:
    is_online: bool
    last_heartbeat: float | None


@dataclass(frozen=True)
class Answer:
    """A reply's content, or why there is none."""

    content: RecordDict | None = None
    problem: str = ""
    is_lost: bool = False
    """The node or the message is gone, as against a node that answered badly."""


@dataclass
class _Incoming:
    tree: ObjectTree
    contents: dict[str, bytes] = field(default_factory=dict)


class Link:
    """A ServerApp's Grid with no sleeps in it, which never waits for a half-sent reply."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._run_id = grid, grid.run.run_id
        self._client: Any = cast(Any, grid)._runtime_client
        self._node = Node(node_id=SUPERLINK_NODE_ID)
        self._pull = make_pull_object_fn_protobuf(self._client.PullObject, self._node, self._run_id)
        self._incoming: dict[str, _Incoming] = {}
        self._abandoned: dict[str, float] = {}

    def online(self) -> dict[int, Presence]:
        return {
            node.node_id: Presence(
                node.last_activated_at,
                node.name,
                node.online_until - HEARTBEAT_PATIENCE * node.heartbeat_interval,
            )
            for node in self._grid.get_nodes()
        }

    def send(self, content: RecordDict, node_ids: Sequence[int], message_type: str) -> list[str]:
        """Return a message id for each node. It is empty if the SuperLink no longer knows the node."""
        messages = [Message(content, node, message_type, ttl=_MESSAGE_TTL_SECONDS) for node in node_ids]
        return list(self._grid.push_messages(messages))

    def receive(self, max_bytes: Mapping[str, int], wait_seconds: float) -> dict[str, Answer]:
        """The answers that are complete by now. Both mappings go by the id of the message answered."""
        headers = self._client._client.headers
        headers[WAIT_HEADER] = str(0 if self._incoming else wait_seconds)
        self._abandoned = {key: until for key, until in self._abandoned.items() if until > time.monotonic()}
        if unseen := {*max_bytes, *self._abandoned} - self._incoming.keys():
            response = self._client.PullMessages(PullAppMessagesRequest(message_ids=unseen))
            for message, tree in zip(response.messages_list, response.message_object_trees, strict=True):
                self._incoming[message.metadata.reply_to_message_id] = _Incoming(tree)
        answers = {}
        for asked, incoming in list(self._incoming.items()):
            headers[WAIT_HEADER] = str(wait_seconds / len(self._incoming))
            answer = self._fetch(incoming, max_bytes[asked]) if asked in max_bytes else Answer()
            if answer is not None:
                self._free(self._incoming.pop(asked).tree.object_id)
                self._abandoned.pop(asked, None)
                answers[asked] = answer
        return {asked: answer for asked, answer in answers.items() if asked in max_bytes}

    def abandon(self, message_id: str) -> None:
        """Free a message in the SuperLink, and its reply should one still come."""
        if not message_id:
            return
        self._free(message_id)
        self._abandoned[message_id] = time.monotonic() + _ABANDONED_SECONDS

    def _fetch(self, incoming: _Incoming, max_bytes: int) -> Answer | None:
        def pull_within_limit(object_id: str) -> bytes:
            content = self._pull(object_id)
            if len(content) + sum(map(len, incoming.contents.values())) > max_bytes:
                raise ValueError(f"it is larger than {max_bytes:,} bytes")
            return content

        try:
            if incoming.tree.ByteSize() > _MAX_TREE_BYTES:
                raise ValueError("it has too many parts")
            if not pull_available(incoming.tree, pull_within_limit, incoming.contents):
                return None
        except MessageLostError as error:
            return Answer(problem=str(error), is_lost=True)
        except ValueError as error:
            return Answer(problem=f"its reply is refused: {error}")
        try:
            reply = inflate(incoming.tree, incoming.contents)
        except Exception as error:  # the bytes are a node's, and Flower's parser may raise anything
            return Answer(problem=f"its reply is malformed: {error}")
        if reply.has_error():
            return Answer(problem=str(reply.error.reason)[:500], is_lost=True)
        return Answer(reply.content)

    def _free(self, object_id: str) -> None:
        request = ConfirmMessageReceivedRequest(
            node=self._node, run_id=self._run_id, message_object_id=object_id
        )
        self._client.ConfirmMessageReceived(request)


class Control:
    """The Control API of a SuperLink on loopback. Calls raise `httpx.HTTPError`."""

    def __init__(self, address: str) -> None:
        self._client = ControlHttpClient(f"http://{address}", verify=False)

    def close(self) -> None:
        self._client.close()

    def is_up(self) -> bool:
        with suppress(httpx.HTTPError):
            self._client.ListNodes(control_pb2.ListNodesRequest())
            return True
        return False

    def register(self, name: str, key: ec.EllipticCurvePublicKey) -> int:
        request = control_pb2.RegisterNodeRequest(public_key=public_key_to_bytes(key), name=name)
        return self._client.RegisterNode(request).node_id

    def unregister(self, node_id: int) -> None:
        self._client.UnregisterNode(control_pb2.UnregisterNodeRequest(node_id=node_id))

    def contacts(self) -> dict[int, Contact]:
        """By node id."""
        contacts = {}
        for node in self._client.ListNodes(control_pb2.ListNodesRequest()).nodes_info:
            is_online = node.status == NodeStatus.ONLINE
            patience = HEARTBEAT_PATIENCE * node.heartbeat_interval
            contacts[node.node_id] = Contact(is_online, node.online_until - patience if is_online else None)
        return contacts

    def stop_run(self, run_id: int) -> None:
        with suppress(httpx.HTTPStatusError):  # it has ended already
            self._client.StopRun(control_pb2.StopRunRequest(run_id=run_id))

    def start_run(self, config: UserConfig) -> int:
        """Start our app. Its bundle only names the ServerApp and ClientApp, which are installed."""
        project = {
            "project": {"name": "cellfed", "version": version("cellfed")},
            "tool": {"flwr": {"app": APP}},
        }
        bundle, _ = build_fab_from_files({"pyproject.toml": tomli_w.dumps(project).encode()})
        request = control_pb2.StartRunRequest(
            fab=Fab(content=bundle), override_config=user_config_to_proto(config)
        )
        return self._client.StartRun(request).run_id

    def why_ended(self, run_id: int) -> str | None:
        """None while the run goes on."""
        status = self._client.ListRuns(control_pb2.ListRunsRequest(run_id=run_id)).run_dict[run_id].status
        return f"{status.sub_status} {status.details}".strip() if status.status == "finished" else None
