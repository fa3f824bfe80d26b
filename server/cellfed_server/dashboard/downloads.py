"""Tables as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cellfed_server.dashboard.catalog import Catalog
from cellfed_server.dashboard.history import read_rounds
from cellfed_server.dashboard.records import Fleet, Node, Round, Summary
from cellfed_server.dashboard.runs import matching
from channel_emulator.runs.folder import FLEET, RunFolder

_ROUND_FIRST = ["round", "in_cell", "delivered"]


def rounds_csv(folder: RunFolder) -> str:
    columns = [name for name in dict.fromkeys([*_ROUND_FIRST, *Round.model_fields]) if name != "cell_offset"]
    return _csv(columns, (vars(one) for one, _ in read_rounds(folder)))


def nodes_csv(folder: RunFolder) -> str:
    fleet = Fleet.read(folder.path / FLEET)
    return _csv(list(Node.model_fields), map(vars, fleet.nodes if fleet else []))


def runs_csv(catalog: Catalog, text: str) -> str:
    rows = (
        {"run": catalog.name(entry.id)}
        | (
            vars(entry.summary) | {"never_heard": " ".join(entry.summary.never_heard)}
            if entry.summary
            else {"status": "damaged", "message": entry.problem}
        )
        for entry in matching(catalog, text)
    )
    return _csv(list(dict.fromkeys(["run", "status", "rounds", *Summary.model_fields])), rows)


def _csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r", "\n")
    )
    return f"'{value}" if is_formula else value
