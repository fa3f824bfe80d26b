import re

import pytest
from support import ROOT

from cellfed_server.studies.study_file import load_study
from channel_emulator.errors import InputError


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides):
        (tmp_path / "study.toml").write_bytes(text.encode())
        return load_study(tmp_path / "study.toml", overrides)

    return load


@pytest.mark.parametrize(
    "text",
    [
        '[sweep]\npaths = 3\n"cell.density" = [1, 5]',
        "[sweep]\npaths = 3\ncell.density = [1, 5]",
        "[sweep]\npaths = 3.0\n[sweep.cell]\ndensity = [1.0, 5e0]",
        "sweep = { paths = 3, cell = { density = [1, 5] } }",
        "\ufeff[sweep]\r\n\tpaths=3 # few\r\n'cell.density' = [\r\n  1,\r\n  5,\r\n]\r\n\r\n",
        "[cell]\ndensity = 9\n[sweep]\npaths = 3\ncell.density = [1, 5]",
    ],
)
def test_spellings_of_one_study(load, text):
    study = load(text)
    assert (study.paths, [point.scenario.cell.density for point in study.points]) == (3, [1, 5])


def test_the_manual_s_study_has_the_runs_that_it_says(load, tmp_path):
    manual = (ROOT / "docs" / "studies.md").read_text(encoding="utf-8")
    study = load(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert study.paths * len(study.points) == 80
    assert [point.variant for point in study.points] == ["digital"] * 4 + ["analog"] * 2 + ["my-rule"] * 2
    assert [point.scenario.learning.learning_rate for point in study.points[3:7]] == [0.1, 0.05, 0.05, 0.1]
    assert study.points[-1].scenario.radio.scheduler == f"{tmp_path / 'rules.py'}:oldest_first"
    assert not study.points[0].scenario.learning.stop_at_target


def test_set_overrules_the_file(load):
    text = "[sweep]\ncell.density = [1, 5]\n[sweep.variants.a]\nradio.bits = [4, 8]"
    study = load(text, "radio.bits=2", "sweep.paths=4", "sweep.cell.density=[3]")
    assert (study.paths, [point.settings for point in study.points]) == (
        4,
        [{"cell.density": 3, "radio.bits": 2}],
    )


def test_a_position_is_one_value_and_a_list_of_them_is_swept(load):
    text = '[fleet]\npopulation = "nodes"\n[sweep]\nfleet.positions.a = [0, 0.5]\n'
    study = load(text + "fleet.positions.b = [[0.1, 0], [0.2, 0]]")
    assert [point.scenario.fleet.positions for point in study.points] == [
        {"a": [0, 0.5], "b": [x, 0]} for x in (0.1, 0.2)
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[cell]\ndensity = 1", r"has no \[sweep\] table"),
        ("[sweep]\ndensity = [1, 5]", "Did you mean cell.density"),
        ("[sweep]\ncell.density = []", "has no values"),
        ("[sweep]\ncell.density = [1, 1.0]", "twice"),
        ("[sweep]\ncell.density = [1, -5]", r"cell.density = -5.*At density=-5"),
        ('[sweep]\ncell.density = "1, 5"', "cell.density = '1, 5'"),
        ("[sweep]\nseed = [1, 2]", "Set sweep.paths"),
        ("[sweep]\npaths = 0", "sweep.paths = 0"),
        ("[sweep]\npaths = true", "sweep.paths = True"),
        ("[sweep]\npaths = 1_000_000_000", "the limit is 10,000"),
        ("[sweep.variants.a]\npaths = 2", "the same for all variants"),
        ("[sweep]\n[variants.a]", r"Write \[sweep.variants.NAME\]"),
        ("[[sweep.variants]]\nname = 'a'", "a table of its own"),
        ("[sweep]\n'cell.density' = [1]\ncell.density = [2]", "set twice"),
    ],
)
def test_a_mistake_is_named(load, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(text)


def test_every_example_study_loads():
    files = [path for path in (ROOT / "examples").rglob("*.toml") if "\n[sweep" in path.read_text("utf-8")]
    assert len(files) >= 7
    for path in files:
        assert load_study(path).points
