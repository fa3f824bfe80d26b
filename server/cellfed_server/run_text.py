"""A run's state in words, for a terminal or a log."""

import shlex
from typing import Any

from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder


def round_line(latest: dict[str, Any]) -> str:
    """`latest` holds the last value of each field of rounds.jsonl."""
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
