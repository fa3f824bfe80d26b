"""The `cellfed-node` command."""

import gc
import logging
import platform
import signal
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cellfed_client.enrolment import Enrolment, new_key, with_port
from cellfed_client.flower_environment import keep_flower_offline
from cellfed_client.machine import usable_cores
from cellfed_client.walk_in import walk_in
from channel_emulator.errors import InputError, one_message_on_error

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def node(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="What `cellfed enroll` made.", show_default=False),
    ] = None,
    station: Annotated[
        str | None,
        typer.Option(envvar="CELLFED_STATION", metavar="HOST[:PORT]", help="Default: the one in FOLDER."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(envvar="CELLFED_NODE_DATA", help="This node's own files: an image folder or .npz."),
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="Cores to train on. Default: all.")] = None,
    name: Annotated[
        str, typer.Option(help="With no FOLDER, on a SuperLink of this machine.", show_default=False)
    ] = platform.node(),
    walk_in_folder: Annotated[
        Path | None, typer.Option("--walk-in", help="In place of FOLDER: enrol through the station's volume.")
    ] = None,
    health_file: Annotated[Path | None, typer.Option(help="Touched at every heartbeat.")] = None,
) -> None:
    """Be a device of a cellfed base station."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("cellfed").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config: dict[str, bool | float | int | str] = {"cores": cores or usable_cores()}
    if data is not None:
        if not data.exists():
            raise InputError(f"--data {data} does not exist. Give an image folder or an .npz file.")
        config["data"] = str(data.absolute())
    station = station and with_port(station)
    with ExitStack() as stack:
        if folder is not None:
            enrolment = Enrolment.read(folder)
            enrolment = replace(enrolment, station=station or enrolment.station)
        elif station and walk_in_folder:
            enrolment, name_lock = walk_in(walk_in_folder, station)
            stack.callback(name_lock.release)
        elif station and station.rpartition(":")[0] in _LOOPBACK:
            enrolment = Enrolment(name, station, new_key(), tls=None)
        else:
            raise InputError(
                "This node has no key. Run `cellfed enroll NAME` on the station, copy the folder that it "
                "makes, and start with: cellfed-node FOLDER"
            )
        keep_flower_offline(enrolment.station.rpartition(":")[0].strip("[]"))
        from cellfed_client.client_app import app
        from cellfed_client.node import Node

        gc.freeze()  # or every full collection walks all of torch
        Node(enrolment, app, config, health_file).run()


def main() -> None:
    command = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    command.command()(node)
    with one_message_on_error():
        command(prog_name="cellfed-node")


if __name__ == "__main__":
    main()
