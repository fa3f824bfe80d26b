"""A user's model, and a rule that goes wrong on request."""

import json
import os
import time
from pathlib import Path

import numpy as np
from own_sizes import POOLING
from torch import nn

TRAP_ROUND = 4


def model():
    return nn.Sequential(nn.AvgPool2d(POOLING), nn.Flatten(), nn.Linear((28 // POOLING) ** 2, 10))


def schedule(view, notes, trap):
    armed = Path(notes, "armed")
    if view.round == TRAP_ROUND and armed.exists():
        if trap == "raise":
            raise ValueError("a slip of the pen")
        if trap == "crash":
            os._exit(7)
        if trap == "hold":
            note = Path(notes, f"note-{os.getpid()}")
            note.write_text(json.dumps({"pid": os.getpid(), "parent": os.getppid(), "file": __file__}))
            note.replace(Path(notes, "held.json"))
            while armed.exists():
                time.sleep(0.05)
    return np.argsort(-view.gain)[:2]
