"""A short way into the SuperLink for the calls of a round.

Flower passes each request through eight middlewares and several threads, and has no long polling. Here
those calls go straight to Flower's own authentication and handlers, and a pull that asks for it waits.
"""

import asyncio
import gc
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from flwr.supercore.constant import TASK_TOKEN_HEADER
from flwr.supercore.dependencies.task import authenticate_task
from flwr.supercore.error import http_error_translator
from flwr.supercore.protobuf.constants import PROTOBUF_MEDIA_TYPE
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES
from flwr.superlink.dependencies.linkstate import get_linkstate
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from flwr.superlink.servicer.fleet import fleet_handlers
from flwr.superlink.servicer.runtime import runtime_handlers
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cellfed_client.flower_internals import MAX_WAIT_SECONDS, WAIT_HEADER
from cellfed_server.flower_internals.fleet_api import FLEET_PATH

_ROUND_CALLS = ("push-messages", "pull-messages", "push-object", "pull-object", "confirm-message-received")
PATHS = {
    *(FLEET_PATH + call for call in (*_ROUND_CALLS, "send-node-heartbeat")),
    *(f"/v1/runtime/{call}" for call in (*_ROUND_CALLS, "get-nodes")),
}
_TAKE_THE_STORE = (fleet_handlers.pull_messages, fleet_handlers.confirm_message_received)


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._pushes: defaultdict[str, asyncio.Future[None]] = defaultdict(asyncio.Future)
        """By path: done when that is next called."""
        gc.freeze()  # all is imported by now

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and scope["path"] in PATHS:
            response = await http_error_translator(Request(scope, receive), self._answer)
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        path = request.scope["path"]
        try:
            wait_seconds = min(MAX_WAIT_SECONDS, float(request.headers.get(WAIT_HEADER, 0)))
            request.state.protobuf_request = PROTOBUF_REQUEST_TYPES["POST", path].FromString(
                await request.body()
            )
        except (ValueError, DecodeError, ClientDisconnect):
            return Response(status_code=400)
        handle = _authenticated_handler(request)
        result = handle()
        if wait_seconds > 0 and _is_early(result):
            result = await self._wait(request, handle, result, wait_seconds)
        if push := self._pushes.pop(path, None):
            push.set_result(None)
        return Response(result.SerializeToString(), media_type=PROTOBUF_MEDIA_TYPE)

    async def _wait(self, request: Request, handle: Callable[[], Any], result: Any, seconds: float) -> Any:
        """Pull again after each push from the other side."""
        _, _, side, call = request.scope["path"].split("/")
        awaited = f"/v1/{'runtime' if side == 'fleet' else 'fleet'}/{call.replace('pull', 'push')}"
        session = _session(request)
        hung_up: asyncio.Future[Any] = asyncio.ensure_future(asyncio.wait_for(request.receive(), seconds))
        try:
            while _is_early(result):
                await asyncio.wait([hung_up, self._pushes[awaited]], return_when=asyncio.FIRST_COMPLETED)
                # A message is given out once. A pull left over from a broken link must not take it.
                if hung_up.done() or _session(request) != session:
                    break
                result = handle()
        finally:
            hung_up.cancel()
            await asyncio.gather(hung_up, return_exceptions=True)
        return result


def _authenticated_handler(request: Request) -> Callable[[], Any]:
    _, _, side, call = request.scope["path"].split("/")
    name, state, body = call.replace("-", "_"), get_linkstate(request), request.state.protobuf_request
    if side == "runtime":
        task = authenticate_task(request, request.headers.get(TASK_TOKEN_HEADER), state)
        return partial(getattr(runtime_handlers, name), body, state, task)
    authenticate_node(request)
    handler = getattr(fleet_handlers, name)
    return partial(handler, body, state, *([state.object_store] if handler in _TAKE_THE_STORE else []))


def _is_early(result: Any) -> bool:
    """Whether this answers a pull, and what was pulled is yet to come."""
    if hasattr(result, "object_found"):
        return bool(result.object_found and not result.object_available)
    return hasattr(result, "messages_list") and not result.messages_list


def _session(request: Request) -> list[str]:
    """Changes whenever the calling node joins anew."""
    if (node := getattr(request.state.protobuf_request, "node", None)) is None:
        return []
    return [one.last_activated_at for one in get_linkstate(request).get_node_info(node_ids=[node.node_id])]
