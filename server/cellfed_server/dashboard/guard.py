"""Decide who gets an answer."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from cellfed_server.dashboard.address import TOKEN_VARIABLE, is_loopback

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache, private",
}


class Guard:
    """With no token only loopback's own names are served, so a web page cannot point its name at us.

    With one, any name may be used: such a page has neither the token nor the cookie.
    """

    def __init__(self, token: str | None) -> None:
        self._token = token

    async def __call__(self, request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        answer = _check_host(request) if self._token is None else _check_token(request, self._token)
        response = answer or await serve(request)
        response.headers.update(HEADERS)
        return response


def _check_host(request: Request) -> Response | None:
    with suppress(ValueError):
        if is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or ""):
            return None
    return PlainTextResponse(
        "This dashboard answers only as localhost. To reach it by another name, start it with --host.\n", 403
    )


def _check_token(request: Request, token: str) -> Response | None:
    def matches(offered: str, wanted: str) -> bool:
        return secrets.compare_digest(offered.encode(), wanted.encode())

    # Cookies ignore ports, so two dashboards on one machine need different names.
    cookie, proof = (hashlib.sha256(f"{use}:{token}".encode()).hexdigest() for use in ("name", "value"))
    cookie = f"cellfed-{cookie[:8]}"
    if matches(request.query_params.get("token", ""), token):
        if request.scope["path"] != "/":
            return None
        response = RedirectResponse("./", 303)  # takes the token out of the address bar
        response.set_cookie(cookie, proof, httponly=True, samesite="lax")
        return response
    if matches(request.cookies.get(cookie, ""), proof) or matches(
        request.headers.get("authorization", ""), f"Bearer {token}"
    ):
        return None
    return PlainTextResponse(
        "This dashboard needs its token. Open the link that `cellfed dashboard` printed, "
        f"or add ?token= and the value of {TOKEN_VARIABLE} to the address.\n",
        401,
        {"WWW-Authenticate": "Bearer"},
    )
