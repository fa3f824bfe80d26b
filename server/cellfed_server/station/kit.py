"""Enrol a node, and make the kit that it needs: its key, our authority, our code and an installer."""

import io
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import tomli_w
from cryptography.hazmat.primitives import serialization

from cellfed_client.enrolment import AUTHORITY_FILE, KEY_FILE, SETTINGS_FILE, new_key, public_key_text
from cellfed_server.station.board_wheel import board_wheel
from cellfed_server.station.certificates import Authority
from cellfed_server.station.home import Home, write_secret
from cellfed_server.station.registry import key_path
from channel_emulator.errors import InputError

Kit = dict[str, bytes]
"""File contents by name."""


def enroll(home: Home, name: str, address: str, may_replace: bool, deliver: Callable[[Kit], None]) -> None:
    """The station keeps only the public key, and only once the kit is delivered."""
    path = key_path(home, name)
    if path.exists() and not may_replace:
        raise InputError(f"{name} is enrolled already. Choose another name, or end its key with --replace.")
    home.create()
    key, (wheel_name, wheel) = new_key(), board_wheel()
    kit = {path.name: path.read_bytes() for path in sorted(_board_files().iterdir()) if path.is_file()}
    kit[wheel_name] = wheel
    kit[AUTHORITY_FILE] = Authority(home).certificate
    kit[SETTINGS_FILE] = tomli_w.dumps({"name": name, "station": address}).encode()
    kit[KEY_FILE] = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    deliver(kit)
    write_secret(path, public_key_text(key))


def write_folder(folder: Path, kit: Kit) -> None:
    if folder.is_dir() and any(folder.iterdir()) and not (folder / SETTINGS_FILE).exists():
        raise InputError(f"{folder} holds other files. Choose another place with --out.")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {folder}: {error.strerror}. Choose another place with --out."
        ) from error
    for outdated in folder.glob("cellfed-*.whl"):
        outdated.unlink()
    for name, content in (kit | {".gitignore": b"*\n"}).items():
        write_secret(folder / name, content)


def write_tar(stream: BinaryIO, folder_name: str, kit: Kit) -> None:
    with tarfile.open(fileobj=stream, mode="w|") as archive:
        for name, content in kit.items():
            entry = tarfile.TarInfo(f"{folder_name}/{name}")
            entry.size, entry.mode = len(content), 0o600
            archive.addfile(entry, io.BytesIO(content))
    stream.flush()


def _board_files() -> Path:
    """deploy/board: inside the package once installed, and in the checkout otherwise."""
    packaged = Path(__file__).with_name("board")
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "deploy" / "board"
