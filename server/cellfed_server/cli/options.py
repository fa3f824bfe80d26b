"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ScenarioFile = Annotated[
    Path | None,
    typer.Argument(metavar="[SCENARIO.toml]", help="Default: the built-in scenario.", show_default=False),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
