"""What a node must know about a run. It travels with every message, so nodes need keep no state."""

from typing import Self

from pydantic import BaseModel

from cellfed_client.data.catalog import load_dataset
from cellfed_client.data.dataset import Dataset, DataSpec
from channel_emulator.scenario import Scenario
from channel_emulator.user_code import sources


class Job(BaseModel, frozen=True):
    scenario: Scenario
    data: DataSpec
    sources: dict[str, str]
    """The text of the user's files, by their path on the station."""

    @classmethod
    def of(cls, scenario: Scenario) -> tuple[Self, Dataset]:
        texts = sources(scenario)
        dataset = load_dataset(scenario.learning.dataset, texts)
        spec = DataSpec.of(dataset, f"learning.dataset = {scenario.learning.dataset!r}")
        return cls(scenario=scenario, data=spec, sources=texts), dataset
