"""Where the dashboard listens, and the token that it needs there. Quick to import."""

import ipaddress
import os
import re
import secrets
import socket
from dataclasses import dataclass
from typing import Self

from channel_emulator.errors import InputError

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8050
TOKEN_VARIABLE = "CELLFED_DASHBOARD_TOKEN"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Access:
    token: str | None
    is_generated: bool = False

    @classmethod
    def on(cls, host: str) -> Self:
        if is_loopback(host):
            return cls(None)
        if not (token := os.environ.get(TOKEN_VARIABLE)):
            return cls(secrets.token_urlsafe(24), is_generated=True)
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(
                f"{TOKEN_VARIABLE} holds a space or a character outside ASCII, which HTTP cannot carry. "
                "Use letters and digits, or unset it to have one made."
            )
        return cls(token)

    def announcement(self, host: str, port: int) -> str:
        """The user's own token is not printed, since logs travel."""
        shown = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
        link = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}/"
        if self.is_generated:
            return f"{link}?token={self.token}"
        return f"{link}?token=… (add the value of {TOKEN_VARIABLE})" if self.token else link


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        reason = os.strerror(code) if code > 0 else "no such address"
        raise InputError(
            f"Cannot listen on --host {host} --port {port}: {reason}. "
            "Choose an address of this machine, and another port or 0 for any free one."
        ) from error
