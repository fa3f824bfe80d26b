"""Thousands of deployed rounds under random kills must end at the undisturbed model, with flat resources.

    PYTHONPATH=tests python -m deploy.soak FOLDER [--rounds N]

Interrupt it at will: started again on the same folder, it goes on.
"""

import argparse
import json
import random
import signal
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from statistics import median

import psutil
from deploy.lab import SMALL, Lab
from support import as_arguments, train, wait_until

from cellfed_server.local.tether import is_alive
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder

NODES = ("pi-1", "pi-2")
STATION_PARTS = ("flwr-serverapp", "flower_internals.superlink", "nginx")
SAMPLE_SECONDS = 5.0
STALL_SECONDS = 300.0
MAX_GROWTH = {"megabytes": 4, "files": 4, "home_bytes": 2**20}


class Soak:
    def __init__(self, lab, values):
        self._lab, self._arguments = lab, as_arguments(values)
        lab.start_station(*self._arguments)
        self._nodes = {name: lab.start_node(name) for name in NODES}
        self.run = RunFolder(lab.runs / wait_until(lambda: lab.state()["run"]))

    def kill(self, victim):
        if victim in NODES:
            self._nodes[victim].kill()
            self._nodes[victim] = self._lab.start_node(victim)
        elif victim == "station":
            family = self._lab.station.family()
            self._lab.station.process.kill()
            wait_until(lambda: not any(map(is_alive, family)))
            self._lab.start_station(*self._arguments)
        elif process := self._lab.station.descendant(victim):
            process.kill()

    def measure(self):
        """The SuperLink's database is in its memory. All else that the station keeps is in its home."""
        with suppress(FileNotFoundError):
            yield {"home_bytes": sum(path.stat().st_size for path in self._lab.home.rglob("*"))}
        processes = {part: self._lab.station.descendant(part) for part in STATION_PARTS}
        processes |= {"station": self._lab.station.process}
        processes |= {name: node.process for name, node in self._nodes.items()}
        for name, process in processes.items():
            with suppress(psutil.Error):
                if process:
                    # Without mapped files, whose pages the kernel takes back when it likes.
                    memory = process.memory_info()
                    megabytes, files = (memory.rss - memory.shared) >> 20, process.num_fds()
                    yield {"process": name, "pid": process.pid, "megabytes": megabytes, "files": files}


def disturb(soak, log, rounds_between_kills):
    """The station is hit less often than the nodes, so that its leaks have time to show."""
    deck = [*NODES * 4, *STATION_PARTS, "station"]
    victims = (victim for _ in count() for victim in random.sample(deck, len(deck)))
    seen, seen_at = soak.run.summary()["rounds"], time.monotonic()
    kill_at = seen + random.expovariate(1 / rounds_between_kills)
    while (summary := soak.run.summary())["status"] not in FINAL_STATUSES:
        if summary["rounds"] > seen:
            seen, seen_at = summary["rounds"], time.monotonic()
            log.writelines(json.dumps(sample | {"round": seen}) + "\n" for sample in soak.measure())
            if seen >= kill_at:
                time.sleep(random.random())
                soak.kill(victim := next(victims))
                log.write(json.dumps({"killed": victim, "round": seen}) + "\n")
                print(f"Round {seen}: killed {victim}", flush=True)
                kill_at = seen + random.expovariate(1 / rounds_between_kills)
        assert time.monotonic() - seen_at < STALL_SECONDS, f"stalled at round {seen}"
        time.sleep(SAMPLE_SECONDS)


def report(lines):
    """Return what has grown."""
    print("Kills:", dict(Counter(line["killed"] for line in lines if "killed" in line)))
    home_bytes = [line["home_bytes"] for line in lines if "home_bytes" in line]
    print(f"The station's home: {home_bytes[0]:,} bytes at first, {max(home_bytes):,} at most")
    growing = [] if max(home_bytes) < home_bytes[0] + MAX_GROWTH["home_bytes"] else ["home"]
    print("Each process's longest life, at its start, middle and end:")
    for name in dict.fromkeys(line["process"] for line in lines if "process" in line):
        samples = [line for line in lines if line.get("process") == name]
        pids = dict.fromkeys(sample["pid"] for sample in samples)
        lives = [[sample for sample in samples if sample["pid"] == pid] for pid in pids]
        life = max(lives, key=len)
        moments = life[0], life[len(life) // 2], life[-1]
        figures = (
            f"round {one['round']:5}: {one['megabytes']:4} MB {one['files']:3} files" for one in moments
        )
        print(f"{name:17}", " | ".join(figures))
        growing += [f"{key} of {name}" for life in lives for key in grown(life)]
    return growing


def grown(life):
    """By medians of three samples, since a round's buffers come and go. The first two are for warming up."""
    early, late = life[2:5], life[5:][-3:]
    return [
        key
        for key in (("megabytes", "files") if len(late) == 3 else ())
        if median(one[key] for one in late) > median(one[key] for one in early) + MAX_GROWTH[key]
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5000)
    parser.add_argument("--rounds-between-kills", type=float, default=150)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = options.folder.absolute()
    values = SMALL | {"learning.rounds": options.rounds, "learning.eval_every": 100}
    folder.mkdir(parents=True, exist_ok=True)
    with closing(Lab(folder)) as lab, (folder / "samples.jsonl").open("a", buffering=1) as log:
        soak = Soak(lab, values)
        disturb(soak, log, options.rounds_between_kills)
    growing = report([json.loads(line) for line in (folder / "samples.jsonl").read_text().splitlines()])
    deployed = soak.run.summary()
    undisturbed = train(folder / f"undisturbed-{time.time_ns()}", values).summary()
    print(f"{deployed['rounds']} rounds in {deployed['wall_seconds']:.0f} s, {deployed['failed']} failed")
    print(f"deployed    {deployed['model_sha256']}\nundisturbed {undisturbed['model_sha256']}")
    assert deployed["status"] == "finished" and deployed["model_sha256"] == undisturbed["model_sha256"]
    assert not growing, growing


if __name__ == "__main__":
    main()
