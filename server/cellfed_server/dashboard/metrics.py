"""/metrics, for Prometheus."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Info, generate_latest

from cellfed_server.dashboard.catalog import Catalog
from cellfed_server.dashboard.history import caught_up, last_round
from cellfed_server.dashboard.nodes import describe_nodes, is_fresh
from cellfed_server.dashboard.records import Fleet
from cellfed_server.dashboard.runs import latest_run, station_status
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FLEET, LIVE_STATUSES

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
GAUGES = {
    "round": "The latest run's last round.",
    "accuracy": "Its latest test accuracy, from 0 to 1.",
    "loss": "Its latest test loss.",
    "devices_delivered": "Updates that arrived in its last round.",
    "devices_in_cell": "Devices in the cell in its last round.",
    "air_seconds": "Its air time so far.",
    "nodes_online": "Nodes that are online now.",
}


def exposition(catalog: Catalog) -> bytes:
    registry = CollectorRegistry()
    for name, value in _readings(catalog):
        if name == "run":
            Info("cellfed_run", "Which run is the latest.", registry=registry).info(value)
        elif value is not None:
            Gauge(f"cellfed_{name}", GAUGES[name], registry=registry).set(value)
    return generate_latest(registry)


def _readings(catalog: Catalog) -> Iterator[tuple[str, Any]]:
    station, fleet, is_live = station_status(catalog)[0], None, False
    entry = latest_run(catalog, station)
    if entry and entry.summary:
        yield "run", {"run": catalog.name(entry.id), "status": entry.summary.status}
        with suppress(InputError, OSError):  # the page says what is damaged, and the rest is still true
            folder = catalog.folder(entry.id)
            last = last_round(folder)
            summary = caught_up(entry.summary, last)
            yield "round", summary.rounds
            yield "accuracy", summary.accuracy
            yield "loss", summary.loss
            yield "devices_delivered", last and last.delivered
            yield "devices_in_cell", last and last.in_cell
            yield "air_seconds", summary.air_seconds
            if is_live := summary.status in LIVE_STATUSES:
                fleet = Fleet.read(folder.path / FLEET)
    nodes = describe_nodes(fleet, station if station and is_fresh(station) else None, is_live)
    yield "nodes_online", nodes["online"] if nodes and nodes["is_current"] else 0
