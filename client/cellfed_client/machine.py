"""Facts about the machine that this process runs on."""

import os


def usable_cores() -> int:
    """The cores that this process may run on. CELLFED_CORES lowers or raises the number."""
    if os.environ.get("CELLFED_CORES", "").isdigit():
        return max(int(os.environ["CELLFED_CORES"]), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
