"""Show a run's progress and its closing summary, by reading its folder."""

import shlex
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FINAL_STATUSES, ROUNDS, RunFolder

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
                text = folder.summary()["message"] or _describe(latest)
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


def _describe(latest: dict[str, Any]) -> str:
    if not latest:
        return "starting"
    delivered = f"{latest['delivered']}/{latest['in_cell']}"
    return f"{_score(latest)}  delivered {delivered}  air {latest['air_seconds']:,.1f} s"


def _score(figures: dict[str, Any]) -> str:
    if figures.get("accuracy") is not None:
        return f"accuracy {figures['accuracy']:.2%}"
    return "accuracy –" if figures.get("loss") is None else f"loss {figures['loss']:.4g}"


def progress_line(folder: RunFolder) -> str:
    """As of the last checkpoint."""
    summary = folder.summary()
    figures = f"{_score(summary)}  air {summary['air_seconds']:,.1f} s  {summary['failed']} failed updates"
    return f"Round {summary['rounds']}: {summary['message'] or figures}"


def closing_summary(folder: RunFolder, resume_with: str = "cellfed resume") -> str:
    summary, target = folder.summary(), folder.scenario().learning.target_accuracy
    rounds = summary["rounds"]
    lines = [f"{summary['status'].replace('_', ' ').capitalize()} after {rounds} rounds: {_score(summary)}."]
    lines += filter(None, [summary["message"]])
    if target is not None:
        reached = summary["rounds_to_target"]
        lines.append(
            f"Target      {target:.1%} " + (f"reached in round {reached}" if reached else "not reached")
        )
    lines += [
        f"Air time    {summary['air_seconds']:,.1f} s",
        f"Wall time   {summary['wall_seconds']:,.1f} s",
        f"Delivered   {summary['delivered'] / max(rounds, 1):.2f} updates a round, "
        f"{summary['empty_rounds']} empty rounds, {summary['failed']} failed updates",
        f"Run folder  {folder.path}",
    ]
    if summary["status"] not in FINAL_STATUSES:
        lines.append(f"Go on with: {resume_with} {shlex.quote(str(folder.path))}")
    return "\n".join(lines)
