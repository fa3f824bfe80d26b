"""Decide who gets an answer."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from cellfed_server.dashboard.address import TOKEN_VARIABLE, is_loopback

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache, private",
}
WRONG_HOST = "This dashboard answers only as localhost. To reach it by another name, start it with --host.\n"
NO_TOKEN = (
    "This dashboard needs its token. Open the link that `cellfed dashboard` printed, "
    f"or add ?token= and the value of {TOKEN_VARIABLE} to the address.\n"
)

Serve = Callable[[Request], Awaitable[Response]]


class Guard:
    """With no token only loopback's own names are served, so a web page cannot point its name at us.

    With one, any name may be used: such a page has neither the token nor the cookie.
    """

    def __init__(self, token: str | None) -> None:
        self._token = token

    async def __call__(self, request: Request, serve: Serve) -> Response:
        if self._token is not None:
            response = await _serve_holder(request, serve, self._token)
        elif _names_loopback(request.headers.get("host", "")):
            response = await serve(request)
        else:
            response = PlainTextResponse(WRONG_HOST, 403)
        response.headers.update(HEADERS)
        return response


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False


async def _serve_holder(request: Request, serve: Serve, token: str) -> Response:
    # Cookies ignore ports, so two dashboards on one machine need different names.
    name, proof = (hashlib.sha256(f"{use}:{token}".encode()).hexdigest() for use in ("name", "value"))
    cookie = f"cellfed-{name[:8]}"
    is_in_link = _matches(request.query_params.get("token", ""), token)
    is_in_header = _matches(request.headers.get("authorization", ""), f"Bearer {token}")
    if not (is_in_link or is_in_header or _matches(request.cookies.get(cookie, ""), proof)):
        return PlainTextResponse(NO_TOKEN, 401, {"WWW-Authenticate": "Bearer"})
    response = await serve(request)
    if is_in_link:
        response.set_cookie(cookie, proof, httponly=True, samesite="lax")
    return response


def _matches(offered: str, wanted: str) -> bool:
    return secrets.compare_digest(offered.encode(), wanted.encode())
