"""Flower's simulation, with a Ray actor on each core."""

from flwr.simulation import run_simulation

from benchmarks.isolation import require_loopback_only
from benchmarks.peers.flower_app import client, server
from benchmarks.peers.task import SETTINGS
from cellfed_client.machine import usable_cores

if __name__ == "__main__":
    require_loopback_only()
    backend = {
        "client_resources": {"num_cpus": 1, "num_gpus": 0.0},
        "init_args": {"num_cpus": usable_cores(), "include_dashboard": False},
    }
    run_simulation(server, client, SETTINGS.devices, backend_config=backend)
