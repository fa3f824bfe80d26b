"""Who is enrolled: a public key for each name."""

import os
import re
import stat
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cellfed_client.walk_in import KEYS, WALK_IN_NAMES
from cellfed_server.station.home import Home
from channel_emulator.errors import InputError, suggest

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")
_MAX_KEY_BYTES = 1024
# Containers write the walk-in folder, so a file there may be a link or a pipe.
_WARY = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def key_path(home: Home, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a node. Use up to 63 letters, digits, - and _, as in pi-1.")
    return home.node_keys / f"{name}.pub"


def enrolled_keys(home: Home, walk_in_folder: Path | None = None) -> dict[str, ec.EllipticCurvePublicKey]:
    """By name. A container can take neither an enrolled node's name nor its key."""
    paths = sorted(home.node_keys.glob("*.pub"))
    if walk_in_folder:
        paths += sorted(path for path in (walk_in_folder / KEYS).glob("*.pub") if path.stem in WALK_IN_NAMES)
    keys: dict[str, ec.EllipticCurvePublicKey] = {}
    seen = set()
    for path in paths:
        if path.stem not in keys and (key := _parse(_read(path))) and key.public_numbers() not in seen:
            keys[path.stem] = key
            seen.add(key.public_numbers())
    return keys


def revoke(home: Home, name: str) -> None:
    try:
        key_path(home, name).unlink()
    except FileNotFoundError as error:
        names = sorted(enrolled_keys(home))
        hint = suggest(name, names) if names else "Check --home."
        if name in WALK_IN_NAMES:
            hint = "If it is a container of the compose stack, stop that container."
        raise InputError(f"No node is enrolled as {name} in {home.path}. {hint}") from error


def _read(path: Path) -> bytes:
    with suppress(OSError):
        descriptor = os.open(path, _WARY)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.read(descriptor, _MAX_KEY_BYTES)
        finally:
            os.close(descriptor)
    return b""


@lru_cache(maxsize=1024)
def _parse(text: bytes) -> ec.EllipticCurvePublicKey | None:
    with suppress(ValueError, NotImplementedError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_ssh_public_key(text), ec.EllipticCurvePublicKey):
            return key
    return None
