"""Large-scale gain (path loss, line of sight, shadowing) and thermal noise, relative to the power P."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from channel_emulator.arrays import Floats
from channel_emulator.settings import Cell, Radio
from channel_emulator.urban import LOS_SHADOWING_DB, URBAN_MODELS

LIGHT_SPEED_MPS = 299_792_458.0
THERMAL_NOISE_DBM_PER_HZ = -174.0
_NEPERS_PER_DB = math.log(10) / 10


class _LinkState(NamedTuple):
    probability: Floats | float
    median_gain: Floats
    shadowing_db: float


@dataclass(frozen=True)
class Propagation:
    cell: Cell
    radio: Radio

    @property
    def is_random(self) -> bool:
        return self.radio.path_loss != "power-law" or bool(self.radio.shadowing_db)

    @property
    def noise_power(self) -> float:
        """Thermal noise on one sub-carrier."""
        radio = self.radio
        if radio.noise_figure_db is None:
            return 0.0
        density_db = THERMAL_NOISE_DBM_PER_HZ + radio.noise_figure_db - radio.transmit_power_dbm
        return math.exp(_NEPERS_PER_DB * density_db) * radio.subcarrier_hz

    @property
    def transmit_watts(self) -> float:
        """P. It is 1 in a cell with no physical size."""
        is_physical = self.cell.radius_m is not None
        return math.exp(_NEPERS_PER_DB * (self.radio.transmit_power_dbm - 30)) if is_physical else 1.0

    def gain(self, distance: Floats, chance: Floats) -> Floats:
        """Draw each link's gain. `chance` has a row a link, from `chances`."""
        states = self._states(distance)
        if not self.is_random:
            return states[0].median_gain
        normal = np.sqrt(-2 * np.log1p(-chance[:, 1])) * np.cos(2 * np.pi * chance[:, 2])
        gains = [state.median_gain * np.exp(_NEPERS_PER_DB * state.shadowing_db * normal) for state in states]
        return np.asarray(np.where(chance[:, 0] < states[0].probability, gains[0], gains[-1]))

    def chances(self, rng: np.random.Generator, count: int) -> Floats:
        """Uniform numbers for `gain`. Row i does not depend on `count`."""
        return rng.random((count, 3 if self.is_random else 0))

    def moment(self, distance: Floats, order: float) -> Floats:
        """E[gain^order] at each distance."""
        terms = [
            probability * median_gain**order * math.exp((order * _NEPERS_PER_DB * shadowing_db) ** 2 / 2)
            for probability, median_gain, shadowing_db in self._states(distance)
        ]
        return np.asarray(sum(terms))

    def typical_gain(self, distance: float) -> float:
        """The gain whose decibels are the mean at this distance."""
        states = self._states(np.array([distance]))
        return math.exp(sum(float(np.sum(state.probability * np.log(state.median_gain))) for state in states))

    def _states(self, distance: Floats) -> list[_LinkState]:
        radio, scale = self.radio, self.cell.metres_per_unit
        if radio.path_loss == "power-law":
            # In metres, the law is anchored to free space at 1 m.
            free_space = (LIGHT_SPEED_MPS / (4 * math.pi * radio.carrier_hz)) ** 2
            at_unit = 1.0 if self.cell.radius_m is None else free_space * scale**-radio.path_loss_exponent
            return [_LinkState(1.0, at_unit * distance**-radio.path_loss_exponent, radio.shadowing_db or 0.0)]
        model, ground_m = URBAN_MODELS[radio.path_loss], distance * scale
        clear = model.los_probability(ground_m)
        is_standard = radio.shadowing_db is None
        return [
            _LinkState(
                probability,
                np.exp(-_NEPERS_PER_DB * loss_db(ground_m, radio.carrier_hz)),
                standard_db if is_standard else radio.shadowing_db or 0.0,
            )
            for probability, loss_db, standard_db in (
                (clear, model.los_loss_db, LOS_SHADOWING_DB),
                (1 - clear, model.nlos_loss_db, model.nlos_shadowing_db),
            )
        ]
