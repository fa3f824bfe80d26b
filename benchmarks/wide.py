"""Time the commands on small and large inputs, and watch their memory."""

import sys
import time

from benchmarks.contenders import seconds_per_round
from benchmarks.processes import CELLFED, as_options, fresh_bench
from channel_emulator.runs.folder import RunFolder

SMALL = {"learning.model": "mlp", "learning.samples_per_device": 20}
COMMANDS: dict[tuple[str, ...], int] = {
    ("--help",): 0,
    ("run", "--set=cell.densty=1"): 2,
    ("channel", "--rounds=1"): 0,
    ("channel", "--set=cell.density=0.1"): 0,
    ("channel", "--set=cell.density=300"): 0,
    ("plan",): 0,
    ("run", "--set=learning.rounds=1"): 0,
}
RUNS: dict[str, tuple[dict[str, object], int]] = {
    "CNN, 1 device": ({"fleet.population": "nodes", "fleet.devices": 1, "radio.scheme": "ideal"}, 0),
    "CNN, density 0.1": ({"cell.density": 0.1, "learning.rounds": 200}, 0),
    "CNN, density 300": ({"cell.density": 300}, 0),
    "CNN, 8 bits": ({"radio.bits": 8}, 0),
    "CNN, top 1% in 4 bits": ({"radio.top_fraction": 0.01, "radio.bits": 4}, 0),
    "CNN with BatchNorm, FedAdam": ({"learning.model": "cnn-batchnorm", "learning.strategy": "fedadam"}, 0),
    "ResNet-18": ({"learning.model": "resnet18", "learning.rounds": 5}, 0),
    "MLP, 500 rounds": (SMALL | {"learning.rounds": 500}, 0),
    "MLP, 5,000 rounds": (SMALL | {"learning.rounds": 5000}, 0),
    **{
        f"MLP, analog, density {density}": (SMALL | {"radio.scheme": "analog", "cell.density": density}, 0)
        for density in (3, 30, 300)
    },
    **{
        f"MLP, analog, density 30, --nodes {nodes}": (
            SMALL | {"radio.scheme": "analog", "cell.density": 30},
            nodes,
        )
        for nodes in (1, 4, 32)
    },
}


def command_seconds(arguments: tuple[str, ...], status: int) -> float:
    with fresh_bench() as bench:
        started = time.perf_counter()
        bench.run(*CELLFED, *arguments, status=status)
        return time.perf_counter() - started


def describe_run(settings: dict[str, object], nodes: int) -> str:
    options = as_options({"learning.rounds": 20, "learning.eval_every": 10**6} | settings)
    with fresh_bench() as bench:
        folder = RunFolder(bench.folder / "run")
        run = bench.start(
            *CELLFED, "run", f"--out={folder.path}", *options, *[f"--nodes={nodes}"] * bool(nodes)
        )
        peak = bench.wait(lambda: run.poll() is not None, lambda: [run])
        lines = folder.rounds()
    updates = sum(line["delivered"] for line in lines[2:]) / len(lines[2:])
    seconds = seconds_per_round([line["wall_seconds"] for line in lines])
    return f"{updates:.3g} | {seconds:.3g} s | {peak / 1e6:,.0f} MB"


def main(only: str = "") -> None:
    print("| Command | Median of 3 |\n|---|---|")
    for arguments, status in COMMANDS.items():
        if only in (name := " ".join(("cellfed", *arguments))):
            print(f"| `{name}` | {sorted(command_seconds(arguments, status) for _ in range(3))[1]:.2f} s |")
    print("\n| Run | Updates a round | Round | Peak memory, all processes |\n" + "|---" * 4 + "|")
    for name, (settings, nodes) in RUNS.items():
        if only in name:
            print(f"| {name} | {describe_run(settings, nodes)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
