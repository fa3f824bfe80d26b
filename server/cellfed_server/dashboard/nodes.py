"""Judge each node from the run's fleet.json and the station's station.json."""

import time
from statistics import median
from typing import Any

from cellfed_server.dashboard.records import Fleet, Node, Station
from channel_emulator.runs.folder import STALE_SECONDS

SLOW_FACTOR = 2.0
SLOW_MARGIN_SECONDS = 0.5
_STATES = ("offline", "problem", "slow", "online", "unknown")


def is_fresh(report: Fleet) -> bool:
    return time.time() - report.updated_at <= STALE_SECONDS


def describe_nodes(fleet: Fleet | None, station: Station | None, is_live: bool) -> dict[str, Any] | None:
    """Those in trouble come first. `is_current` is false for the last picture of a run that has ended."""
    if station and is_fresh(station) and (is_live or fleet is None):
        in_run = fleet.nodes if fleet and is_fresh(fleet) else []
        nodes, is_current, now = _merged(in_run, station.nodes), True, time.time()
    elif report := fleet or station:
        nodes, is_current = report.nodes, is_live and is_fresh(report)
        now = time.time() if is_current else report.updated_at
    else:
        return None
    has_lost_touch = not is_current and (is_live or fleet is None)
    rows: list[dict[str, Any]] = [
        node.model_dump()
        | {
            "state": "unknown" if has_lost_touch else _state(node, nodes),
            "quiet_seconds": max(now - node.last_contact, 0) if node.last_contact else None,
        }
        for node in nodes
    ]
    rows.sort(key=lambda row: (_STATES.index(row["state"]), len(row["name"]), row["name"]))
    return {"is_current": is_current, "online": sum(node.online for node in nodes), "rows": rows}


def _merged(in_run: list[Node], enrolled: list[Node]) -> list[Node]:
    """The run knows more about its nodes. The station adds those that never joined it."""
    return list({node.name: node for node in (*enrolled, *in_run)}.values())


def _state(node: Node, nodes: list[Node]) -> str:
    if not node.online:
        return "offline"
    if node.problem:
        return "problem"
    others = [_work_seconds(other) for other in nodes if other is not node and other.online and other.devices]
    if others and node.devices:
        usual = median(others)
        if _work_seconds(node) > max(SLOW_FACTOR * usual, usual + SLOW_MARGIN_SECONDS):
            return "slow"
    return "online"


def _work_seconds(node: Node) -> float:
    """Compute is per device, since quick nodes are given more. A message still unanswered counts too."""
    latest = (node.compute_seconds or 0) / node.devices + (node.transfer_seconds or 0)
    overdue = (node.busy_seconds or 0) - (node.compute_seconds or 0) - (node.transfer_seconds or 0)
    return latest + max(overdue, 0)
