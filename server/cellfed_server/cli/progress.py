"""Show a run's progress, by reading its folder."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from cellfed_server.run_text import round_line
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import ROUNDS, RunFolder

_REFRESH_SECONDS = 0.25
_PLAIN_LINE_SECONDS = 5.0


@contextmanager
def showing_progress(folder: RunFolder) -> Iterator[None]:
    """A bar on a terminal, and a line now and then in a log."""
    console, done = Console(stderr=True, markup=False, highlight=False), threading.Event()
    columns = (
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False),
    )
    bar = Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    )
    total = folder.scenario().learning.rounds
    task = bar.add_task("starting", total=total)

    def follow() -> None:
        offset, printed_at, latest = 0, time.monotonic(), dict[str, Any]()
        while not done.wait(_REFRESH_SECONDS):
            try:
                if (folder.path / ROUNDS).stat().st_size < offset:  # cut back to a checkpoint
                    offset = 0
                for line, offset in folder.follow(ROUNDS, offset):  # noqa: B007, B020 (the next read starts there)
                    latest |= {key: value for key, value in line.items() if value is not None}
                text = folder.summary()["message"] or round_line(latest)
            except (InputError, OSError):
                offset = 0
                continue
            bar.update(task, completed=latest.get("round", 0), description=text, refresh=True)
            if not console.is_terminal and time.monotonic() - printed_at > _PLAIN_LINE_SECONDS:
                console.print(f"{latest.get('round', 0)}/{total}  {text}", soft_wrap=True)
                printed_at = time.monotonic()

    follower = threading.Thread(target=follow, daemon=True)
    with bar:
        follower.start()
        try:
            yield
        finally:
            done.set()
            follower.join()
