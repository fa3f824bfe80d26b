"""The paired comparisons that the paper's claims come down to."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
from results import SWEPT, UPLINKS, Results

from cellfed_server.studies.averages import Row
from cellfed_server.studies.curves import Curves
from cellfed_server.studies.differences import cost_difference, paired, paired_to_target
from cellfed_server.studies.intervals import AMOUNT, Interval, bootstrap_interval, mean_interval
from channel_emulator.arrays import Floats

Measured = Iterator[tuple[str, Interval]]


def comparison_rows(results: Results) -> Iterator[Row]:
    for study, comparison, measured in _comparisons(results):
        for measure, interval in measured:
            yield {"study": study, "comparison": comparison, "measure": measure} | interval.columns("value")


def _comparisons(results: Results) -> Iterator[tuple[str, str, Measured]]:
    high, low = (results.by_density("fig3", mobility=mobility) for mobility in ("high", "low"))
    for density in high:
        yield "fig3", f"high against low, density={density:g}", _accuracy(high[density], low[density])
        if len((heard := low[density].non_empty()).paths) < len(low[density].paths):
            yield "fig3", f"high against non-empty low, density={density:g}", _accuracy(high[density], heard)
    gaps = {density: _accuracy_gaps(high[density], low[density])[:, -1] for density in high}
    for sparse, dense in pairwise(gaps):
        shrinkage = [("accuracy difference in the last round", mean_interval(gaps[sparse] - gaps[dense]))]
        yield "fig3", f"gain of mobility, density={sparse:g} against {dense:g}", iter(shrinkage)
    for study, key in SWEPT.items():
        for (first, before), (second, after) in combinations(results.along(study, key).items(), 2):
            measured = _latency(after.curves, before.curves, results.targets[study])
            yield study, f"{key}={second:g} against {first:g}", measured
    for study in ("fig5", "fig6"):
        digital = results.by_density(study, scheme="digital")
        for label, radio in list(UPLINKS.items())[1:]:
            for density, analog in results.by_density(study, **radio).items():
                pair = digital[density], analog
                measured = _accuracy(*pair) if study == "fig5" else _latency(*pair, results.targets[study])
                yield study, f"digital against {label.lower()}, density={density:g}", measured


def _accuracy_gaps(one: Curves, other: Curves) -> Floats:
    """A row a path, and a column for each round that both evaluated."""
    rounds = np.intersect1d(one.rounds, other.rounds)
    own, others = (Curves(curves.paths, rounds).measure("accuracy") for curves in paired(one, other))
    return own - others


def _accuracy(one: Curves, other: Curves) -> Measured:
    gaps = _accuracy_gaps(one, other)
    yield "accuracy difference in the last common round", mean_interval(gaps[:, -1])
    yield "accuracy difference, mean over common rounds", mean_interval(gaps.mean(axis=1))


def _latency(one: Curves, other: Curves, target: float) -> Measured:
    yield "difference in rounds to the target", cost_difference(one, other, "rounds", target)
    own, others, count = paired_to_target(one, other, "air_seconds", target)
    with np.errstate(invalid="ignore"):
        ratios = np.where(np.isfinite(own[0] + others[0]), own / others, np.nan)
    yield "ratio of latencies to the target", bootstrap_interval(ratios, count, AMOUNT)
