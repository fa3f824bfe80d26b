"""`cellfed run`, `resume` and `init`."""

import gc
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from cellfed_server.cli.options import Overrides, ScenarioFile
from cellfed_server.run_names import fresh_run_path
from cellfed_server.run_text import closing_summary
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder
from channel_emulator.scenario import Scenario
from channel_emulator.scenario_file import load_scenario, template

MAX_LOCAL_NODES = 128
INTERRUPTED = 130

Nodes = Annotated[
    int | None,
    typer.Option(min=1, max=MAX_LOCAL_NODES, help="Train on a real SuperLink and this many node processes."),
]


def run(
    scenario_file: ScenarioFile = None,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder under runs/.")
    ] = None,
    nodes: Nodes = None,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Serve the dashboard while it runs.")
    ] = False,
) -> None:
    """Train a scenario, in process or on real local nodes."""
    scenario, path = load_scenario(scenario_file, overrides or ()), out or fresh_run_path(Path("runs"))
    RunFolder(path).check_unused()
    from channel_emulator.runs.writer import create_run

    _train(scenario, nodes, lambda: create_run(path, scenario), dashboard)


def resume(directory: Annotated[Path, typer.Argument(metavar="DIR")], nodes: Nodes = None) -> None:
    """Go on with a run from its last checkpoint."""
    folder = RunFolder(directory.absolute())
    if folder.summary()["status"] in FINAL_STATUSES:
        _close(folder)
    from channel_emulator.runs.writer import check_resumable

    check_resumable(folder)
    _train(folder.scenario(), nodes, lambda: folder)


def init(
    path: Annotated[Path | None, typer.Argument(metavar="[SCENARIO.toml]", help="Default: print it.")] = None,
) -> None:
    """Write a scenario with every key explained, to start from."""
    if path is None:
        typer.echo(template().encode(), nl=False)
        return
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error
    typer.echo(f"Wrote {path}. Run it with: cellfed run {path}")


def _train(
    scenario: Scenario, nodes: int | None, open_folder: Callable[[], RunFolder], dashboard: bool = False
) -> None:
    from cellfed_server.cli.progress import showing_progress
    from cellfed_server.training.roster import device_names, own_files
    from channel_emulator.channel import Channel

    Channel(scenario)  # finds a wrong rule before torch is loaded
    if scenario.fleet.population == "nodes":
        device_names(scenario, nodes)
    folder = None
    try:
        with ExitStack() as stack:
            if nodes:
                from cellfed_server.local.cluster import LocalCluster

                cluster = stack.enter_context(closing(LocalCluster(scenario, nodes)))
            from cellfed_server.training.loop import train_in_process
            from cellfed_server.training.preparation import Prepared

            prepared = stack.enter_context(closing(Prepared(scenario, own_files=own_files(scenario))))
            gc.freeze()  # or every full collection walks all of torch
            folder = open_folder()
            if dashboard:
                from cellfed_server.dashboard.companion import serving_beside

                stack.enter_context(serving_beside(folder.path, typer.echo))
            with showing_progress(folder):
                if nodes:
                    cluster.train(folder)
                else:
                    train_in_process(folder, prepared)
    except KeyboardInterrupt:
        if folder is None:
            raise
        _close(folder, INTERRUPTED)
    _close(folder)


def _close(folder: RunFolder, exit_status: int | None = None) -> NoReturn:
    typer.echo(closing_summary(folder))
    raise typer.Exit(exit_status or int(folder.summary()["status"] == "diverged"))


def register(app: typer.Typer) -> None:
    for command in (run, resume, init):
        app.command()(command)
