"""Baseline schedulers. Each returns the indices of the candidates that may send."""

import numpy as np

from channel_emulator.arrays import Floats, Ints
from channel_emulator.rules.view import RoundView


def _highest(view: RoundView, score: Floats | Ints, count: int | None) -> Ints:
    return np.argsort(-score, kind="stable")[: view.radio.subcarriers if count is None else count]


def random(view: RoundView, count: int | None = None) -> Ints:
    return _highest(view, view.rng.random(view.devices.size), count)


def best_channel(view: RoundView, count: int | None = None) -> Ints:
    return _highest(view, view.gain, count)


def round_robin(view: RoundView, count: int | None = None) -> Ints:
    """Take turns in the order of the ids."""
    has_had_turn = view.devices <= view.state.get("last", -1)
    chosen = _highest(view, -has_had_turn.astype(int), count)
    if chosen.size:
        view.state["last"] = int(view.devices[chosen[-1]])
    return chosen


def proportional_fair(view: RoundView, count: int | None = None, window_rounds: float = 20) -> Ints:
    """Highest rate now, over the rate that the device has lately been given."""
    disturbance = view.budget.mean_disturbance or view.budget.edge_gain
    rate = np.log1p(view.gain / disturbance)
    usual = np.log1p(view.path_gain / disturbance)
    names = view.devices.astype(str).tolist()
    served = np.array([view.state.get(name, start) for name, start in zip(names, usual, strict=True)])
    chosen = _highest(view, rate / np.maximum(served, np.finfo(float).tiny), count)
    given = np.zeros_like(rate)
    given[chosen] = rate[chosen]
    view.state.clear()
    view.state.update(zip(names, (served + (given - served) / window_rounds).tolist(), strict=True))
    return chosen


SCHEDULERS = {
    "random": random,
    "round-robin": round_robin,
    "best-channel": best_channel,
    "proportional-fair": proportional_fair,
}
