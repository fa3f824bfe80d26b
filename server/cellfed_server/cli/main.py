"""Gather the commands, and turn errors into one message and an exit status."""

import pkgutil
import signal
from importlib import import_module

import typer

from cellfed_client.flower_environment import keep_flower_offline
from cellfed_server.cli import commands
from channel_emulator.errors import one_message_on_error


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Real federated learning over an emulated cellular network.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    keep_flower_offline()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    with one_message_on_error():
        build_app()(prog_name="cellfed")
