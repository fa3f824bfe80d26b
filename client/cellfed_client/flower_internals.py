"""A node's connection to the SuperLink. This is the only module on a board that uses Flower's internals."""

import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.serde import message_to_proto
from flwr.proto import fleet_pb2
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest, ObjectTree
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable import inflatable_object, inflatable_utils
from flwr.supercore.inflatable.inflatable_protobuf_utils import (
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
)
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.protobuf.client import ProtobufCall, ProtobufRequestContext
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from cellfed_client.enrolment import STATION_NAME

REQUEST_TIMEOUT_SECONDS = 10.0
WAIT_HEADER = "Cellfed-Wait"
"""For how many seconds our SuperLink may hold a pull that finds nothing. A stock one answers at once."""
MAX_WAIT_SECONDS = 5.0
_PIECE_BYTES = 2**18
OBJECT_WAIT_SECONDS = 180.0
MessageLostError = (inflatable_utils.ObjectPullError, inflatable_utils.ObjectPushError)


class _Pieces(httpx.SyncByteStream):
    """TLS takes 16 KB a write, and httpcore copies all the rest after each: hours, for a large reply."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        return (self._body[start : start + _PIECE_BYTES] for start in range(0, len(self._body), _PIECE_BYTES))


class _Patient:
    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        context.request.headers[WAIT_HEADER] = str(MAX_WAIT_SECONDS)
        return call_next(context)


class _ThroughGate:
    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        context.request.extensions["sni_hostname"] = STATION_NAME
        context.request.stream = _Pieces(context.request.content)
        return call_next(context)


class FleetConnection:
    """Each method is a few requests with no retry. They raise `httpx.HTTPError`."""

    def __init__(self, address: str, key: ec.EllipticCurvePrivateKey, tls: ssl.SSLContext | None) -> None:
        self._public_key = public_key_to_bytes(key.public_key())
        self._client = FleetHttpClient(
            f"{'https' if tls else 'http'}://{address}",
            interceptors=[
                NodeAuthHttpInterceptor(key, key.public_key()),
                _Patient(),
                *([_ThroughGate()] if tls else []),
            ],
            verify=tls or False,
            timeout=REQUEST_TIMEOUT_SECONDS,
        )
        self._node = Node()

    @property
    def node_id(self) -> int:
        return self._node.node_id

    def register(self) -> None:
        """Only a SuperLink without node authentication lets a node register itself."""
        with suppress(httpx.HTTPStatusError):  # already registered, or not allowed to: activation will tell
            self._client.RegisterNode(fleet_pb2.RegisterNodeFleetRequest(public_key=self._public_key))

    def activate(self) -> None:
        request = fleet_pb2.ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        self._node = Node(node_id=self._client.ActivateNode(request).node_id)

    def deactivate(self) -> None:
        """Go offline, if the SuperLink can be told. It then knows at once that unfinished work is lost."""
        if self.node_id:
            with suppress(httpx.TransportError):  # the session may live on, so the next call tries again
                with suppress(httpx.HTTPStatusError):
                    self._client.DeactivateNode(fleet_pb2.DeactivateNodeRequest(node_id=self.node_id))
                self._node = Node()

    def heartbeat(self) -> None:
        """The SuperLink counts a node as offline after two intervals without one."""
        request = SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL)
        self._client.SendNodeHeartbeat(request)

    def receive(self) -> Message | None:
        response = self._client.PullMessages(fleet_pb2.PullMessagesRequest(node=self._node))
        if not response.messages_list:
            return None
        run_id, tree = response.messages_list[0].metadata.run_id, response.message_object_trees[0]
        pull = make_pull_object_fn_protobuf(self._client.PullObject, self._node, run_id)
        contents: dict[str, bytes] = {}
        started = time.monotonic()
        # A message shows before its objects are there, and Flower's own pull would then sleep for a second.
        while not pull_available(tree, pull, contents):
            if (waited := time.monotonic() - started) > OBJECT_WAIT_SECONDS:
                raise inflatable_utils.ObjectPullError(tree.object_id, "it never arrived.")
            time.sleep(0.005 + waited / 5)
        self._client.ConfirmMessageReceived(
            ConfirmMessageReceivedRequest(node=self._node, run_id=run_id, message_object_id=tree.object_id)
        )
        return inflate(tree, contents)

    def send(self, reply: Message, compute_seconds: float) -> None:
        with inflatable_object.no_object_id_recompute():
            reply.metadata.__dict__["_message_id"] = reply.object_id
            objects = inflatable_object.get_all_nested_objects(reply)
            request = fleet_pb2.PushMessagesRequest(
                node=self._node,
                messages_list=[message_to_proto(remove_content_from_message(reply))],
                message_object_trees=[inflatable_object.get_object_tree(reply)],
                clientapp_runtime_list=[compute_seconds],
            )
            response = self._client.PushMessages(request)
            run_id = reply.metadata.run_id
            push = make_push_object_fn_protobuf(
                self._client.PushObject, self._node, run_id, response.session_id
            )
            for object_id in response.objects_to_push:
                push(object_id, objects[object_id].deflate())


def pull_available(tree: ObjectTree, pull: Callable[[str], bytes], contents: dict[str, bytes]) -> bool:
    """Add a message's objects to `contents`, as far as they have arrived. Return whether that is all."""
    try:
        for part in inflatable_object.iterate_object_tree(tree):
            if part.object_id not in contents:
                contents[part.object_id] = pull(part.object_id)
    except inflatable_utils.ObjectUnavailableError:
        return False
    return True


def inflate(tree: ObjectTree, contents: dict[str, bytes]) -> Message:
    message = inflatable_utils.inflate_object_from_contents(tree.object_id, contents)
    if not isinstance(message, Message):
        raise ValueError("the objects do not make a message")
    message.metadata.__dict__["_message_id"] = tree.object_id
    return message
