"""Keep the station's loopback port to the user who runs it.

Flower's Control API has no authentication, and runs code on every node. Without this, any account on the
machine could call it, and so could a web page open in the owner's browser.
"""

import asyncio
import os
import socket
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cellfed_server.flower_internals.fleet_api import FLEET_PATH, NODE_CALLS

Address = tuple[str, int]
REFUSAL = "Only programs of the user who runs this station may call it.\n"
_SIGNED_BY_NODES = {FLEET_PATH + call for call in NODE_CALLS}
# Browsers send the first. With the second, uvicorn would take the caller's word for its address.
_NEVER_OURS = ("origin", "x-forwarded-for")
_REMEMBERED_CONNECTIONS = 64
_LINUX_SOCKETS = Path("/proc/net/tcp")


class OwnerOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._known: deque[Address] = deque(maxlen=_REMEMBERED_CONNECTIONS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] in _SIGNED_BY_NODES
        app = self._app if is_open or await self._is_owner(scope) else PlainTextResponse(REFUSAL, 403)
        await app(scope, receive, send)

    async def _is_owner(self, scope: Scope) -> bool:
        if any(name in Headers(scope=scope) for name in _NEVER_OURS):
            return False
        # By identity: uvicorn makes one tuple a connection, and a stranger may later get the same port.
        if any(scope["client"] is known for known in self._known):
            return True
        if is_ours := await asyncio.to_thread(_is_our_socket, scope["client"], scope["server"]):
            self._known.append(scope["client"])
        return is_ours


def _is_our_socket(local: Address, remote: Address) -> bool:
    """Linux's table names each socket's user. psutil cannot see SuperExec's there: it hides its files."""
    if not _LINUX_SOCKETS.exists():
        return _is_held_by_our_process(local, remote)
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (local, remote)
    ]
    rows = map(str.split, _LINUX_SOCKETS.read_text().splitlines())
    # A closed socket has no inode, and shows as root's.
    return any(row[1:3] == ends and int(row[7]) == os.geteuid() and row[9] != "0" for row in rows)


def _is_held_by_our_process(local: Address, remote: Address) -> bool:
    """The newest processes first: the caller is nearly always among them."""
    owner = psutil.Process().username()
    for process in reversed(list(psutil.process_iter())):
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp4") if process.username() == owner else ()
            if any((one.laddr, one.raddr) == (local, remote) for one in sockets):
                return True
    return False
