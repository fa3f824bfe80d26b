"""Run cellfed and its peers in turn on the same cores, and print medians and ratios."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks import contenders as run
from benchmarks.contenders import Measurement
from benchmarks.isolation import require_loopback_only
from benchmarks.processes import CELLFED, Bench, as_options, fresh_bench

Contender = Callable[[Bench], Measurement]
CELLS = 10_000  # the command's default
DENSE_SQUARE = as_options({"cell.density": 30, "cell.area_side": 50})


@dataclass(frozen=True)
class Row:
    work: str
    ours: Contender
    against: str
    peers: tuple[Contender, ...]
    """The ways to set the peer up. The fastest counts."""
    target: float | None = None
    figure: str = "seconds"


def ideal(devices: int) -> dict[str, object]:
    return {"radio.scheme": "ideal", "fleet.population": "nodes", "fleet.devices": devices}


def in_process_rows(devices: int) -> list[Row]:
    work, rounds = f"Ideal, {devices} devices", 2 + 90 // devices
    ours = partial(run.ours, settings=ideal(devices), rounds=2 * rounds)
    halved = partial(
        run.ours, settings=ideal(devices) | {"learning.precision": "bfloat16"}, rounds=3 * rounds
    )
    pfl, tuned_pfl = (
        tuple(
            partial(run.pfl, rounds=rounds, worker_a_core=each, devices=devices, tuned=tuned)
            for each in (False, True)
        )
        for tuned in (False, True)
    )
    flower = partial(run.flower_simulation, rounds=rounds, devices=devices)
    rows = [
        Row(work, ours, "pfl-research", pfl, 2),
        Row(work, ours, "Flower's simulation", (flower,), 2.5),
        Row(f"{work}, bfloat16", halved, "pfl-research, float32", pfl, 3.5),
    ]
    with_our_model = [
        Row(work, ours, "pfl-research, our model", tuned_pfl),
        Row(work, ours, "Flower's simulation, our model", (partial(flower, tuned=True),)),
    ]
    return rows + with_our_model * (devices == 10)


def all_rows() -> list[Row]:
    stock = (partial(run.stock_deployment, rounds=4, nodes=4),)
    secure = partial(run.ours_with_tls, settings=ideal(4), rounds=30, nodes=4)
    analog = partial(run.ours, settings={"cell.density": 30, "radio.scheme": "analog"}, rounds=7)
    survey = (*CELLFED, "channel", "--json", f"--rounds={CELLS}", *DENSE_SQUARE)
    square = (sys.executable, "-m", "benchmarks.peers.numpy_square", 30, CELLS)
    return [
        *in_process_rows(10),
        *in_process_rows(30),
        Row(
            "Digital, density 10",
            partial(run.ours, settings={"cell.density": 10}, rounds=60),
            "Flower's simulation, dropping afterwards",
            (partial(run.flower_simulation, rounds=6, devices=35, kept=5),),
            10,
        ),
        Row(
            "Deployed, 4 nodes",
            partial(run.ours, settings=ideal(4), rounds=30, nodes=4),
            "Stock Flower",
            stock,
            20,
        ),
        Row("Deployed, 4 nodes, TLS and keys", secure, "Stock Flower", stock, 15),
        Row("Deployed, a node's peak memory", secure, "A stock SuperNode", stock, 2, "node_bytes"),
        Row(
            "Deployed, analog, density 30, 2 nodes",
            partial(analog, nodes=2),
            "Ours in process",
            (analog,),
            1 / 1.5,
        ),
        Row(
            f"cellfed channel, density 30, {CELLS:,} cells",
            lambda bench: run.channel(bench, *survey, rounds=CELLS),
            "NumPy on the whole square",
            (lambda bench: run.channel(bench, *square, rounds=CELLS),),
            30,
        ),
    ]


def measure(rows: list[Row], repeats: int) -> dict[Contender, list[Measurement]]:
    """Every contender runs once before any runs again, so that drift touches all alike."""
    results: dict[Contender, list[Measurement]] = {one: [] for row in rows for one in (row.ours, *row.peers)}
    for repeat in range(1, repeats + 1):
        for number, (contender, measurements) in enumerate(results.items(), start=1):
            with fresh_bench() as bench:
                measurements.append(contender(bench))
            print(f"Pass {repeat}, {number} of {len(results)}: {measurements[-1]}", file=sys.stderr)
    return results


def describe(row: Row, results: dict[Contender, list[Measurement]]) -> str:
    def figures(contender: Contender) -> list[float]:
        return [getattr(measurement, row.figure) for measurement in results[contender]]

    best = min(row.peers, key=lambda peer: median(figures(peer)))
    ours, theirs = median(figures(row.ours)), median(figures(best))
    ratios = [peer / own for peer, own in zip(figures(best), figures(row.ours), strict=True)]
    shown = [f"{one:.3g} s" if row.figure == "seconds" else f"{one / 1e6:.0f} MB" for one in (ours, theirs)]
    ratio = f"{theirs / ours:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
    target = (
        ""
        if row.target is None
        else f"{row.target:.3g}x, {'met' if theirs / ours >= row.target else 'missed'}"
    )
    return f"| {row.work} | {shown[0]} | {row.against} | {shown[1]} | {ratio} | {target} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="Only the rows whose work holds this text.")
    arguments = parser.parse_args()
    require_loopback_only()
    rows = [row for row in all_rows() if arguments.only.lower() in row.work.lower()]
    results = measure(rows, arguments.repeats)
    print("| Work | cellfed | Against | Theirs | Ratio (range) | Target |\n" + "|---" * 6 + "|")
    for row in rows:
        print(describe(row, results))
    for row in rows:
        if note := results[row.ours][0].note:
            print(f"\n{row.work}. Ours: {note}. Theirs: {results[row.peers[0]][0].note}.")


if __name__ == "__main__":
    main()
