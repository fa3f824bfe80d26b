"""What the wrappers for Flower's two strategy APIs share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from channel_emulator.arrays import NamedArrays
from channel_emulator.errors import InputError
from channel_emulator.flower.compatibility import Requirements
from channel_emulator.runs.app_log import AppLog
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import build_scenario, flatten, load_scenario
from channel_emulator.settings import Cell, Radio
from channel_emulator.transmission import Status
from channel_emulator.uplink import RoundOutcome, Uplink


class ChannelWrapper:
    """Puts a strategy's nodes in a cell, one device each.

    Args:
        strategy: The strategy to wrap. Its clients need no change.
        cell, radio, seed: As in a scenario.
        linear: Declare that your own strategy needs only the weighted mean, as the analog scheme requires.
        statistics: Arrays to treat like BatchNorm's running statistics, beyond those with the usual names.
        train_all: Have every sampled node train, heard or not, for clients that keep state.
        devices: Node id → device index. Other nodes get theirs in order of first appearance.
        positions: Device index → (x, y), to pin devices in the cell.
        run_folder: Write a run folder here, for the dashboard and reports.
    """

    def __init__(
        self,
        strategy: Any,
        *,
        cell: Cell | None = None,
        radio: Radio | None = None,
        seed: int = 0,
        linear: bool = False,
        statistics: Collection[str] = (),
        train_all: bool = False,
        devices: Mapping[int, int] | None = None,
        positions: Mapping[int, Sequence[float]] | None = None,
        run_folder: Path | str | None = None,
    ) -> None:
        pins = {str(device): list(point) for device, point in (positions or {}).items()}
        fleet = {"population": "nodes", "train_all": train_all, "positions": pins}
        tables = {
            "cell": (cell or Cell()).model_dump(),
            "radio": (radio or Radio()).model_dump(),
            "fleet": fleet,
        }
        scenario = build_scenario(flatten({"seed": seed, **tables}))
        self._attach(strategy, scenario, linear, statistics=statistics)
        self._devices = dict(devices or {})
        if (
            len(set(self._devices.values())) < len(self._devices)
            or min(self._devices.values(), default=0) < 0
        ):
            raise InputError(f"devices = {devices}: give each node an index of its own, from 0 up.")
        self._pinned = {device: complex(*point) for device, point in (positions or {}).items()}
        self._log = None if run_folder is None else AppLog(Path(run_folder), scenario)

    @classmethod
    def from_scenario(cls, strategy: Any, scenario: Scenario | Path | str, **arguments: Any) -> Self:
        """Take the seed, the cell, the radio and `fleet.train_all` from a scenario or its file."""
        if not isinstance(scenario, Scenario):
            scenario = load_scenario(scenario)
        settings: dict[str, Any] = {"cell": scenario.cell, "radio": scenario.radio, "seed": scenario.seed}
        settings["train_all"] = scenario.fleet.train_all
        return cls(strategy, **(settings | arguments))

    def _attach(self, strategy: Any, scenario: Scenario, linear: bool, **uplink_arguments: Any) -> None:
        self.strategy, self._needs = strategy, Requirements(strategy)
        self._needs.check(scenario.radio, linear)
        self.uplink = Uplink(
            scenario, updates_are_gradients=self._needs.replies_are_gradients, **uplink_arguments
        )

    def _open(self, arrays: NamedArrays) -> None:
        self.uplink.open(arrays)
        self._needs.check_layout(self.uplink.layout)
        if self._log:
            self._log.begin_round(arrays)

    def _invite(self, round_number: int, connected: Iterable[int], sampled: Collection[int]) -> set[int]:
        """Place the connected nodes in the cell, and return the sampled ones that should train."""
        nodes = sorted({*connected, *sampled})
        next_index = max(self._devices.values(), default=-1) + 1
        newcomers = [node for node in nodes if node not in self._devices]
        self._devices |= {node: index for index, node in enumerate(newcomers, next_index)}
        self.uplink.place(round_number, [self._devices[node] for node in nodes], self._pinned)
        self._sampled_count = len(sampled)
        invited = self.uplink.invite([self._devices[node] for node in sampled])
        return {node for node in sampled if self._devices[node] in invited}

    def _is_enough(self, outcome: RoundOutcome) -> bool:
        has_samples = any(sender.examples > 0 for sender in outcome.senders)
        return has_samples and len(outcome.senders) >= self._needs.fewest_replies(self._sampled_count)

    def _report(self, outcome: RoundOutcome, arrays: NamedArrays | None) -> dict[str, int | float]:
        """Log the round, and return its channel metrics."""
        if self._log:
            self._log.end_round(
                outcome, arrays, {device: str(node) for node, device in self._devices.items()}
            )
        return {
            "channel-in-cell": outcome.status.size,
            "channel-delivered": outcome.count(Status.DELIVERED),
            "channel-failed": outcome.count(Status.FAILED),
            "channel-air-seconds": outcome.air_seconds,
        }
