"""Where an in-process round's time goes, and how close a gradient comes to the machine's arithmetic."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from cellfed_client.flower_environment import keep_flower_offline
from cellfed_client.learning.trainer import CHUNK_SAMPLES
from cellfed_client.machine import usable_cores
from channel_emulator.channel import Channel
from channel_emulator.runs.writer import create_run
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import build_scenario

REPEATS = 3
MATRIX_SIDE = 2048
UNKNOWN_TO_THE_COUNTER = {
    torch.ops.mkldnn._linear_pointwise: lambda left, right, *_, **__: 2 * left[0] * left[1] * right[0]
}
CASES = {
    "Ideal, 10 devices": {"radio.scheme": "ideal", "fleet.population": "nodes", "learning.rounds": 15},
    "Digital, density 10": {"cell.density": 10, "learning.rounds": 30},
    "Analog, density 10": {"cell.density": 10, "radio.scheme": "analog", "learning.rounds": 6},
}


def on_every_core(work: Callable[[], object], count: int) -> float:
    """Seconds for one call, with `count` calls on each core at once."""

    def repeat(_: int) -> None:
        for _ in range(count):
            work()

    with ThreadPoolExecutor(usable_cores(), initializer=torch.set_num_threads, initargs=(1,)) as cores:
        list(cores.map(lambda _: work(), range(usable_cores())))
        started = time.perf_counter()
        list(cores.map(repeat, range(usable_cores())))
    return (time.perf_counter() - started) / count


def channel_seconds(scenario: Scenario) -> float:
    channel, started = Channel(scenario), time.perf_counter()
    devices = range(10) if scenario.fleet.population == "nodes" else None
    for number in range(1, 101):
        channel.transmit(channel.place(number, devices), 1)
    return (time.perf_counter() - started) / 100


def measure(scenario: Scenario) -> tuple[float, float, float]:
    """Seconds a round; of those, the seconds that bare gradients would take; and their FLOP/s a core."""
    from cellfed_server.training.loop import train_in_process
    from cellfed_server.training.preparation import Prepared

    with closing(Prepared(scenario)) as prepared, tempfile.TemporaryDirectory() as scratch:
        network, (inputs, targets) = prepared.host.trainer.network, prepared.train_sample
        weights = network.weights(network.initial)

        def bare_chunk() -> None:
            replica = network.replica(weights, training=True)
            loss = network.loss(
                network.forward(replica.module, inputs[:CHUNK_SAMPLES]), targets[:CHUNK_SAMPLES]
            )
            torch.autograd.grad(loss, replica.parameters)

        with FlopCounterMode(display=False, custom_mapping=UNKNOWN_TO_THE_COUNTER) as counter:
            bare_chunk()
        chunk_seconds = on_every_core(bare_chunk, 60)
        folder = create_run(Path(scratch), scenario)
        train_in_process(folder, prepared)
        first, *lines = folder.rounds()
    chunks = sum(line["delivered"] for line in lines) * scenario.learning.samples_per_device / CHUNK_SAMPLES
    return (
        (lines[-1]["wall_seconds"] - first["wall_seconds"]) / len(lines),
        chunks * chunk_seconds / usable_cores() / len(lines),
        counter.get_total_flops() / chunk_seconds,
    )


def main() -> None:
    keep_flower_offline()
    print("| In process | Round | Not a gradient | Drawing the channel |\n" + "|---" * 4 + "|")
    rates = []
    for name, values in CASES.items():
        scenario = build_scenario(values | {"learning.eval_every": 1000})
        results = [measure(scenario) for _ in range(REPEATS)]
        rates += [rate for *_, rate in results]
        seconds, rest = median(one[0] for one in results), median(1 - one[1] / one[0] for one in results)
        print(f"| {name} | {seconds:.3f} s | {rest:.1%} | {channel_seconds(scenario) / seconds:.1%} |")
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE)
    # BLAS is slow on some processors, where oneDNN, which runs the convolutions, shows the true rate.
    products = {
        "BLAS": lambda: matrix @ matrix,
        "oneDNN": lambda: torch.nn.functional.linear(blocked, blocked),
    }
    blocked = matrix.to_mkldnn()
    print(f"\nA gradient runs at {median(rates) / 1e9:.0f} GFLOP/s a core.")
    for library, product in products.items():
        rate = 2 * MATRIX_SIDE**3 / on_every_core(product, 10)
        print(f"That is {median(rates) / rate:.0%} of {library}'s matrix product, {rate / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
