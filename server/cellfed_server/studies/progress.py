"""Show a sweep's progress, the time that it has left, and how it ended."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from cellfed_server.studies.folder import RESULTS
from cellfed_server.studies.orders import Order
from cellfed_server.studies.writer import StudyWriter
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import RunFolder

GOOD_STATUSES = ("finished", "empty_cell")
_PLAIN_LINE_SECONDS = 10.0
_TRUSTED_SHARE = 0.05
_LISTED_PROBLEMS = 10


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


class SweepProgress:
    """A bar on a terminal, and a line now and then in a log. Runs weigh by their estimated time."""

    def __init__(self, seconds: Mapping[str, float], estimated_seconds: float) -> None:
        total = sum(seconds.values())
        self._shares = {name: one / total if total else 1 / len(seconds) for name, one in seconds.items()}
        self._estimated_seconds, self._done_share, self._done, self._failed = estimated_seconds, 0.0, 0, 0
        self._started = self._printed_at = time.monotonic()
        self._printed = ""
        self._console = Console(stderr=True, markup=False, highlight=False)
        self.bar = Progress(
            BarColumn(bar_width=30),
            TextColumn("{task.description}"),
            console=self._console,
            auto_refresh=False,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("starting", total=1)

    def finish(self, name: str, failure: str | None) -> None:
        self._done_share += self._shares.get(name, 0)
        self._done += 1
        self._failed += failure is not None

    def refresh(self, running: Mapping[str, Order]) -> None:
        share, now = self._done_share, time.monotonic()
        for name, order in running.items():
            with suppress(InputError):  # it has yet to write its summary
                rounds = RunFolder(order.folder).summary()["rounds"] if order.folder else 0
                share += self._shares.get(name, 0) * rounds / order.scenario.learning.rounds
        whole_seconds = (now - self._started) / share if share > _TRUSTED_SHARE else self._estimated_seconds
        failed = f", {self._failed} failed" if self._failed else ""
        left = duration(whole_seconds * (1 - share))
        text = f"{self._done}/{len(self._shares)} runs{failed}, about {left} left"
        self.bar.update(self._task, completed=share, description=text, refresh=True)
        if (
            not self._console.is_terminal
            and now - self._printed_at > _PLAIN_LINE_SECONDS
            and text != self._printed
        ):
            self._console.print(text)
            self._printed, self._printed_at = text, now


def closing_summary(writer: StudyWriter) -> str:
    runs = [
        (point.label, path, writer.summaries[name])
        for point in writer.manifest.points
        for path, name in enumerate(point.runs)
    ]
    counts = Counter(summary["status"].replace("_", " ") for _, _, summary in runs)
    problems = [
        f"  {label}, path {path}: {summary['status']}. {summary['message']}"
        for label, path, summary in runs
        if summary["status"] not in GOOD_STATUSES and summary.get("message")
    ]
    more = [f"  and {len(problems) - _LISTED_PROBLEMS} more"] if len(problems) > _LISTED_PROBLEMS else []
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    heading = f"{writer.manifest.name}: {tally}. Results: {writer.folder.path / RESULTS}"
    return "\n".join([heading, *problems[:_LISTED_PROBLEMS], *more])
