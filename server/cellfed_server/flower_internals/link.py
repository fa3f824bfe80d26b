"""How a ServerApp reaches its nodes through the SuperLink."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from flwr.app import Message, RecordDict
from flwr.common.constant import HEARTBEAT_PATIENCE, SUPERLINK_NODE_ID
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest, ObjectTree
from flwr.proto.node_pb2 import Node
from flwr.proto.runtime_pb2 import PullAppMessagesRequest
from flwr.serverapp import Grid
from flwr.supercore.inflatable.inflatable_protobuf_utils import make_pull_object_fn_protobuf

from cellfed_client.flower_internals import WAIT_HEADER, MessageLostError, inflate, pull_available

_MAX_TREE_BYTES = 4096
_ABANDONED_SECONDS = 600.0
_MESSAGE_TTL_SECONDS = 1e8  # deadlines are ours to keep


@dataclass(frozen=True)
class Presence:
    """A node that the SuperLink counts as online."""

    session: str
    """Changes whenever the node comes back."""
    registered_name: str
    last_heartbeat: float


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
