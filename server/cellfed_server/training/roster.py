"""The names of a `nodes` population's devices on one machine, and their own files."""

import re
from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path

from channel_emulator.errors import InputError
from channel_emulator.scenario import Scenario

DEFAULT_DEVICES = 10


def in_natural_order(names: Iterable[str]) -> list[str]:
    """node-2 comes before node-10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(24), name), name))


def own_files(scenario: Scenario) -> dict[str, Path]:
    """With the local partition: each device's files in `fleet.data_dir`, by its name."""
    if scenario.learning.partition != "local":
        return {}
    if scenario.fleet.data_dir is None:
        raise InputError('learning.partition = "local" on one machine needs fleet.data_dir. Set it.')
    folder = Path(scenario.fleet.data_dir)
    entries = [path for path in folder.glob("[!._]*") if path.is_dir() or path.suffix == ".npz"]
    if not entries:
        raise InputError(
            f"fleet.data_dir = {str(folder)!r} holds no NAME.npz and no folder. Add one a device."
        )
    return {path.name.removesuffix(".npz"): path for path in entries}


def device_names(scenario: Scenario, node_count: int | None = None) -> list[str]:
    """Devices with files or a position come first, then node-1, node-2 and so on."""
    fleet, files = scenario.fleet, own_files(scenario)
    if node_count is not None and fleet.devices not in (None, node_count):
        raise InputError(
            f"--nodes {node_count} with fleet.devices = {fleet.devices}: in the nodes population each node "
            "is one device. Make them equal."
        )
    named = {*files, *fleet.positions}
    wanted = node_count or fleet.devices or len(named) or DEFAULT_DEVICES
    if len(named) > wanted:
        raise InputError(
            f"fleet.positions and fleet.data_dir name {len(named)} devices, for {wanted}. Raise that."
        )
    spare = (name for number in count(1) if (name := f"node-{number}") not in named)
    names = in_natural_order([*named, *islice(spare, wanted - len(named))])
    if files and (missing := [name for name in names if name not in files]):
        raise InputError(
            f"fleet.data_dir = {fleet.data_dir!r} has no files for the device {missing[0]}. Add them."
        )
    return names


def pinned_devices(scenario: Scenario, roster: list[str]) -> dict[int, complex]:
    positions = scenario.fleet.positions
    return {device: complex(*positions[name]) for device, name in enumerate(roster) if name in positions}


def surveyed_devices(scenario: Scenario) -> tuple[range | None, dict[int, complex]]:
    """The `devices` and `pinned` of a survey. A Poisson cell has neither."""
    names = device_names(scenario) if scenario.fleet.population == "nodes" else []
    return range(len(names)) or None, pinned_devices(scenario, names)
