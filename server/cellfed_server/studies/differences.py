"""Compare settings path by path. Equal seeds mean equal cells, so the luck of the cell cancels."""

from collections.abc import Iterator, Sequence

import numpy as np

from cellfed_server.studies.averages import Row
from cellfed_server.studies.curves import COSTS, Cost, Curves
from cellfed_server.studies.folder import PointRecord
from cellfed_server.studies.intervals import Interval, bootstrap_interval, mean_interval
from cellfed_server.studies.settings import Setting
from channel_emulator.arrays import Floats


def pairs(study: Sequence[Setting]) -> Iterator[tuple[Setting, Setting]]:
    """Each setting with its baselines: those of the first variant that share most swept values with it.

    In a study with a single variant, the first setting is the baseline.
    """
    points = [(setting, setting.point) for setting in study if setting.point]
    first = [(setting, point) for setting, point in points if point.variant == points[0][1].variant]
    baselines = first[:1] if len(first) == len(points) else first
    for setting, point in points[len(baselines) :]:
        shared = [_shared_values(point, baseline) for _, baseline in baselines]
        most = max(shared)
        yield from (
            (setting, one) for (one, _), count in zip(baselines, shared, strict=True) if count == most
        )


def _shared_values(point: PointRecord, baseline: PointRecord) -> int:
    return sum(point.settings.get(key) == value for key, value in baseline.values.items())


def paired(one: Curves, baseline: Curves) -> tuple[Curves, Curves]:
    return one.with_seeds_of(baseline), baseline.with_seeds_of(one)


def paired_to_target(one: Curves, baseline: Curves, cost: Cost, target: float) -> tuple[Floats, Floats, int]:
    """Both costs to the target under the same resamples, and the number of pairs."""
    one, baseline = paired(one, baseline)
    return one.resampled_to_target(cost, target), baseline.resampled_to_target(cost, target), len(one.paths)


def cost_difference(one: Curves, baseline: Curves, cost: Cost, target: float) -> Interval:
    own, other, count = paired_to_target(one, baseline, cost, target)
    with np.errstate(invalid="ignore"):  # neither reaches it
        return bootstrap_interval(own - other, count)


def difference_row(setting: Setting, baseline: Setting, target: float | None = None) -> Row:
    """The setting minus its baseline, over the paths that both have complete."""
    one, other = paired(setting.curves, baseline.curves)
    row: Row = {"setting": setting.label, "baseline": baseline.label, "pairs": len(one.paths)}
    row |= {"rounds": one.last_round, "baseline_rounds": other.last_round}
    for name in ("accuracy", "loss"):
        ends = one.measure(name)[:, -1] - other.measure(name)[:, -1] if one.paths else np.empty(0)
        row |= mean_interval(ends).columns(name)
    for total in ("air_seconds", "energy", "uplink_bytes"):
        row |= mean_interval(one.totals(total) - other.totals(total)).columns(total)
    row["target_accuracy"] = target = target or baseline.target
    for cost in COSTS:
        row |= (cost_difference(one, other, cost, target) if target else Interval()).columns(
            f"{cost}_to_target"
        )
    return row
