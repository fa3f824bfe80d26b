"""Who is answered, what can be reached, and the command's bad input."""

import pytest
from support import cellfed

from cellfed_server.dashboard.address import LOOPBACK, TOKEN_VARIABLE, Access, listen
from channel_emulator.errors import InputError


def test_on_loopback_only_its_own_names_are_answered(serve, tmp_path):
    served = serve(tmp_path)
    for host in ("localhost", "LOCALHOST:8050", "127.0.0.1:1", "[::1]:8050"):
        assert served.get("metrics", headers={"Host": host}).status_code == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test", "[", ""):
        assert served.get("metrics", headers={"Host": host}).status_code == 403


def test_a_token_guards_every_route(serve, tmp_path):
    served, routes = serve(tmp_path, "right"), ("", "js/main.js", "api/runs", "download/runs.csv", "metrics")
    for route in routes:
        assert served.get(route).status_code == 401
        assert served.get(route, params={"token": "wröng"}).status_code == 401
        assert served.get(route, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert served.get(route, headers={"Authorization": "Bearer right"}).status_code == 200
    assert "HttpOnly" in served.get("", params={"token": "right"}).headers["set-cookie"]
    assert [served.get(route).status_code for route in routes] == [200] * len(routes)


def test_off_loopback_there_is_always_a_token(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "")
    assert Access.on(LOOPBACK).token is None
    made = Access.on("0.0.0.0")
    assert made.token not in (None, Access.on("0.0.0.0").token)
    assert made.announcement("0.0.0.0", 8050) == f"http://127.0.0.1:8050/?token={made.token}"
    monkeypatch.setenv(TOKEN_VARIABLE, "my-secret")
    assert Access.on("::").token == "my-secret"
    assert "my-secret" not in Access.on("::").announcement("::", 8050)
    monkeypatch.setenv(TOKEN_VARIABLE, "two words")
    with pytest.raises(InputError, match=TOKEN_VARIABLE):
        Access.on("0.0.0.0")


def test_no_path_leads_outside_dir(served, runs):
    outside = (runs / "ideal").rename(runs.parent / "outside")
    (runs / "linked").symlink_to(outside)
    (runs / "analog" / "scenario.toml").unlink()
    (runs / "analog" / "scenario.toml").symlink_to(outside / "scenario.toml")
    for run in ("../outside", "digital/../../outside", str(outside), "linked", "analog", "a\0b", "x" * 5000):
        for route in ("api/run", "download/scenario.toml"):
            assert served.get(route, params={"run": run}).status_code == 404
    assert served.get("%2e%2e/app.py").status_code == 404
    problems = {row["id"]: row["problem"] for row in served.api("runs")["rows"]}
    assert "leads outside" in problems.pop("analog")
    assert problems == {"digital": None, "boards": None}


def test_nothing_is_written(served, runs):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in (runs, *runs.rglob("*"))}

    before = stamps()
    for route in ("api/overview", "api/runs", "api/run", "api/distance", "download/rounds.csv", "metrics"):
        assert served.get(route, params={"run": "digital"}).status_code == 200
        assert served.post(route).status_code == 405
    assert stamps() == before


def test_bad_input_gives_one_message(tmp_path):
    with listen(LOOPBACK, 0) as taken:
        busy = cellfed("dashboard", tmp_path, "--port", taken.getsockname()[1])
    for result, cause in ((busy, "already in use"), (cellfed("dashboard", tmp_path / "no"), "not a folder")):
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert cause in result.stderr
