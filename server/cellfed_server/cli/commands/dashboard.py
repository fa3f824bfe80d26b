"""`cellfed dashboard`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from cellfed_server.dashboard.address import DEFAULT_PORT, LOOPBACK, TOKEN_VARIABLE, Access, listen
from channel_emulator.errors import InputError

DEFAULT_DIRECTORY = Path("runs")


def dashboard(
    directory: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A run, a folder of runs or a study.")
    ] = DEFAULT_DIRECTORY,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = DEFAULT_PORT,
    host: Annotated[
        str, typer.Option(help=f"Off loopback a token is needed: {TOKEN_VARIABLE}, or one made for you.")
    ] = LOOPBACK,
) -> None:
    """Watch runs and nodes in the browser."""
    is_yet_to_come = directory == DEFAULT_DIRECTORY and not directory.exists()
    if not (directory.is_dir() or is_yet_to_come):
        raise InputError(f"{directory} is not a folder. Name a run, a folder of runs or a study.")
    access = Access.on(host)
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        from cellfed_server.dashboard.app import build_server

        server = build_server(directory, access.token)
        typer.echo(f"Dashboard of {directory}: {access.announcement(host, listener.getsockname()[1])}")
        server.run([listener])


def register(app: typer.Typer) -> None:
    app.command()(dashboard)
