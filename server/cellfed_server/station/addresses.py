"""Where the station listens, and the names under which nodes may reach it."""

import socket

import psutil

from cellfed_client.enrolment import with_port
from channel_emulator.errors import InputError

EVERYWHERE = "0.0.0.0"
_VIRTUAL_INTERFACES = ("docker", "br-", "veth", "virbr")


def own_addresses() -> list[str]:
    """This machine's IPv4 addresses, the likeliest to be a lab's network first."""
    found = [
        (entry.address.startswith(("127.", "169.254.")), name.startswith(_VIRTUAL_INTERFACES), entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET
    ]
    return [address for *_, address in sorted(found, key=lambda entry: entry[:2])]


def public_address(given: str | None, host: str, port: int) -> str:
    """HOST:PORT for nodes, from --address or else from where the station listens."""
    return with_port(given or (own_addresses()[0] if host == EVERYWHERE else host), port)


def certified_hosts(address: str) -> list[str]:
    name = socket.gethostname()
    return [address.rpartition(":")[0], *own_addresses(), "localhost", name, f"{name}.local"]


def check_free(host: str, port: int, option: str) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Change {option}.") from error
