import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import distributed
import psutil
import pytest
from support import wait_until

from cellfed_server.local.processes import Child, free_port
from cellfed_server.studies import cluster
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import RunFolder

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def address(tmp_path_factory):
    """Of a real scheduler with two worker processes."""
    port, home = free_port(), tmp_path_factory.mktemp("cluster")
    address = f"tcp://127.0.0.1:{port}"
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", str(home)]
    with ExitStack() as stack:
        for number, arguments in enumerate((["scheduler", "--port", str(port)], worker, worker)):
            command = [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK]
            stack.enter_context(closing(Child(command, os.environ, home / f"{number}.log")))
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address


def recorded(bench, out):
    """All that a study's runs hold, but for clock times."""
    runs = [RunFolder(out / run) for run in bench.column("run", out)]
    return [
        (
            run.scenario(),
            run.summary() | {"wall_seconds": None, "created_at": None},
            [line | {"wall_seconds": None} for line in run.rounds()],
            (run.path / "cells.jsonl").read_bytes(),
        )
        for run in runs
    ]


def test_a_cluster_that_loses_a_worker_gives_what_one_machine_gives(bench, address):
    bench.write_trapped(["none", "hold"])
    with ThreadPoolExecutor() as threads:
        sweep = threads.submit(bench.sweep, "--scheduler", address)
        try:
            wait_until(lambda: (bench.path / "held.json").exists() or sweep.done())
            held = json.loads((bench.path / "held.json").read_text())
            worker = psutil.Process(held["parent"])
            assert worker in psutil.Process().children(recursive=True)
            worker.kill()
        finally:
            bench.disarm()
    assert sweep.result().exit_code == 0
    assert "dask-scratch-space" in held["file"], "the worker ran a shipped copy of the user's code"
    with distributed.Client(address, set_as_default=False) as client:
        assert len(client.nthreads()) == 1

    bench.sweep(out=bench.path / "local")
    assert bench.column("status") == ["finished"] * 4
    assert recorded(bench, bench.out) == recorded(bench, bench.path / "local")


def test_a_scheduler_that_is_not_there_is_bad_input(bench, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.1)
    bench.write({"paths": 1})
    with pytest.raises(InputError, match="Start `dask scheduler`"):
        bench.sweep("--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert not bench.out.exists()
