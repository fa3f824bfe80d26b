"""A scheduler that trades channel quality against how long a device has gone unheard."""

import numpy as np
from numpy.typing import NDArray

from channel_emulator.rules import RoundView


def schedule(view: RoundView, age_weight: float = 1.0) -> NDArray[np.intp]:
    """Return the indices of the devices that get a sub-carrier.

    With `age_weight = 0` this is best-channel scheduling. The larger it is, the more a long-unheard
    device is favoured, but only in a round when it stands a chance.
    """
    expected_sir = view.gain / view.budget.mean_disturbance
    chance = -np.expm1(-expected_sir / view.radio.sir_threshold)

    # The rule's own memory: tries that came to nothing, so that a hopeless device cannot hog a slot.
    names = [str(device) for device in view.devices]
    tries = np.array([view.state.get(name, 0) for name in names])
    reliability = (view.deliveries + 1) / (tries + 1)

    score = (chance * reliability) ** 4 * view.rounds_unheard**age_weight if age_weight else view.gain
    chosen = np.argsort(-score, kind="stable")[: view.radio.subcarriers]
    for index in chosen:
        view.state[names[index]] = int(tries[index]) + 1
    return chosen
