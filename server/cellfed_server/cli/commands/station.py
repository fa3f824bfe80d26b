"""`cellfed station`, and the commands that control one: `enroll`, `revoke`, `submit` and `stop`."""

import logging
import shlex
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path

from cellfed_server.cli.options import Overrides
from cellfed_server.run_names import RUNS_VARIABLE
from cellfed_server.run_text import closing_summary
from channel_emulator.errors import InputError, RunError
from channel_emulator.runs.folder import FINAL_STATUSES, RunFolder
from channel_emulator.scenario_file import load_scenario

DEFAULT_HOME = user_data_path("cellfed", appauthor=False) / "station"
_STOP_SECONDS = 90.0

HomeFolder = Annotated[
    Path,
    typer.Option("--home", envvar="CELLFED_HOME", metavar="DIR", help="Where the station keeps its keys."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The node's name, such as pi-1.")]


def station(
    scenario_file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SCENARIO.toml]", envvar="CELLFED_SCENARIO", help="Train this once. Default: wait."
        ),
    ] = None,
    overrides: Overrides = None,
    runs: Annotated[Path, typer.Option(envvar=RUNS_VARIABLE, metavar="DIR", help="Where runs go.")] = Path(
        "runs"
    ),
    host: Annotated[str, typer.Option(help="The IPv4 address to listen on for nodes.")] = "0.0.0.0",
    port: Annotated[int, typer.Option(min=1, max=65535, help="For nodes: TLS, Fleet API only.")] = 9092,
    address: Annotated[
        str | None,
        typer.Option(
            envvar="CELLFED_ADDRESS",
            metavar="HOST[:PORT]",
            help="As nodes reach it. Default: this machine's.",
        ),
    ] = None,
    control_port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1, for `flwr`.")] = 9093,
    walk_in: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A volume through which containers enrol themselves.")
    ] = None,
    health_file: Annotated[Path | None, typer.Option(help="Rewritten every 2 s while all is well.")] = None,
    home_folder: HomeFolder = DEFAULT_HOME,
) -> None:
    """Run the base station for real nodes. It resumes its unfinished run."""
    scenario = load_scenario(scenario_file, overrides or ()) if scenario_file or overrides else None
    from cellfed_server.station import addresses, assignments, gate
    from cellfed_server.station.home import Home, Site
    from cellfed_server.station.service import Station

    gate.find_nginx()
    if port == control_port:
        raise InputError(f"--port and --control-port are both {port}. Change one.")
    addresses.check_free(host, port, "--host or --port")
    addresses.check_free("127.0.0.1", control_port, "--control-port")
    site = Site(address=addresses.public_address(address, host, port), runs=runs.absolute())
    home = Home(home_folder.absolute())
    home.create()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("cellfed").setLevel(logging.INFO)
    with home.occupied(), suppress(KeyboardInterrupt):
        home.write(site)
        if scenario:
            assignments.open_with(home, site.runs, scenario)
        try:
            runs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make {runs}: {error.strerror}. Choose another --runs.") from error
        Station(home, site, f"{host}:{port}", control_port, walk_in, health_file).serve()


def enroll(
    name: Name,
    address: Annotated[
        str | None, typer.Option(metavar="HOST[:PORT]", help="As the node reaches the station.")
    ] = None,
    out: Annotated[
        Path, typer.Option(envvar="CELLFED_KITS", metavar="DIR", help="Make the folder NAME in here.")
    ] = Path(),
    tar: Annotated[
        bool, typer.Option("--tar", help="Write the folder to standard output, as a tar.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="End the key that NAME has now.")] = False,
    home_folder: HomeFolder = DEFAULT_HOME,
) -> None:
    """Admit a node, and make the folder that sets up its board."""
    from cellfed_client.enrolment import STATION_PORT, with_port
    from cellfed_server.station import addresses, kit
    from cellfed_server.station.home import Home

    home = Home(home_folder)
    site = home.site()
    known = site.address if site else addresses.public_address(None, addresses.EVERYWHERE, STATION_PORT)
    address = with_port(address or known, int(known.rpartition(":")[2]))
    if address.startswith(f"{addresses.EVERYWHERE}:"):
        raise InputError(f"No node can reach {address}. Give this machine's address with --address.")
    if tar and sys.stdout.isatty():
        raise InputError("--tar would write a key to the terminal. Pipe it on, with -T under docker compose.")
    deliver = (
        partial(kit.write_tar, sys.stdout.buffer, name) if tar else partial(kit.write_folder, out / name)
    )
    kit.enroll(home, name, address, replace, deliver)
    say = partial(typer.echo, err=tar)
    say(f"Enrolled {name}. It will look for the station at {address}.")
    if address.startswith(("127.", "localhost:")):
        say("Only this machine can reach that. For a board, set CELLFED_HOST (compose) or --host.")
    if not tar:
        say(f"Copy {shlex.quote(str(out / name))} to the board, and run there: sudo sh {name}/install.sh")


def revoke(name: Name, home_folder: HomeFolder = DEFAULT_HOME) -> None:
    """Cut a node off, and end its key."""
    from cellfed_server.station import registry
    from cellfed_server.station.home import Home

    registry.revoke(Home(home_folder), name)
    typer.echo(f"Revoked {name}.")


def submit(
    path: Annotated[
        Path, typer.Argument(metavar="SCENARIO.toml|DIR", help="A scenario, or a run folder to resume.")
    ],
    overrides: Overrides = None,
    home_folder: HomeFolder = DEFAULT_HOME,
) -> None:
    """Have the running station train a scenario, and print its run folder."""
    if path.is_dir() and overrides:
        raise InputError(f"--set cannot change the run in {path}. Submit its scenario.toml for a new run.")
    run = RunFolder(path.absolute()) if path.is_dir() else load_scenario(path, overrides or ())
    from cellfed_server.station import assignments
    from cellfed_server.station.home import Home

    typer.echo(assignments.submit(Home(home_folder), run))


def stop(home_folder: HomeFolder = DEFAULT_HOME) -> None:
    """Stop the station's run at its last checkpoint. The station goes on."""
    from cellfed_server.station import assignments
    from cellfed_server.station.home import Home

    folder, deadline = assignments.stop(Home(home_folder)), time.monotonic() + _STOP_SECONDS
    while folder.summary()["status"] not in ("stopped", *FINAL_STATUSES):
        if time.monotonic() > deadline:
            raise RunError(f"The run in {folder.path} has not stopped yet. See the station's log.")
        time.sleep(0.2)
    typer.echo(closing_summary(folder, resume_with="cellfed submit"))


def register(app: typer.Typer) -> None:
    for command in (station, enroll, revoke, submit, stop):
        app.command()(command)
