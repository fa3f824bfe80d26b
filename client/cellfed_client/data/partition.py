"""Which training samples a device holds. The answer depends only on the seed, the device and its place."""

from functools import cached_property

import numpy as np

from channel_emulator.arrays import Floats, Ints
from channel_emulator.errors import InputError
from channel_emulator.randomness import generator
from channel_emulator.scenario import Scenario


class Partition:
    def __init__(self, scenario: Scenario, targets: Ints) -> None:
        self._seed, self._learning, self._targets = scenario.seed, scenario.learning, targets
        learning = scenario.learning
        if learning.samples_per_device > len(targets):
            raise InputError(
                f"learning.samples_per_device = {learning.samples_per_device}, and the training set has "
                f"only {len(targets)} samples. Lower it."
            )
        if learning.partition != "iid" and targets.dtype.kind == "f":
            raise InputError(f'learning.partition = "{learning.partition}" needs class labels. Use "iid".')
        if learning.partition == "shards" and learning.classes_per_device > len(self._rows_by_class):
            raise InputError(
                f"learning.classes_per_device = {learning.classes_per_device}, and the training set has "
                f"only {len(self._rows_by_class)} classes. Lower it."
            )

    def rows(self, device: int, area_share: float) -> Ints:
        """`area_share` runs from 0 at the base station to 1 at the cell's edge."""
        rng, count = generator(self._seed, "samples", device), self._learning.samples_per_device
        if self._learning.partition == "iid":
            return rng.choice(len(self._targets), count, replace=False)
        counts = rng.multinomial(count, self._class_shares(rng, area_share))
        picks = [
            rng.choice(rows, wanted, replace=wanted > len(rows))
            for rows, wanted in zip(self._rows_by_class, counts, strict=True)
            if wanted
        ]
        return rng.permutation(np.concatenate(picks))

    @cached_property
    def _rows_by_class(self) -> list[Ints]:
        order = np.argsort(self._targets, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self._targets[order])) + 1)

    def _class_shares(self, rng: np.random.Generator, area_share: float) -> Floats:
        learning, classes = self._learning, len(self._rows_by_class)
        if learning.partition == "dirichlet":
            return rng.dirichlet(np.full(classes, learning.dirichlet_alpha))
        if learning.partition == "shards":
            return (rng.permutation(classes) < learning.classes_per_device) / learning.classes_per_device
        # Each class has a ring of equal area, class 0 innermost, and spills into its neighbours.
        closeness = (
            -((((np.arange(classes) + 0.5) / classes - area_share) / learning.position_spread) ** 2) / 2
        )
        weights = np.exp(closeness - closeness.max())
        return np.asarray(weights / weights.sum())
