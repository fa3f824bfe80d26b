"""A node's credentials, as `cellfed enroll` writes them into a folder."""

import re
import ssl
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import httpx
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from channel_emulator.errors import InputError

STATION_NAME = "station.cellfed.invalid"
"""Nodes check the station's certificate under this name, so its address is free to change."""
STATION_PORT = 9092

AUTHORITY_FILE = "ca.crt"
KEY_FILE = "node.key"
SETTINGS_FILE = "node.toml"

_REMEDY = "Copy the whole folder that `cellfed enroll` made."


@dataclass(frozen=True)
class Enrolment:
    name: str
    station: str
    key: ec.EllipticCurvePrivateKey
    tls: ssl.SSLContext | None
    """None only for a SuperLink on this machine."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / SETTINGS_FILE
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            name, station = str(settings["name"]), str(settings["station"])
            path = folder / KEY_FILE
            key = serialization.load_ssh_private_key(path.read_bytes(), password=None)
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise ValueError("it is not an elliptic-curve key")
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. {_REMEDY}") from error
        except (ValueError, KeyError, TypeError, UnsupportedAlgorithm) as error:
            raise InputError(f"{path} is damaged ({error!r}). {_REMEDY}") from error
        return cls(name, with_port(station), key, trusting(folder / AUTHORITY_FILE))


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP384R1())


def public_key_text(key: ec.EllipticCurvePrivateKey) -> bytes:
    """In OpenSSH's format, which `flwr supernode register` takes too."""
    return key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)


def trusting(authority: Path) -> ssl.SSLContext:
    """TLS that accepts this authority's certificates, and no public one's."""
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"{authority} is missing, or is not a certificate. {_REMEDY}") from error


def with_port(address: str, default_port: int = STATION_PORT) -> str:
    """Check HOST or HOST:PORT, and return the latter."""
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?", address, re.ASCII)
    if not found or not 0 < (port := int(found[2] or default_port)) < 2**16 or not _is_host(found[1]):
        raise InputError(f"{address!r} is not an address. Write HOST or HOST:PORT, as in 192.168.1.10:9092.")
    return f"{found[1]}:{port}"


def _is_host(host: str) -> bool:
    """Finds the likes of 192.168.1.300 and lab..local."""
    with suppress(httpx.InvalidURL, UnicodeError):
        return bool(httpx.URL(f"//{host}").host.encode("idna"))
    return False
