"""Path loss and line-of-sight probability of 3GPP TR 38.901, for an outdoor terminal at 1.5 m.

Tables 7.4.1-1 and 7.4.2-1. Indoor terminals and spatially correlated shadowing are left out.
"""

from dataclasses import dataclass

import numpy as np

from channel_emulator.arrays import Floats

TERMINAL_HEIGHT_M = 1.5
ENVIRONMENT_HEIGHT_M = 1.0
MIN_GROUND_DISTANCE_M = 10.0
LOS_SHADOWING_DB = 4.0
_STANDARD_LIGHT_SPEED_MPS = 3.0e8


@dataclass(frozen=True)
class UrbanModel:
    """Each law is (intercept in dB, dB per decade of distance, dB per decade of GHz)."""

    mast_height_m: float
    los_law: tuple[float, float, float]
    nlos_law: tuple[float, float, float]
    los_decay_m: float
    nlos_shadowing_db: float

    def los_probability(self, ground_m: Floats) -> Floats:
        near = 18 / np.maximum(ground_m, 18)
        return np.asarray(near + np.exp(-ground_m / self.los_decay_m) * (1 - near))

    def los_loss_db(self, ground_m: Floats, carrier_hz: float) -> Floats:
        """Past the breakpoint the loss grows by 40 dB a decade."""
        heights = (self.mast_height_m - ENVIRONMENT_HEIGHT_M) * (TERMINAL_HEIGHT_M - ENVIRONMENT_HEIGHT_M)
        breakpoint_m = np.asarray(4 * heights * carrier_hz / _STANDARD_LIGHT_SPEED_MPS)
        decades_past = np.maximum(self._log_slant(ground_m) - self._log_slant(breakpoint_m), 0)
        return self._loss_db(self.los_law, ground_m, carrier_hz) + (40 - self.los_law[1]) * decades_past

    def nlos_loss_db(self, ground_m: Floats, carrier_hz: float) -> Floats:
        blocked = self._loss_db(self.nlos_law, ground_m, carrier_hz)
        return np.asarray(np.maximum(blocked, self.los_loss_db(ground_m, carrier_hz)))

    def _loss_db(self, law: tuple[float, float, float], ground_m: Floats, carrier_hz: float) -> Floats:
        return np.asarray(law[0] + law[1] * self._log_slant(ground_m) + law[2] * np.log10(carrier_hz / 1e9))

    def _log_slant(self, ground_m: Floats) -> Floats:
        ground_m = np.maximum(ground_m, MIN_GROUND_DISTANCE_M)
        return np.asarray(np.log10(np.hypot(ground_m, self.mast_height_m - TERMINAL_HEIGHT_M)))


URBAN_MODELS = {
    "uma": UrbanModel(25.0, (28.0, 22.0, 20.0), (13.54, 39.08, 20.0), 63.0, 6.0),
    "umi": UrbanModel(10.0, (32.4, 21.0, 20.0), (22.4, 35.3, 21.3), 36.0, 7.82),
}
