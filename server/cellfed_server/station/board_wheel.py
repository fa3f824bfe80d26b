"""Pack the code that this station runs, less the server's part, as a wheel for boards."""

import hashlib
import io
import zipfile
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path

import cellfed_client
import channel_emulator

_WHEEL = b"Wheel-Version: 1.0\nGenerator: cellfed\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def board_wheel() -> tuple[str, bytes]:
    """Its file name and content. An installed station has no sources to run a build tool on."""
    installed, files = distribution("cellfed"), {}
    for package in (channel_emulator, cellfed_client):
        root = Path(package.__path__[0])
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                files[path.relative_to(root.parent).as_posix()] = path.read_bytes()
    stem, script = f"cellfed-{installed.version}", installed.entry_points["cellfed-node"]
    files[f"{stem}.dist-info/METADATA"] = (installed.read_text("METADATA") or "").encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL
    files[f"{stem}.dist-info/entry_points.txt"] = (
        f"[{script.group}]\n{script.name} = {script.value}\n".encode()
    )
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return f"{stem}-py3-none-any.whl", wheel.getvalue()


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
