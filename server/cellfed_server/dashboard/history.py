"""Read rounds.jsonl: from where a page left off, or only its end."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from cellfed_server.dashboard.catalog import explain
from cellfed_server.dashboard.records import Round, Summary, Totals
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import ROUNDS, RunFolder

MAX_ROUNDS_AT_ONCE = 20_000
_TAIL_BYTES = 2**16


def read_rounds(folder: RunFolder, offset: int = 0) -> Iterator[tuple[Round, int]]:
    """Each round, with the offset at which its line starts."""
    path = folder.path / ROUNDS
    for line, following in folder.follow(ROUNDS, offset):
        yield Round.parse(line, path), offset
        offset = following


def rounds_after(folder: RunFolder, cursor: str) -> dict[str, Any]:
    """New rounds, as columns.

    The cursor names the last line that the page has, by place and checksum, so the server keeps no state.
    If a resume has cut that line away, the history starts again.
    """
    lines = _continued(folder, cursor)
    is_continued, rounds, problem = lines is not None, list[tuple[Round, int]](), None
    try:
        rounds.extend(islice(lines or read_rounds(folder), MAX_ROUNDS_AT_ONCE))
    except (InputError, OSError) as error:  # the rounds before the damage are still worth showing
        problem = explain(error)
    return {
        "is_continued": is_continued,
        "has_more": len(rounds) == MAX_ROUNDS_AT_ONCE,
        "cursor": _cursor(*rounds[-1]) if rounds else cursor if is_continued else "",
        "columns": {name: [getattr(one, name) for one, _ in rounds] for name in Round.model_fields},
        "problem": problem,
    }


def last_round(folder: RunFolder) -> Round | None:
    path = folder.path / ROUNDS
    if not path.exists():
        return None
    with path.open("rb") as log:
        size, reach = path.stat().st_size, _TAIL_BYTES
        while True:
            log.seek(max(size - reach, 0))
            lines = log.read(reach).split(b"\n")[:-1]
            if len(lines) > 1 or reach >= size:  # with two, the last is whole
                return Round.parse(lines[-1], path) if lines else None
            reach *= 4


def caught_up(summary: Summary, last: Round | None) -> Summary:
    """A live run's summary is only as new as its checkpoint."""
    if last is None or last.round <= summary.rounds:
        return summary
    newer = last.model_dump(include=set(Totals.model_fields), exclude_none=True)
    return summary.model_copy(update=newer | {"rounds": last.round})


def _cursor(last: Round, offset: int) -> str:
    return f"{offset}-{zlib.crc32(last.model_dump_json().encode())}"


def _continued(folder: RunFolder, cursor: str) -> Iterator[tuple[Round, int]] | None:
    with suppress(ValueError, OverflowError, OSError, StopIteration):
        lines = read_rounds(folder, int(cursor.partition("-")[0]))
        if _cursor(*next(lines)) == cursor:
            return lines
    return None
