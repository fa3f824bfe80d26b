"""Studies, other radios and users' own Flower apps."""

import shutil
from statistics import fmean

import numpy as np
import pytest
from flower_support import ANY_NUMBER, MemoryGrid, model_in, reply_with
from flwr.app import ArrayRecord, MetricRecord
from flwr.serverapp.strategy import FedAvg
from playwright.sync_api import expect
from support import QUICK, ROOT, train

from cellfed_server.studies.folder import MANIFEST, RESULTS
from channel_emulator import Cell, ChannelStrategy, Radio
from channel_emulator.runs.folder import CELLS, ROUNDS, RunFolder
from channel_emulator.scenario_file import flatten, load_scenario


def test_a_study_opens_on_its_averages_and_leads_to_its_runs(page, serve, study):
    sparse, dense = study.manifest().points
    mean = fmean(study.summary(name)["accuracy"] for name in dense.runs)
    aside = study.run(sparse.runs[1]).path.rename(study.path / ".aside")
    page.goto(serve(study.path).address)
    expect(page.locator(".notice")).to_contain_text("3 of 4 runs complete. None is running")
    row = page.get_by_role("row", name="density=5")
    expect(row.locator("[data-label=Accuracy]")).to_contain_text(f"{int(1000 * mean + 0.5) / 10:.1f}%")
    expect(row).to_contain_text("not reached")
    expect(page.locator("canvas")).to_have_count(2)

    aside.rename(study.run(sparse.runs[1]).path)
    expect(page.locator(".notice")).to_contain_text("4 of 4 runs complete.")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_bytes() == (study.path / RESULTS).read_bytes()
    row.get_by_role("link", name="Path 1").click()
    expect(page.locator("h1")).to_have_text("sweep: density=5, path 1")
    page.get_by_role("link", name="Studies").click()
    expect(page.locator("tbody tr")).to_have_text("sweep24")


def test_damage_in_a_study_is_flagged_and_the_rest_still_show(serve, study):
    (study.run(study.manifest().run_names[0]).path / ROUNDS).write_text("{\n")
    broken = shutil.copytree(study.path, study.path.with_name("broken"))
    (broken / MANIFEST).write_text("[]")
    served = serve(study.path.parent)
    assert [bool(one["problem"]) for one in served.api("overview")["studies"]] == [True, False]
    assert served.get("api/study", params={"study": "broken"}).status_code == 422
    assert served.api("study", study="sweep")["statuses"] == {"damaged": 1, "finished": 3}


@pytest.mark.parametrize("linked", [MANIFEST, RESULTS, "runs", "runs/{run}", "runs/{run}/rounds.jsonl"])
def test_no_link_in_a_study_leads_outside_dir(serve, study, tmp_path, linked):
    inside = study.path / linked.format(run=study.manifest().run_names[0])
    inside.symlink_to(inside.rename(tmp_path / "outside"))
    served = serve(study.path.parent)
    for route in ("api/study", f"download/{RESULTS}"):
        answer = served.get(route, params={"study": "sweep"})
        assert (answer.status_code, "leads outside" in answer.text) == (404, True)


def test_the_urban_example_has_walking_devices_and_no_closed_form(page, serve, tmp_path):
    urban = flatten(load_scenario(ROOT / "examples/urban-5g.toml").model_dump(exclude_defaults=True))
    first, second, *_ = (cell for cell, _ in train(tmp_path, urban | QUICK, cores=1).follow(CELLS))
    page.goto(serve(tmp_path).address)
    places = []
    for cell in (first, second):
        page.get_by_role("slider").fill(str(cell["round"]))
        expect(page.get_by_role("region", name="The cell")).to_contain_text(f"Round {cell['round']} ·")
        mark = page.locator(".devices .mark").nth(cell["device"].index(first["device"][0]))
        places.append(np.array([mark.bounding_box()[axis] for axis in "xy"]))
    assert 0 < np.linalg.norm(places[1] - places[0]) < 15  # a few metres, of 100 to the edge
    page.locator(".map").press("ArrowRight")
    expect(page.locator("#tooltip")).to_contain_text(" mSub-carrier")
    expect(page.locator("#tooltip")).to_contain_text("SINR")
    theory = page.get_by_role("region", name="Measurement beside theory")
    expect(theory).to_contain_text("Measured in 6 rounds")
    expect(theory).to_contain_text("Measurement only")
    expect(theory.locator(".swatch.dashed")).to_have_count(0)


def wrapped_app(path, scheme):
    """Each node teaches its own coefficient, so accuracy is the share of nodes ever heard."""

    def teach(message):
        return reply_with(
            message, {"0": model_in(message)["0"] + np.eye(10)[message.metadata.dst_node_id - 1]}
        )

    def evaluate(_, arrays):
        return MetricRecord({"accuracy": float(np.mean(arrays.to_numpy_ndarrays()[0] > 0.01))})

    cell, radio = Cell(mobility="low"), Radio(scheme=scheme)
    strategy = ChannelStrategy(FedAvg(**ANY_NUMBER), cell=cell, radio=radio, run_folder=path)
    strategy.start(MemoryGrid(range(1, 11), teach), ArrayRecord([np.zeros(10)]), 3, evaluate_fn=evaluate)
    return RunFolder(path).summary()


def test_a_wrapped_app_shows_what_the_channel_cost_it(page, serve, tmp_path):
    wrapped_app(tmp_path / "ideal", "ideal")
    summary = wrapped_app(tmp_path / "real", "digital")
    unheard = len(summary["never_heard"])
    assert 0 < unheard < 10
    page.goto(f"{serve(tmp_path).address}#compare?run=real&run=ideal")
    row = page.get_by_role("region", name="Results").get_by_role("row", name="real")
    for label, text in {
        "Accuracy lost": f"{10 * unheard}.0 points",
        "Air time": f"{1000 * summary['air_seconds']:.3g} ms",
        "Uploaded": f"{summary['uplink_bytes']} B",
        "Never heard": f"{unheard}: ",
    }.items():
        expect(row.locator(f"[data-label='{label}']")).to_contain_text(text)
    settings = page.get_by_role("region", name="Settings that differ")
    expect(settings.locator("tbody tr")).to_have_text(["radio.schemeidealdigital"])
    row.get_by_role("link").click()
    expect(page.locator("main")).to_contain_text("Your Flower app")
    expect(page.locator(".devices .outage")).to_have_count(unheard)
