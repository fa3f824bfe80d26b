"""Names in a folder of runs."""

import secrets
import time
from pathlib import Path

RUNS_VARIABLE = "CELLFED_RUNS"
"""Tells a station, and the ServerApps that it starts, where run folders go."""
STATION_FILE = "station.json"
"""Beside a station's runs: its address, its run and its nodes."""


def fresh_run_path(parent: Path) -> Path:
    """Sorts by time. The random ending keeps runs that start together apart."""
    return parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
