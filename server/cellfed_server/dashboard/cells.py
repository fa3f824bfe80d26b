"""Read cells.jsonl: one round's cell, the hops of a stretch of rounds, and success against distance."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from statistics import fmean
from typing import Any

from cellfed_server.dashboard.catalog import NotFoundError
from cellfed_server.dashboard.records import CellRound
from channel_emulator.runs.folder import CELLS, RunFolder
from channel_emulator.settings import Cell
from channel_emulator.transmission import Status

DISTANCE_BINS = 12
SAMPLE_BYTES = 2_000_000


def read_cells(folder: RunFolder, offset: int) -> Iterator[CellRound]:
    return (CellRound.parse(line, folder.path / CELLS) for line, _ in folder.follow(CELLS, offset))


def cell_at(folder: RunFolder, offset: int) -> CellRound:
    for cell in read_cells(folder, offset):
        return cell
    raise NotFoundError(f"{folder.path / CELLS} does not hold this round. Restore it from a copy.")


def hops(folder: RunFolder, offset: int, count: int) -> list[dict[str, Any]]:
    """For each round, [sub-carrier, senders, delivered] of the sub-carriers that the cell used."""
    rounds = []
    for cell in islice(read_cells(folder, offset), count):
        senders = Counter(subcarrier for subcarrier in cell.subcarrier if subcarrier >= 0)
        fates = Counter(zip(cell.subcarrier, cell.status, strict=True))
        used = [[one, sent, fates[one, Status.DELIVERED]] for one, sent in senders.items()]
        rounds.append({"round": cell.round, "used": used})
    return rounds


def success_by_distance(folder: RunFolder, cell: Cell) -> dict[str, Any]:
    """The share delivered in each ring. Silent and failed devices say nothing about the radio."""
    rings: defaultdict[int, list[tuple[float, bool]]] = defaultdict(list)
    rounds = 0
    for one in _sample(folder):
        rounds += 1
        for x, y, status in zip(one.x, one.y, one.status, strict=True):
            if status not in (Status.SILENT, Status.FAILED):
                distance = math.hypot(x, y)
                ring = int(min(DISTANCE_BINS * distance / cell.outer_radius, DISTANCE_BINS - 1))
                rings[ring].append((distance, status == Status.DELIVERED))
    tries = [rings[ring] for ring in sorted(rings)]
    return {
        "rounds": rounds,
        "distance": [fmean(distance for distance, _ in ring) for ring in tries],
        "success": [fmean(heard for _, heard in ring) for ring in tries],
    }


def _sample(folder: RunFolder) -> Iterator[CellRound]:
    """Every round of a short log, and rounds spread evenly over a long one."""
    path = folder.path / CELLS
    if not path.exists():
        return
    size = path.stat().st_size
    with path.open("rb") as log:
        while (line := log.readline()).endswith(b"\n"):
            yield CellRound.parse(line, path)
            if (skipped := len(line) * (size - SAMPLE_BYTES) // SAMPLE_BYTES) > 0:
                log.seek(skipped - 1, 1)
                log.readline()
