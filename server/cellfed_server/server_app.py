"""The Flower ServerApp.

Run config: `folder` is a run folder on the station, to start or resume. With none, a new one is made
among the station's runs from `scenario`, a file on the station, or from the defaults. `wait-for-nodes`
is how many nodes must be ready before round 1.
"""

import gc
import os
from contextlib import closing
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from cellfed_server.fleet.dispatch import Dispatcher
from cellfed_server.flower_internals.link import Link
from cellfed_server.run_names import RUNS_VARIABLE, fresh_run_path
from cellfed_server.training.loop import train
from cellfed_server.training.preparation import Prepared
from channel_emulator.runs.folder import SUMMARY, RunFolder
from channel_emulator.runs.writer import create_run
from channel_emulator.scenario_file import load_scenario

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    config, runs_root = context.run_config, Path(os.environ.get(RUNS_VARIABLE, "runs"))
    path = Path(str(config["folder"])) if config["folder"] else fresh_run_path(runs_root)
    is_new = not (path / SUMMARY).exists()
    scenario = load_scenario(str(config["scenario"]) or None) if is_new else RunFolder(path).scenario()
    with closing(Prepared(scenario)) as prepared:
        gc.freeze()  # or every full collection walks all of torch
        folder = create_run(path, scenario) if is_new else RunFolder(path)
        wait_for_nodes = int(config["wait-for-nodes"])
        summary = train(
            folder, prepared, lambda writer: Dispatcher(prepared, Link(grid), writer, wait_for_nodes)
        )
    print(f"The run in {folder.path} is {summary['status']} after {summary['rounds']} rounds.")
