"""A user's own model, which a test can hold in the middle of a round."""

import tempfile
import time
from pathlib import Path

from torch import nn


class Pausable(nn.Linear):
    def forward(self, images):
        hold = Path(tempfile.gettempdir(), "hold")
        while hold.exists():
            hold.with_name("holding").touch()
            time.sleep(0.05)
        return super().forward(images.flatten(1))


def build():
    return Pausable(28 * 28, 10)
