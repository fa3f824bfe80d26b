"""What the server makes of run folders, whole, growing and damaged."""

import csv
import json
import math
import shutil
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import scenario, wait_until

from cellfed_server.dashboard import cells, history
from cellfed_server.dashboard.nodes import describe_nodes
from cellfed_server.dashboard.records import Fleet, Node, Station
from cellfed_server.dashboard.theory import theory_beside
from channel_emulator.runs.folder import CELLS, ROUNDS, RunFolder


def test_history_goes_on_from_its_cursor_and_starts_again_after_a_resume(runs):
    folder, log = RunFolder(runs / "digital"), runs / "digital" / ROUNDS
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines[:5]) + lines[5][:20])
    first = history.rounds_after(folder, "")
    assert (first["columns"]["round"], first["problem"]) == ([1, 2, 3, 4, 5], None)

    log.write_bytes(b"".join(lines[:8]))
    second = history.rounds_after(folder, first["cursor"])
    assert (second["is_continued"], second["columns"]["round"]) == (True, [6, 7, 8])
    assert history.rounds_after(folder, second["cursor"])["cursor"] == second["cursor"]

    repeated = json.dumps(json.loads(lines[7]) | {"wall_seconds": 99.0}).encode() + b"\n"
    for kept in (lines[:3], [*lines[:7], repeated, *lines[8:]]):
        log.write_bytes(b"".join(kept))
        again = history.rounds_after(folder, second["cursor"])
        assert (again["is_continued"], len(again["columns"]["round"])) == (False, len(kept))


def test_hops_and_distances_add_up_to_the_rounds(runs):
    folder = RunFolder(runs / "digital")
    for hop, line in zip(cells.hops(folder, 0, 100), folder.rounds(), strict=True):
        assert sum(senders for _, senders, _ in hop["used"]) == line["in_cell"]
        assert sum(delivered for _, _, delivered in hop["used"]) == line["delivered"]
    rings = cells.success_by_distance(folder, folder.scenario().cell)
    assert rings["rounds"] == 12
    assert rings["distance"] == sorted(rings["distance"])
    assert sum(rings["success"][:3]) > sum(rings["success"][-3:])


def test_a_long_log_is_sampled(runs):
    folder, log = RunFolder(runs / "digital"), runs / "digital" / CELLS
    copies = 5 * cells.SAMPLE_BYTES // log.stat().st_size
    log.write_bytes(log.read_bytes() * copies)
    assert 0.1 < cells.success_by_distance(folder, folder.scenario().cell)["rounds"] / (12 * copies) < 0.3


def test_theory_is_the_closed_form_or_says_why_not():
    plain = theory_beside(scenario({"cell.shape": "disk"}))
    exponent = math.pi * 5 / 8 * math.pi / 2
    assert plain["forms"]["mean_delivered"] == pytest.approx(5 * math.pi * -math.expm1(-exponent) / exponent)
    assert plain["notes"] == []
    assert theory_beside(scenario({"cell.area_side": 50}))["forms"]["label"] == "Unbounded limit"
    assert "not independent" in theory_beside(scenario({"cell.mobility": "low"}))["notes"][0]
    for values in ({"fleet.population": "nodes"}, {"radio.scheduler": "round-robin"}):
        theory = theory_beside(scenario(values))
        assert theory["forms"] is None
        assert "closed forms are for" in theory["notes"][0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("summary.json", "{"),
        ("summary.json", '{"format": 1, "status": "finished", "rounds": 6, "accuracy": NaN}'),
        ("summary.json", '{"format": 99}'),
        ("scenario.toml", "[cell]\ndensity = -1"),
        ("rounds.jsonl", "[1]\n"),
        ("rounds.jsonl", ""),
    ],
)
def test_a_damaged_run_is_flagged_and_the_rest_still_show(served, runs, name, content):
    (runs / "analog" / name).write_text(content)
    rows = {row["id"]: row for row in served.api("runs")["rows"]}
    assert rows.pop("analog")["problem"]
    assert [row["summary"]["status"] for row in rows.values()] == ["finished"] * 3
    assert served.get("metrics").status_code == 200
    answer = served.get("api/run", params={"run": "analog"})
    assert answer.status_code == 422 or answer.json()["problems"]


def test_the_list_has_pages_and_a_filter(serve, originals, tmp_path):
    small = shutil.ignore_patterns("model.*", CELLS)
    for number in range(60):
        shutil.copytree(originals / "ideal", tmp_path / "group" / f"copy-{number:02}", ignore=small)
    served = serve(tmp_path)
    assert [len(served.api("runs", page=page)["rows"]) for page in (1, 2, 3)] == [50, 10, 10]
    assert [row["id"] for row in served.api("runs", search="Y-07 finished")["rows"]] == ["group/copy-07"]


def test_dir_may_be_one_run(serve, runs):
    served = serve(runs / "analog")
    assert served.api("run", run=served.api("overview")["latest"])["name"] == "analog"


def test_a_comparison_is_against_the_ideal_twin_and_ignores_an_apps_learning_table(served, runs, amend):
    amend(runs / "ideal" / "summary.json", source="app", accuracy=0.9)
    amend(runs / "digital" / "summary.json", source="app", accuracy=0.65)
    amend(runs / "analog" / "summary.json", source="app", accuracy=None)
    answer = served.api("compare", run=["digital", "ideal", "analog", "missing"])
    lost = {run["id"]: run["accuracy_lost"] for run in answer["runs"]}
    assert lost == {"ideal": 0, "digital": pytest.approx(0.25), "analog": None}
    assert answer["differing"] == ["cell.density", "radio.scheme"]
    assert "no run named missing" in answer["problems"][0]


def test_downloads_are_the_runs_own_and_names_stay_text(served, runs, amend):
    def table(name, **parameters):
        return list(csv.DictReader(served.get(f"download/{name}", params=parameters).text.splitlines()))

    folder = RunFolder((runs / "digital").rename(runs / "=1+1"))
    amend(folder.path / "fleet.json", updated_at=0, nodes=[{"name": '@a,"b"', "online": True}])
    for name in ("scenario.toml", "model.safetensors"):
        content = served.get(f"download/{name}", params={"run": "=1+1"}).content
        assert content == (folder.path / name).read_bytes()
    delivered = [int(row["delivered"]) for row in table("rounds.csv", run="=1+1")]
    assert delivered == [line["delivered"] for line in folder.rounds()]
    assert table("nodes.csv", run="=1+1")[0]["name"] == '\'@a,"b"'
    assert table("runs.csv")[0]["run"] == "'=1+1"


def test_metrics_follow_the_latest_run_and_the_station(served, runs, amend):
    def gauges():
        families = text_string_to_metric_families(served.get("metrics").text)
        return {sample.name: sample.value for family in families for sample in family.samples}

    last, now = RunFolder(runs / "digital").rounds()[-1], gauges()
    for gauge, field in (
        ("round",) * 2,
        ("accuracy",) * 2,
        ("air_seconds",) * 2,
        ("devices_delivered", "delivered"),
    ):
        assert now[f"cellfed_{gauge}"] == last[field]
    assert now["cellfed_nodes_online"] == 0

    nodes = [{"name": name, "online": name != "c", "last_contact": None} for name in "abc"]
    amend(runs / "station.json", updated_at=time.time() + 600, address="station:9092", run=None, nodes=nodes)
    assert gauges()["cellfed_nodes_online"] == 2
    amend(runs / "station.json", updated_at=time.time() - 600)
    assert gauges()["cellfed_nodes_online"] == 0

    amend(runs / "ideal" / "summary.json", status="running", rounds=2)  # resumed, and past its checkpoint
    wait_until(lambda: gauges()["cellfed_round"] == 6)


def test_nodes_in_trouble_come_first():
    def node(name, **fields):
        usual = {"online": True, "devices": 1, "compute_seconds": 1.0, "transfer_seconds": 0.1}
        return Node(name=name, **usual | fields)

    def states(fleet, station=None):
        return [(row["name"], row["state"]) for row in describe_nodes(fleet, station, is_live=True)["rows"]]

    nodes = [
        node("a"),
        node("b"),
        node("c", devices=8, compute_seconds=8.0),
        node("d", compute_seconds=5.0),
        node("e", busy_seconds=60),
        node("f", online=False),
    ]
    station = Station(updated_at=time.time(), address="", nodes=[Node(name="g", online=False)])
    assert states(Fleet(updated_at=time.time(), nodes=nodes), station) == [
        *[("f", "offline"), ("g", "offline"), ("d", "slow"), ("e", "slow")],
        *[(name, "online") for name in "abc"],
    ]
    assert {state for _, state in states(Fleet(updated_at=0, nodes=nodes))} == {"unknown"}
