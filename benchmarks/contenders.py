"""Each function runs one contender once, through its own command line, and times its rounds."""

import json
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import CELLFED, ROOT, Bench, as_options
from cellfed_client.machine import usable_cores
from cellfed_server.flower_internals.control import Control
from cellfed_server.local.processes import free_port
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder

WARM_UP_ROUNDS = 2


@dataclass(frozen=True)
class Measurement:
    seconds: float
    node_bytes: int = 0
    note: str = ""


def seconds_per_round(stamps: Sequence[float]) -> float:
    timed = stamps[WARM_UP_ROUNDS - 1 :]
    return (timed[-1] - timed[0]) / (len(timed) - 1)


def ours(bench: Bench, settings: Mapping[str, object], rounds: int, nodes: int = 0) -> Measurement:
    folder, placement = RunFolder(bench.folder / "run"), [f"--nodes={nodes}"] if nodes else []
    bench.run(*CELLFED, "run", f"--out={folder.path}", *placement, *_options(settings, rounds))
    return Measurement(_our_seconds(folder))


def ours_with_tls(bench: Bench, settings: Mapping[str, object], rounds: int, nodes: int) -> Measurement:
    home, port = f"--home={bench.folder / 'home'}", free_port()
    ports = f"--port={port}", f"--control-port={free_port()}"
    bench.start(*CELLFED, "station", home, f"--runs={bench.folder / 'runs'}", "--host=127.0.0.1", *ports)
    bench.wait(lambda: "The station is up" in bench.log.read_text())
    for name in (f"node-{number}" for number in range(nodes)):
        bench.run(*CELLFED, "enroll", name, home, f"--address=127.0.0.1:{port}", f"--out={bench.folder}")
        bench.start(sys.executable, "-m", "cellfed_client.node_cli", bench.folder / name, "--cores=1")
    (scenario := bench.folder / "scenario.toml").touch()
    folder = RunFolder(
        Path(bench.run(*CELLFED, "submit", scenario, home, *_options(settings, rounds)).strip())
    )
    peak = bench.wait(lambda: folder.summary()["status"] in FINAL_STATUSES, lambda: bench.started[1:])
    return Measurement(_our_seconds(folder), peak)


def pfl(bench: Bench, rounds: int, worker_a_core: bool, **settings: object) -> Measurement:
    stamps = _tell_peer(bench, rounds, settings)
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={usable_cores()}"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    bench.environment["GLOO_SOCKET_IFNAME"] = "lo"
    bench.run(sys.executable, *(torchrun if worker_a_core else []), "-m", "benchmarks.peers.pfl_run")
    return Measurement(_peer_seconds(stamps, rounds))


def flower_simulation(bench: Bench, rounds: int, **settings: object) -> Measurement:
    stamps = _tell_peer(bench, rounds, settings)
    bench.run(sys.executable, "-m", "benchmarks.peers.flower_simulation")
    return Measurement(_peer_seconds(stamps, rounds))


def stock_deployment(bench: Bench, rounds: int, nodes: int) -> Measurement:
    stamps, port = _tell_peer(bench, rounds, {"devices": nodes}), free_port()
    address = f"127.0.0.1:{port}"
    (bench.folder / "config.toml").write_text(f'[superlink.here]\naddress = "{address}"\ninsecure = true\n')
    offline = "--disable-runtime-dependency-installation"
    bench.start("flower-superlink", "--insecure", "--host=127.0.0.1", f"--port={port}", offline)
    bench.wait(Control(address).is_up)
    for number in range(nodes):
        own = f"--port={free_port()}", f"--node-config=partition-id={number}"
        bench.start("flower-supernode", "--insecure", f"--superlink={address}", *own)
    bench.run("flwr", "run", ROOT / "benchmarks/peers/stock", "here")
    peak = bench.wait(lambda: len(stamps.read_text().split()) == rounds, lambda: bench.started[1:])
    return Measurement(_peer_seconds(stamps, rounds), peak)


def channel(bench: Bench, *command: object, rounds: int) -> Measurement:
    """The whole command, start-up included."""
    started = time.perf_counter()
    measured = json.loads(bench.run(*command))["measured"]
    mean, variance = measured["mean_delivered"], measured["var_delivered"]
    note = f"delivered {mean:.3f} ± {(variance / rounds) ** 0.5:.3f}, variance {variance:.3f}"
    return Measurement(time.perf_counter() - started, note=note)


def _options(settings: Mapping[str, object], rounds: int) -> list[str]:
    """No contender evaluates while it is timed."""
    return as_options({"learning.rounds": rounds, "learning.eval_every": rounds, **settings})


def _our_seconds(folder: RunFolder) -> float:
    summary = folder.summary()
    if summary["status"] != "finished" or summary["failed"]:
        raise RuntimeError(f"Our run did not go well: {summary}")
    return seconds_per_round([line["wall_seconds"] for line in folder.rounds()])


def _tell_peer(bench: Bench, rounds: int, settings: Mapping[str, object]) -> Path:
    (stamps := bench.folder / "stamps").touch()
    bench.environment["BENCH_SETTINGS"] = json.dumps(
        {"rounds": rounds, "stamps_file": str(stamps), **settings}
    )
    return stamps


def _peer_seconds(stamps: Path, rounds: int) -> float:
    times = list(map(float, stamps.read_text().split()))
    if len(times) != rounds:
        raise RuntimeError(f"The peer finished {len(times)} of {rounds} rounds.")
    return seconds_per_round(times)
