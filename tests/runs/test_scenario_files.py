import re
import tomllib

import pytest
from support import ROOT

from channel_emulator.errors import InputError
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import KEYS, load_scenario, template, to_toml

CLEAN = """seed = 3
[cell]
density = 5.0
[radio]
scheme = "analog"
bandwidth_hz = 1000000.0
[learning]
rounds = 100
"""


def load(tmp_path, content, *overrides):
    path = tmp_path / "scénario 1.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_scenario(path, overrides)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("5.0", "5"),
        CLEAN.replace("1000000.0", "1e6"),
        CLEAN.replace("= 100\n", "= 1e2\n"),
        CLEAN.replace("analog", "Analog"),
        CLEAN.replace("[cell]\ndensity", '"cell.density"'),
    ],
)
def test_a_file_as_people_save_it_is_the_clean_file(tmp_path, typed):
    assert load(tmp_path, typed) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[cell]\ndensity = 2,5\n", "line 2.*density = 2,5.*decimal point"),
        ("[cell]\ndensity = 2\ndensity = 3\n", "line 3.*density = 3.*twice"),
        ('"cell.density" = 1\n[cell]\ndensity = 2\n', "cell.density is set twice"),
        ("[radio]\nscheme = analog\n", "line 2.*quotes"),
        ("[cell]\ndensty = 2\n", "cell.densty.*Did you mean cell.density"),
        ("[radio]\ndensity = 2\n", "radio.density.*Did you mean cell.density"),
        ("[sweep]\npaths = 2\n", "cellfed sweep"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("#" * 2_000_000, "larger than"),
    ],
    ids=range(9),
)
def test_a_faulty_file_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("cell.density=nan", "cell.density = nan.*finite"),
        ("cell.density=inf", "cell.density = inf.*finite"),
        ("cell.density=-1", "cell.density = -1.*greater than or equal to 0"),
        ("cell.density=2,5", "cell.density = '2,5'.*decimal point"),
        ("cell.density=true", "cell.density = True.*number"),
        ("cell.density=1e9", "The limit is 200,000"),
        ("cell.area_side=1", "cell.area_side = 1 does not hold the cell"),
        ("radio.path_loss_exponent=2", "radio.path_loss_exponent = 2.*greater than 2"),
        ("radio.subcarriers=2.5", "radio.subcarriers = 2.5.*integer"),
        ("radio.scheme=fm", "radio.scheme = 'fm'.*'digital', 'analog' or 'ideal'"),
        ("radio.analog_scale=-1", "radio.analog_scale = -1.*'auto' or greater than 0"),
        ("radio.path_loss=uma", "set cell.radius_m"),
        ("radio.error_feedback=true", "devices that come back"),
        ("learning.rounds=1e12", "learning.rounds = 1000000000000.*10000000"),
        ("learning.target_accuracy=95", "learning.target_accuracy = 95.*1"),
        ("learning.strategy_params.eta=nan", "learning.strategy_params.eta = nan"),
        ("fleet.devices=3", 'fleet.population = "nodes"'),
        ("density", "KEY=VALUE"),
    ],
)
def test_an_impossible_value_is_refused_by_name(override, message):
    with pytest.raises(InputError, match=message):
        load_scenario(None, [override])


def test_a_pinned_device_must_be_in_the_cell():
    with pytest.raises(InputError, match=r"fleet\.positions\.pi-1 = \[1\.1, 0\] is outside"):
        load_scenario(None, ["fleet.population=nodes", "fleet.positions.pi-1=[1.1, 0]"])


def test_paths_are_relative_to_the_file_and_overrides_to_the_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    scenario = load(tmp_path, '[learning]\nmodel = "Nets/é 1.py:Net"\n', "learning.dataset=./Photos")
    assert scenario.learning.model == f"{tmp_path.resolve() / 'Nets' / 'é 1.py'}:Net"
    assert scenario.learning.dataset == str(ROOT.resolve() / "Photos")


def test_a_resolved_scenario_reads_back_as_itself(tmp_path):
    scenario = load(
        tmp_path, '[fleet]\npopulation = "nodes"\npositions = {"pi.local" = [0.5, 0]}\n', "radio.peak_power=3"
    )
    assert load(tmp_path, to_toml(scenario)) == scenario


def test_the_template_names_every_key_and_shows_its_true_default(tmp_path):
    assert load(tmp_path, template()) == Scenario()
    uncommented = re.sub(r"(?m)^# (\w+ = \S+)$", r"\1", template())
    assert load(tmp_path, uncommented) == Scenario()
    assert len(tomllib.loads(uncommented)["radio"]) > 20
    assert all(re.search(rf"(?m)^(# )?{key.rpartition('.')[2]} =", template()) for key in KEYS)
