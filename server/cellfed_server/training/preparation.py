"""Load and try everything that a run needs, before anything is written."""

import hashlib
import logging
from pathlib import Path
from typing import Any

from cellfed_client.host import Host
from cellfed_client.job import Job
from cellfed_client.machine import usable_cores
from cellfed_server.flower_internals.identity import allow_messages
from cellfed_server.training.hosted_strategy import HostedChannelStrategy
from channel_emulator.errors import InputError
from channel_emulator.scenario import WALL_TIME_KEYS, Scenario
from channel_emulator.scenario_file import flatten
from channel_emulator.user_code import references

GRADIENT_NORM_SAMPLES = 2000
_FREE_TO_CHANGE = (*WALL_TIME_KEYS, "learning.device", "learning.dataset", "fleet.data_dir")
"""Data may move, since it counts by its content."""


class Prepared:
    """Raises InputError for whatever would stop round 1."""

    def __init__(
        self, scenario: Scenario, cores: int | None = None, own_files: dict[str, Path] | None = None
    ) -> None:
        allow_messages()
        logging.getLogger("flwr").setLevel(logging.ERROR)  # its strategies log every round
        self.scenario = scenario
        self.job, dataset = Job.of(scenario)
        self.host = Host(self.job, cores or usable_cores(), own_files, dataset)
        network = self.host.trainer.network
        self.layout = network.layout
        self.strategy = HostedChannelStrategy(self.job, network.statistics, network.frozen)
        self.test = network.tensors(dataset.test.spread(scenario.learning.eval_samples))
        self.train_sample = network.tensors(dataset.train.spread(GRADIENT_NORM_SAMPLES))

    def close(self) -> None:
        self.host.close()

    def identity(self) -> dict[str, Any]:
        """What must stay the same for a resumed run to be the same run."""
        settings = flatten(self.scenario.model_dump())
        for key, reference in references(self.scenario).items():
            path, _, function = reference.rpartition(":")
            settings[key] = f"{function} in {hashlib.sha256(self.job.sources[path].encode()).hexdigest()}"
        settings["The data of learning.dataset"] = self.job.data.fingerprint
        return {key: value for key, value in settings.items() if key not in _FREE_TO_CHANGE}

    def check_unchanged(self, identity: dict[str, Any]) -> None:
        """A checkpoint of another version may have other keys."""
        for key, value in self.identity().items():
            if identity.get(key, value) != value:
                raise InputError(
                    f"{key}, or the file that it names, has changed since this run began. "
                    "Put it back, or start a new run."
                )
