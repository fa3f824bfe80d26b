"""nginx in front of the SuperLink. It ends TLS, and passes only enrolled nodes' calls to the Fleet API."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from string import Template

from cryptography.hazmat.primitives.asymmetric import ec

from cellfed_client.diagnosis import REFUSAL_HEADER
from cellfed_server.flower_internals.fleet_api import (
    BULK_CALL,
    FLEET_PATH,
    KEY_HEADER,
    NODE_CALLS,
    key_in_header,
)
from cellfed_server.local.processes import Child
from cellfed_server.station.home import write_secret
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.files import replace_file

MAX_OBJECT_BYTES = 512 * 2**20
"""A summed reply of the largest model takes 400 MB."""
MAX_CALL_BYTES = 2**20
_START_SECONDS = 60.0


class _Config(Template):
    delimiter = "@"  # $ is nginx's own


def find_nginx() -> str:
    if path := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin"):
        return path
    raise InputError(
        "The station needs nginx, which is not installed. Install it (apt install nginx, or "
        "brew install nginx), or run the station with: docker compose up"
    )


class Gate:
    def __init__(
        self,
        folder: Path,
        listen: str,
        superlink: str,
        key_and_certificate: bytes,
        admitted: Iterable[ec.EllipticCurvePublicKey],
    ) -> None:
        folder.mkdir(mode=0o700)
        self._folder = folder
        self._command = [find_nginx(), "-p", f"{folder}/", "-c", "gate.conf", "-e", "stderr"]
        write_secret(folder / "gate.pem", key_and_certificate)
        self._write_keys(admitted)
        (folder / "gate.conf").write_text(_config(listen, superlink), encoding="utf-8")
        self.process = Child(self._command, os.environ, folder / "gate.log")

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not (self._folder / "gate.pid").exists():
            if not self.process.is_running or time.monotonic() > deadline:
                raise RunError(f"nginx did not start.\n{self.process.last_words()}")
            time.sleep(0.05)

    def admit(self, keys: Iterable[ec.EllipticCurvePublicKey]) -> None:
        """Let exactly these nodes through. Calls that are under way go on."""
        self._write_keys(keys)
        reload = subprocess.run([*self._command, "-s", "reload"], capture_output=True, text=True)
        if reload.returncode:
            raise RunError(f"nginx did not take the nodes' keys.\n{reload.stderr}")

    def close(self) -> None:
        self.process.close()

    def _write_keys(self, keys: Iterable[ec.EllipticCurvePublicKey]) -> None:
        lines = "".join(f'"{key_in_header(key)}" 0;\n' for key in keys)
        replace_file(self._folder / "keys.conf", lines.encode(), durable=False)


def _config(listen: str, superlink: str) -> str:
    # Exact matches, each passed on under its fixed path: no spelling of a path can lead elsewhere.
    locations = (
        f"location = {FLEET_PATH}{call} {{ proxy_pass http://superlink{FLEET_PATH}{call}; "
        f"client_max_body_size {MAX_OBJECT_BYTES if call == BULK_CALL else MAX_CALL_BYTES}; }}"
        for call in NODE_CALLS
    )
    return _Config(Path(__file__).with_name("gate.conf").read_text(encoding="utf-8")).substitute(
        listen=listen,
        superlink=superlink,
        key_header=KEY_HEADER.replace("-", "_"),
        refusal_header=REFUSAL_HEADER,
        locations="\n        ".join(locations),
    )
