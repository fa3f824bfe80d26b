import json
import re
import shutil

import pytest
from support import ROOT

from cellfed_server.reports import report
from cellfed_server.reports.figures import report_figures
from cellfed_server.reports.findings import Findings
from cellfed_server.reports.sources import find_sources
from channel_emulator.errors import InputError

FIXTURE = ROOT / "tests" / "fixtures" / "format-1" / "study"
DIGITAL, ANALOG = "runs/bd9bb31c27dc-seed-0", "runs/4c62a9725ede-seed-0"


@pytest.fixture
def study(bench):
    """Three paths each of digital and analog. Two of the three cells are empty."""
    return shutil.copytree(FIXTURE, bench.out)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(report, "report_figures", lambda _: [])


def test_a_format_1_study_gives_tables_figures_and_one_page(bench, study):
    assert bench.cellfed("report", study, "--target", 0.2).exit_code == 0
    digital, analog = bench.rows(study / "report" / "settings.csv")
    assert [digital[name] for name in ("paths", "paths_empty", "paths_never_reach_target")] == list("322")
    assert float(digital["accuracy"]) == pytest.approx((0.52 + 2 * 0.08) / 3)
    assert float(digital["accuracy_non_empty"]) == 0.52
    rounds = 4 + 4 * (3 * 0.2 - 2 * 0.08 - 0.4) / (0.52 - 0.4)
    analog_slot_seconds = 199_210 * 8 / 1e6
    assert float(analog["air_seconds_to_target"]) == pytest.approx(rounds * analog_slot_seconds)
    (difference,) = bench.rows(study / "report" / "differences.csv")
    saved_seconds = rounds * (204.003328 / 8 - analog_slot_seconds)
    assert float(difference["air_seconds_to_target"]) == pytest.approx(-saved_seconds)

    figures = {
        "accuracy-rounds",
        "accuracy-air-time",
        "accuracy-energy",
        "accuracy-rounds-non-empty",
        "radio",
    }
    for suffix, start in (("pdf", b"%PDF"), ("png", b"\x89PNG")):
        files = (study / "report").glob(f"*.{suffix}")
        assert {file.stem: file.read_bytes()[:4] for file in files} == dict.fromkeys(figures, start)
    links = re.findall(r'(?:src|href)="(.{5})', (study / "report" / "report.html").read_text("utf-8"))
    assert links == ["data:"] * (len(figures) + 1)


def test_the_energy_figure_plots_mean_accuracy_against_mean_energy():
    drawn = {one.name: one.figure for one in report_figures(Findings.of(find_sources([FIXTURE]), None))}
    (axes,) = drawn["accuracy-energy"].axes
    assert axes.get_xlabel() == "Transmit energy (s at power P)"
    assert list(axes.lines[0].get_xdata()) == pytest.approx([102.001664 / 3, 204.003328 / 3])
    assert list(axes.lines[0].get_ydata()) == pytest.approx([0.56 / 3, 0.68 / 3])


def test_a_swept_key_gets_a_figure_whether_it_holds_numbers_or_names(bench):
    bench.write({"paths": 2, "cell.density": [4, 2], "cell.shape": ["disk", "hexagon"]})
    bench.sweep()
    drawn = {one.name: one.figure for one in report_figures(Findings.of(find_sources([bench.out]), None))}
    accuracies = list(map(float, bench.column("accuracy")))
    dense_disk, dense_hexagon, sparse_disk, _ = (sum(accuracies[at : at + 2]) / 2 for at in (0, 2, 4, 6))
    line = drawn["against-cell-density"].axes[0].lines[0]
    assert list(line.get_xydata().flat) == pytest.approx([2, sparse_disk, 4, dense_disk])
    line = drawn["against-cell-shape"].axes[0].lines[0]
    assert list(line.get_ydata()) == pytest.approx([dense_disk, dense_hexagon])


def test_single_runs_are_compared_with_the_first(bench, study, no_figures):
    bench.cellfed("report", study / DIGITAL, study / ANALOG, "--out", bench.path / "both")
    (row,) = bench.rows(bench.path / "both" / "run-differences.csv")
    assert float(row["extra_air_seconds"]) == pytest.approx(12.74944 - 204.003328)
    assert row["settings_changed"] == "radio.scheme: digital → analog"


def test_damaged_and_missing_runs_are_counted_and_named(bench, study):
    (study / DIGITAL / "rounds.jsonl").write_text("{}\n")
    for run in (study / "runs").glob("4c62*"):
        shutil.rmtree(run)
    shown = bench.cellfed("report", study).stdout
    assert "digital: 1 of 3 paths are damaged" in shown
    assert "analog: 3 of 3 paths are pending" in shown
    assert [row["paths_incomplete"] for row in bench.rows(study / "report" / "settings.csv")] == ["1", "3"]


def test_a_variant_s_name_stays_text(bench, study):
    name, manifest = "=<b>[red]$\\oops$", json.loads((study / "study.json").read_text())
    manifest["points"][0]["variant"] = name
    (study / "study.json").write_text(json.dumps(manifest))
    assert name in bench.cellfed("report", study).stdout
    assert "<b>" not in (study / "report" / "report.html").read_text("utf-8")
    assert bench.rows(study / "report" / "settings.csv")[0]["variant"] == f"'{name}"


def test_a_report_replaces_its_own_files_and_no_others(bench, study, no_figures):
    out = bench.path / "mine"
    bench.cellfed("report", study, "--out", out)
    (out / "notes.txt").write_text("mine")
    bench.cellfed("report", study / DIGITAL, "--out", out)
    assert ((out / "notes.txt").exists(), (out / "differences.csv").exists()) == (True, False)
    (out / "differences.csv").write_text("mine")
    with pytest.raises(InputError, match="no report wrote it"):
        bench.cellfed("report", study, "--out", out)
    assert (out / "differences.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("manifest", "options", "complaint"),
    [
        ('{"format": 2}', [], "Upgrade cellfed"),
        ("{", [], "is damaged"),
        (None, [], "holds no run and no study"),
        (None, ["--target", "95"], "such as 0.95"),
    ],
)
def test_bad_input_writes_nothing(bench, manifest, options, complaint):
    bench.out.mkdir()
    if manifest:
        (bench.out / "study.json").write_text(manifest)
    with pytest.raises(InputError, match=complaint):
        bench.cellfed("report", bench.out, *options)
    assert not (bench.out / "report").exists()
