import shutil

import pytest
from support import scenario

from cellfed_server.station import assignments
from cellfed_server.station.home import Home, Site
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import RunFolder


@pytest.fixture
def home(tmp_path, monkeypatch):
    for slow_check in ("check_trainable", "_check_in_child"):
        monkeypatch.setattr(assignments, slow_check, lambda scenario: None)
    home = Home(tmp_path / "home")
    home.create()
    home.write(Site(address="10.0.0.1:9092", runs=tmp_path / "runs"))
    return home


def test_the_opening_scenario_makes_a_new_run_only_when_it_changes_or_its_run_is_gone(home, tmp_path):
    def open_with(seed):
        assignments.open_with(home, tmp_path / "runs", scenario({"seed": seed}))
        return home.assignment().run

    first = open_with(1)
    assert open_with(1) == first
    second = open_with(2)
    assert second != first and first.exists()
    shutil.rmtree(second)
    assert open_with(2).exists()


def test_a_station_takes_one_run_at_a_time_and_only_while_it_runs(home):
    with pytest.raises(InputError, match="No station runs"):
        assignments.submit(home, scenario())
    with home.occupied():
        path = assignments.submit(home, scenario())
        with pytest.raises(InputError, match="busy"):
            assignments.submit(home, scenario())
        assert assignments.stop(home).path == path
        assert assignments.active_run(home.assignment()) is None
        assignments.submit(home, RunFolder(path))
        assert assignments.active_run(home.assignment()) == RunFolder(path)


def test_two_stations_cannot_share_a_home(home):
    with home.occupied(), pytest.raises(InputError, match="already"), home.occupied():
        pass
