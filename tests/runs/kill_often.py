"""Kill an in-process run at random moments, resume it each time, and compare it with an undisturbed one.

PYTHONPATH=tests python -m runs.kill_often [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import CELLFED, QUICK, as_arguments, cellfed, wait_until

from channel_emulator.runs.folder import RunFolder

# Momentum, residuals and a scheduler's memory all have to survive.
STATEFUL = QUICK | {
    "cell.density": 1,
    "cell.mobility": "static",
    "radio.scheduler": "proportional-fair",
    "radio.subcarriers": 2,
    "radio.top_fraction": 0.05,
    "radio.error_feedback": True,
    "learning.strategy": "fedavgm",
    "learning.eval_every": 50,
}
LONGEST_LIFE_SECONDS = 6.0  # three intervals between checkpoints
ROUNDS_A_KILL = 100
ROUND_SECONDS, SLOT_SECONDS = 0.03, 1000


def timeless(folder):
    return [line | {"wall_seconds": 0} for line in folder.rounds()]


def main(kills):
    chance = random.Random(0)
    settings = STATEFUL | {"learning.rounds": ROUNDS_A_KILL * kills, "radio.compute_seconds": SLOT_SECONDS}
    # Pacing keeps a fast machine from finishing before its last kill.
    paced = settings | {"fleet.time_scale": ROUND_SECONDS / SLOT_SECONDS}
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = (RunFolder(Path(scratch) / name) for name in ("whole", "broken"))
        cellfed("run", f"--out={whole.path}", *as_arguments(settings), check=True)
        command, log = ["run", f"--out={broken.path}", *as_arguments(paced)], broken.path / "rounds.jsonl"
        for number in range(1, kills + 1):
            changed_at = log.stat().st_mtime_ns if log.exists() else 0
            process = subprocess.Popen(
                [*CELLFED, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            if number % 5:  # every fifth is killed while it starts
                wait_until(lambda before=changed_at: log.exists() and log.stat().st_mtime_ns > before, 600)
            time.sleep(chance.uniform(0, LONGEST_LIFE_SECONDS))
            assert process.poll() is None, f"it ended before kill {number}"
            process.kill()
            process.wait()
            print(f"Kill {number}: the checkpoint is at round {broken.summary()['rounds']}", flush=True)
            command = ["resume", str(broken.path)]
        cellfed(*command, check=True)
        assert broken.summary()["model_sha256"] == whole.summary()["model_sha256"]
        assert timeless(broken) == timeless(whole)
        assert (broken.path / "cells.jsonl").read_bytes() == (whole.path / "cells.jsonl").read_bytes()
        print(f"After {kills} kills, the model and all {len(timeless(whole)):,} rounds are unchanged.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
