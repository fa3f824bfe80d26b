"""The `cellfed-node` command."""

import logging
import platform
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from cellfed_client.flower_environment import keep_flower_offline
from cellfed_client.machine import usable_cores


def node(
    station: Annotated[str, typer.Option(help="HOST:PORT of a SuperLink on this machine.")],
    name: Annotated[str, typer.Option(help="What the station calls this node.")] = platform.node(),
    data: Annotated[Path | None, typer.Option(help="This node's own files: an image folder or .npz.")] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="Cores to train on. Default: all.")] = None,
) -> None:
    """Be a device of a cellfed base station."""
    keep_flower_offline()
    from cryptography.hazmat.primitives.asymmetric import ec

    from cellfed_client.client_app import app
    from cellfed_client.flower_internals import FleetConnection
    from cellfed_client.node import Node

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("cellfed").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config: dict[str, bool | float | int | str] = {"name": name, "cores": cores or usable_cores()}
    if data is not None:
        config["data"] = str(data.absolute())
    connection = FleetConnection(station, ec.generate_private_key(ec.SECP384R1()), None)
    Node(connection, app, config, registers_itself=True).run()


def main() -> None:
    typer.run(node)


if __name__ == "__main__":
    main()
