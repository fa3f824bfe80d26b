"""Tables as CSV."""

from cellfed_server.dashboard.catalog import Catalog
from cellfed_server.dashboard.history import read_rounds
from cellfed_server.dashboard.records import Fleet, Node, Round, Summary
from cellfed_server.dashboard.runs import matching
from cellfed_server.studies.tables import to_csv
from channel_emulator.runs.folder import FLEET, RunFolder

_ROUND_FIRST = ["round", "in_cell", "delivered"]


def rounds_csv(folder: RunFolder) -> str:
    columns = [name for name in dict.fromkeys([*_ROUND_FIRST, *Round.model_fields]) if name != "cell_offset"]
    return to_csv((vars(one) for one, _ in read_rounds(folder)), columns)


def nodes_csv(folder: RunFolder) -> str:
    fleet = Fleet.read(folder.path / FLEET)
    return to_csv(map(vars, fleet.nodes if fleet else []), list(Node.model_fields))


def runs_csv(catalog: Catalog, text: str) -> str:
    rows = (
        {"run": catalog.name(entry.id), "folder": entry.id}
        | (vars(entry.summary) if entry.summary else {"status": "damaged", "message": entry.problem})
        for entry in matching(catalog, text)
    )
    return to_csv(rows, list(dict.fromkeys(["run", "folder", "status", "rounds", *Summary.model_fields])))
