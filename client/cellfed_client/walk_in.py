"""How a container beside the station enrols itself: it leaves its public key in a volume that both share.

Its private key stays in its memory, and is new at every start.
"""

import time
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cellfed_client.enrolment import AUTHORITY_FILE, Enrolment, new_key, public_key_text, trusting
from channel_emulator.errors import InputError
from channel_emulator.runs.files import replace_file

WALK_IN_NAMES = [f"node-{number}" for number in range(1, 257)]
KEYS = "keys"
"""The subfolder that nodes write."""
TRUST = "trust"
"""The subfolder that only the station writes."""


def walk_in(folder: Path, station: str) -> tuple[Enrolment, BaseFileLock]:
    """Take the first free name. It stays ours for as long as the returned lock is kept."""
    if not (folder / KEYS).is_dir():
        raise InputError(f"--walk-in {folder} has no folder {KEYS}. Give the station's --walk-in folder.")
    while not (authority := folder / TRUST / AUTHORITY_FILE).exists():  # the station is still starting
        time.sleep(0.5)
    for name in WALK_IN_NAMES:
        with suppress(Timeout):
            lock = FileLock(folder / KEYS / f"{name}.lock", thread_local=False)
            lock.acquire(timeout=0)
            key = new_key()
            replace_file(folder / KEYS / f"{name}.pub", public_key_text(key), durable=False)
            return Enrolment(name, station, key, trusting(authority)), lock
    raise InputError(f"All {len(WALK_IN_NAMES)} names in {folder} are taken. Start fewer nodes.")
