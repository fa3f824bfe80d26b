"""Names for run folders that the user did not name."""

import secrets
import time
from pathlib import Path

RUNS_VARIABLE = "CELLFED_RUNS"
"""Tells a station, and the ServerApps that it starts, where run folders go."""


def fresh_run_path(parent: Path) -> Path:
    """Sorts by time. The random ending keeps runs that start together apart."""
    return parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
