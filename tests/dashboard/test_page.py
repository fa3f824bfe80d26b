"""The page, in headless Chromium."""

import json
import math
import re
import signal
import subprocess
import time
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect
from support import CELLFED, QUICK, as_arguments, scenario

from cellfed_server.fleet.nodes import NodeStatistics
from channel_emulator.runs.folder import CELLS, ROUNDS, RunFolder
from channel_emulator.runs.writer import RunWriter, create_run

MARKUP = "<img src=x onerror=alert(1)> & #?"


def tile(page, label):
    return page.get_by_role("group", name=label, exact=True)


def card(page, title):
    return page.get_by_role("region", name=title)


def test_a_live_run_grows_without_a_reload_and_its_dashboard_ends_with_it(page, tmp_path):
    values = QUICK | {"learning.rounds": 100_000, "fleet.time_scale": 0.004}
    command = [*CELLFED, "run", "--dashboard", "--out=runs/live", *as_arguments(values)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as run:
        try:
            link = run.stdout.readline().split()[-1]
            assert run.stdout.readline().endswith("cellfed dashboard runs\n")
            page.goto(link)
            expect(tile(page, "Accuracy")).to_contain_text("%")
            expect(page.locator(".badge")).to_have_text("Running")
            slider = page.get_by_role("slider")
            expect(slider).not_to_have_value(slider.input_value())
            slider.fill("1")
            expect(slider).not_to_have_attribute("max", slider.get_attribute("max"))
            expect(card(page, "The cell")).to_contain_text("Round 1 ·")
        finally:
            run.send_signal(signal.SIGTERM)
            run.communicate()
    expect(page.get_by_role("alert")).to_contain_text("cellfed dashboard runs")
    with pytest.raises(httpx.ConnectError):
        httpx.get(link, trust_env=False)


def test_it_recovers_from_a_restart_and_from_a_resume(page, serve, runs):
    log = runs / "digital" / ROUNDS
    lines, first = log.read_text().splitlines(keepends=True), serve(runs, "secret")
    page.goto(f"{first.address}?token=secret")
    expect(tile(page, "Round")).to_contain_text("12of 12")
    assert page.url == first.address
    first.close()
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    log.write_text("".join(lines[:4]))
    serve(runs, "secret", first.port)
    expect(card(page, "The cell")).to_contain_text("Round 4 ·")
    expect(page.get_by_role("alert")).to_be_empty()


def test_replay_shows_each_round_as_it_was_logged(page, served, runs):
    folder = RunFolder(runs / "digital")
    line, cell = folder.rounds()[2], [cell for cell, _ in folder.follow(CELLS)][2]
    page.goto(served.address)
    expect(card(page, "The cell")).to_contain_text("Round 12 ·")
    for key in ("Home", "ArrowRight", "ArrowRight"):
        page.get_by_role("slider").press(key)
    expect(card(page, "The cell")).to_contain_text(f"Round 3 · {line['in_cell']} devices")
    for fate in ("delivered", "outage"):
        expect(page.locator(f".devices .{fate}")).to_have_count(line[fate])

    page.locator(".devices .mark").first.hover(force=True)
    distance = math.hypot(cell["x"][0], cell["y"][0])
    facts = f"Distance{distance:.3g} RSub-carrier{cell['subcarrier'][0]}SIR{cell['sir_db'][0]:.1f} dB"
    expect(page.locator("#tooltip")).to_contain_text(facts)
    page.locator(".map").press("ArrowRight")
    expect(page.locator("#tooltip strong")).to_have_text(f"Device {cell['device'][1]}")

    page.get_by_role("button", name="Play").click()
    expect(card(page, "The cell")).to_contain_text("Round 12 ·")
    expect(page.get_by_role("button", name="Latest")).to_be_disabled()
    page.get_by_role("button", name="Air time").click()
    page.get_by_role("img", name="Accuracy (%) against Air time (s)").press("ArrowLeft")
    expect(page.locator("#tooltip")).to_contain_text("Target 99%")


def test_a_comparison_names_the_settings_that_differ(page, served, runs, amend):
    (runs / "analog").rename(runs / MARKUP)
    amend(runs / "ideal" / "summary.json", accuracy=0.9)
    amend(runs / MARKUP / "summary.json", accuracy=0.65)
    (runs / "boards" / "summary.json").write_text("{")
    page.goto(f"{served.address}#runs")
    expect(page.get_by_role("row", name="boards")).to_contain_text("Damaged")
    for name in (MARKUP, "ideal"):
        page.get_by_role("checkbox", name=name).press("Space")
    page.get_by_role("button", name="Compare 2 runs").press("Enter")
    rows = card(page, "Settings that differ").locator("tbody tr")
    expect(rows).to_have_text(["cell.density52", "radio.schemeidealanalog"])
    expect(card(page, "Results").get_by_role("row", name=MARKUP)).to_contain_text("25.0 points")
    expect(card(page, "Learning").locator("canvas")).to_have_count(2)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.get_by_role("img", name="Aggregation error")).to_be_visible()


def test_from_no_run_to_a_node_going_offline(page, serve, tmp_path, amend):
    page.goto(serve(tmp_path).address)
    expect(page.locator("main")).to_contain_text("No runs yet")
    enrolled = [{"name": "spare", "online": False, "last_contact": None}]
    amend(
        tmp_path / "station.json", updated_at=time.time() + 600, address="hub:9092", run=None, nodes=enrolled
    )
    expect(card(page, "The station's nodes").get_by_role("row", name="spare")).to_contain_text("never")

    def publish(offline):
        nodes = [NodeStatistics(name, "aarch64", 4, last_contact=time.time()) for name in ("pi-1", MARKUP)]
        lines = [vars(node) | {"online": node.name != offline} for node in nodes]
        amend(tmp_path / "run" / "fleet.json", updated_at=time.time() + 600, nodes=lines)

    with closing(RunWriter(create_run(tmp_path / "run", scenario()))) as writer:
        writer.begin()
        writer.set_status("waiting", "2 of 3 nodes are ready.")
        publish(offline=None)
        expect(page.locator(".notice")).to_contain_text("Waiting for nodes. 2 of 3 nodes are ready.")
        expect(tile(page, "Nodes online")).to_contain_text("2of 2")
        publish(offline=MARKUP)
        expect(tile(page, "Nodes online")).to_contain_text(f"1of 2{MARKUP} offline")
        expect(card(page, "Flower nodes").locator("tbody tr").first).to_contain_text(f"{MARKUP}Offline")
        writer.set_status("failed", "The disk is full.")
        expect(page.locator(".notice")).to_contain_text(f"full. Go on with cellfed resume {tmp_path / 'run'}")


def test_named_devices_in_metres_get_no_closed_form(page, served, runs):
    names = next(RunFolder(runs / "boards").follow(CELLS))[0]["name"]
    page.goto(f"{served.address}#run?run=boards")
    expect(page.locator(".map text")).to_have_text([*names, "100 m"])
    expect(card(page, "The cell")).to_contain_text("late")
    theory = card(page, "Measurement beside theory")
    expect(theory.get_by_role("img", name="against Distance (m)")).to_be_visible()
    expect(theory).to_contain_text("Measurement only")
    expect(theory).not_to_contain_text("Theory")


def test_a_run_with_no_accuracy_leads_with_its_loss(page, served, runs):
    lines = [json.dumps(line | {"accuracy": None}) + "\n" for line in RunFolder(runs / "digital").rounds()]
    (runs / "digital" / ROUNDS).write_text("".join(lines))
    page.goto(served.address)
    expect(tile(page, "Test loss")).to_be_visible()
    expect(card(page, "Learning").get_by_role("img")).to_have_attribute("aria-label", re.compile("^Loss"))


def test_every_view_fits_a_phone_and_the_theme_is_kept(page, served):
    page.set_viewport_size({"width": 360, "height": 740})
    views = {"run?run=analog": "analog", "runs": "4 runs", "compare?run=boards&run=ideal": "Comparing 2 runs"}
    for route, title in (views | {"station": "No station", "run?run=gone": "This cannot be shown"}).items():
        page.goto(f"{served.address}#{route}")
        expect(page.locator("h1")).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
