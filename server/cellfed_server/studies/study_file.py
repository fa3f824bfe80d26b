"""Read a study: a scenario plus a [sweep] table."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from cellfed_server.studies.folder import label_of
from channel_emulator.errors import InputError
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import anchor_paths, build_scenario, flatten, parse_overrides, read_toml
from channel_emulator.settings import Table, Whole

MAX_RUNS = 10_000
# A path that stopped at its own crossing would be missing from the averaged curve after it.
STUDY_DEFAULTS = {"learning.stop_at_target": False}

Axes = dict[str, list[Any]]


class _Paths(Table):
    count: Whole = Field(ge=1)


@dataclass(frozen=True)
class Point:
    """One combination of settings."""

    variant: str
    values: dict[str, Any]
    """Of the keys swept for this variant, as written."""
    settings: dict[str, Any]
    """Of every key that the study sweeps or a variant sets."""
    scenario: Scenario
    """Of path 0."""

    def path(self, index: int) -> Scenario:
        return self.scenario.model_copy(update={"seed": self.scenario.seed + index})


@dataclass(frozen=True)
class Study:
    name: str
    paths: int
    points: list[Point]


def load_study(path: Path, overrides: Iterable[str] = ()) -> Study:
    """Each `KEY=VALUE` holds for the whole study, whatever the file sweeps or its variants set."""
    tables = read_toml(path)
    sweep = tables.pop("sweep", None)
    if not isinstance(sweep, dict):
        raise InputError(
            f'{path} has no [sweep] table. Add one with paths = 10 and lists such as "cell.density" = [1, 5].'
        )
    if "variants" in tables:
        raise InputError(f"{path}: variants belong to the sweep. Write [sweep.variants.NAME].")
    variants = _variants(sweep.pop("variants", {}))
    forced, swept = parse_overrides(overrides), flatten(sweep)
    for key in [key for key in forced if key.startswith("sweep.")]:
        swept[key.removeprefix("sweep.")] = forced.pop(key)
    paths = _path_count(swept.pop("paths", 1))
    shared = {key: value if _is_axis(key, value) else [value] for key, value in swept.items()}
    grids = {name: _grid(shared | own, forced) for name, own in variants.items()}
    run_count = paths * sum(math.prod(map(len, axes.values())) for _, axes in grids.values())
    if run_count > MAX_RUNS:
        raise InputError(
            f"{path} asks for {run_count:,} runs, and the limit is {MAX_RUNS:,}. "
            "Sweep fewer values or paths, or split the study."
        )
    base = STUDY_DEFAULTS | flatten(tables)
    columns = list(dict.fromkeys(key for own in (shared, *variants.values()) for key in own))
    points = [
        point
        for name, (fixed, axes) in grids.items()
        for point in _points(name, base | fixed, axes, forced, columns, path.parent)
    ]
    build_scenario({"seed": points[0].scenario.seed + paths - 1})
    return Study(path.stem, paths, points)


def _variants(table: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(table, dict) or not all(name and isinstance(own, dict) for name, own in table.items()):
        raise InputError("sweep.variants: write each variant as a table of its own, [sweep.variants.NAME].")
    return {name: flatten(own) for name, own in table.items()} or {"": {}}


def _path_count(value: Any) -> int:
    try:
        return _Paths(count=value).count
    except ValidationError as error:
        raise InputError(f"sweep.paths = {value!r}: it should be a whole number, 1 or more.") from error


def _is_axis(key: str, value: Any) -> bool:
    """A position is the one setting whose own value is a list."""
    if not isinstance(value, list):
        return False
    return not key.startswith("fleet.positions.") or all(isinstance(one, list) for one in value)


def _grid(settings: Mapping[str, Any], forced: Mapping[str, Any]) -> tuple[dict[str, Any], Axes]:
    """Split a variant's settings into fixed ones and swept ones."""
    if "seed" in settings:
        raise InputError("seed cannot vary by setting: path i uses seed + i everywhere. Set sweep.paths.")
    if "path" in settings or "paths" in settings:
        raise InputError("The number of sample paths is the same for all variants. Set sweep.paths.")
    free = {key: value for key, value in settings.items() if key not in forced}
    axes = {key: value for key, value in free.items() if _is_axis(key, value)}
    for key, values in axes.items():
        if not values:
            raise InputError(f"The swept key {key} = [] has no values. Give it one or more.")
    return {key: value for key, value in free.items() if key not in axes}, axes


def _points(
    variant: str,
    fixed: dict[str, Any],
    axes: Axes,
    forced: dict[str, Any],
    columns: list[str],
    folder: Path,
) -> Iterator[Point]:
    seen: set[str] = set()
    for combination in product(*axes.values()):
        values = dict(zip(axes, combination, strict=True))
        written, label = fixed | flatten(values), label_of(variant, values)
        try:
            scenario = build_scenario(anchor_paths(written, folder) | forced)
        except InputError as error:
            raise InputError(f"{error} (At {label}.)" if variant or values else str(error)) from error
        if (identity := scenario.model_dump_json()) in seen:
            raise InputError(f"The sweep lists {label} twice. Keep one.")
        seen.add(identity)
        known = flatten(scenario.model_dump()) | written | values | forced
        yield Point(variant, values, {key: known.get(key) for key in columns}, scenario)
