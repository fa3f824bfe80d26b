from types import SimpleNamespace

import pytest

from cellfed_client import polling


@pytest.fixture
def wait(monkeypatch):
    """Poll, on a made-up clock, for news that comes after some seconds. Return the pulls and the delay."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(polling, "time", SimpleNamespace(monotonic=lambda: clock.now))
    schedule = polling.Polling(5.0)

    def wait(seconds):
        schedule.begin()
        due, pulls = clock.now + seconds, 1
        while clock.now < due:
            clock.now += schedule.pause_seconds(clock.now)
            pulls += 1
        schedule.note_news()
        return pulls, clock.now - due

    return wait


def test_steady_rounds_take_few_pulls_and_little_delay(wait):
    first, *_, last = (wait(0.3) for _ in range(6))
    assert last[0] <= 5 < 15 <= first[0]
    assert last[1] < 0.04


def test_it_follows_rounds_that_get_faster(wait):
    for _ in range(5):
        wait(60)
    delays = [wait(0.02)[1] for _ in range(25)]
    assert delays[0] <= 2
    assert delays[-1] < 0.01


def test_an_idle_node_asks_seldom(wait):
    pulls, delay = wait(3600)
    assert (pulls < 800, delay <= 5) == (True, True)
