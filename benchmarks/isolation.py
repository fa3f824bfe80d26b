"""Ray calls cloud metadata addresses when it starts, so it runs only where nothing can be reached."""

import socket


def is_loopback_only() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def require_loopback_only() -> None:
    if not is_loopback_only():
        raise SystemExit("This needs a network namespace with only loopback. `make bench` makes one.")
