"""What the page shows of one run, and of the list of runs."""

from typing import Any

from cellfed_server.comparing import settings_in_force
from cellfed_server.dashboard.catalog import Catalog, Entry, explain, read_summary
from cellfed_server.dashboard.history import caught_up, last_round, rounds_after
from cellfed_server.dashboard.nodes import describe_nodes, is_fresh
from cellfed_server.dashboard.records import Fleet, Station, Summary
from cellfed_server.dashboard.theory import theory_beside
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FLEET, LIVE_STATUSES, MODEL, RunFolder
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import flatten

PAGE_ROWS = 50
DEFAULTS = flatten(Scenario().model_dump())


def changed_settings(scenario: Scenario, summary: Summary) -> dict[str, Any]:
    settings = settings_in_force(scenario, summary.source)
    return {key: value for key, value in settings.items() if value != DEFAULTS.get(key)}


def describe_run(catalog: Catalog, run_id: str, cursor: str) -> dict[str, Any]:
    """The run as it is now, with its rounds after `cursor`."""
    folder = catalog.folder(run_id)
    summary, scenario = read_summary(folder), folder.scenario()  # first, so a finished run has all its rounds
    history = rounds_after(folder, cursor)
    problems, nodes = [history.pop("problem")], None
    try:
        if not problems[0]:
            _check_whole(folder, summary)
    except InputError as error:
        problems.append(str(error))
    try:
        is_live, station = summary.status in LIVE_STATUSES, station_status(catalog)[0]
        is_stations = station is not None and station.run == run_id and is_live
        nodes = describe_nodes(Fleet.read(folder.path / FLEET), station if is_stations else None, is_live)
    except (InputError, OSError) as error:
        problems.append(explain(error))
    return {
        "id": run_id,
        "name": catalog.name(run_id),
        "path": str(folder.path),
        "study": catalog.study_of(run_id),
        "summary": summary.model_dump(),
        "settings": settings_in_force(scenario, summary.source),
        "changed": changed_settings(scenario, summary),
        "planned_rounds": scenario.learning.rounds,
        "theory": theory_beside(scenario),
        "nodes": nodes,
        "has_model": (folder.path / MODEL).is_file(),
        "history": history,
        "problems": [problem for problem in problems if problem],
    }


def station_status(catalog: Catalog) -> tuple[Station | None, str | None]:
    """The station's report or why it cannot be read, which must not hide the runs."""
    try:
        return catalog.station(), None
    except (InputError, OSError) as error:
        return None, explain(error)


def overview(catalog: Catalog) -> dict[str, Any]:
    listing, (station, problem) = catalog.listing(), station_status(catalog)
    latest = latest_run(catalog, station)
    return {
        "directory": str(catalog.directory),
        "run_count": len(listing.runs),
        "latest": latest and latest.id,
        "latest_study": latest and catalog.study_of(latest.id),
        "studies": [vars(study) | {"name": catalog.name(study.id)} for study in listing.studies],
        "problem": problem,
        "station": station
        and {
            "address": station.address,
            "run": station.run,
            "is_reporting": is_fresh(station),
            "nodes": describe_nodes(None, station, is_live=False),
        },
    }


def latest_run(catalog: Catalog, station: Station | None) -> Entry | None:
    """The station's run, else the newest live one, else the newest. A resumed run keeps its old date."""
    listing = catalog.listing()
    live = [entry for entry in listing.runs if entry.summary and entry.summary.status in LIVE_STATUSES]
    stations = [entry for entry in live if station and entry.id == station.run]
    return next(iter(stations or live), listing.latest)


def matching(catalog: Catalog, text: str) -> list[Entry]:
    """The runs whose name or status holds every word of `text`."""
    words = text.lower().split()

    def matches(entry: Entry) -> bool:
        label = f"{catalog.name(entry.id)} {entry.summary.status if entry.summary else 'damaged'}".lower()
        return all(word in label for word in words)

    return list(filter(matches, catalog.listing().runs))


def list_runs(catalog: Catalog, text: str, page: int) -> dict[str, Any]:
    """Only the page's own scenarios are read: parsing a thousand would take seconds."""
    entries = matching(catalog, text)
    pages = max(-(-len(entries) // PAGE_ROWS), 1)
    page = min(page, pages)
    return {
        "count": len(entries),
        "unreadable": sum(entry.summary is None for entry in entries),
        "page": page,
        "pages": pages,
        "rows": [_row(catalog, entry) for entry in entries[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]],
    }


def _row(catalog: Catalog, entry: Entry) -> dict[str, Any]:
    row = {"id": entry.id, "name": catalog.name(entry.id), "problem": entry.problem}
    if entry.summary is None:
        return row
    try:
        folder = catalog.folder(entry.id)
        changed = changed_settings(folder.scenario(), entry.summary)
        summary = _check_whole(folder, entry.summary)
    except (InputError, OSError) as error:
        return row | {"problem": explain(error)}
    return row | {"summary": summary.model_dump(exclude={"never_heard"}), "changed": changed}


def _check_whole(folder: RunFolder, summary: Summary) -> Summary:
    """Return the summary as of the log's last round, which a summary never runs ahead of."""
    last = last_round(folder)
    folder.check_reaches(vars(summary), last.round if last else 0)
    return caught_up(summary, last)
