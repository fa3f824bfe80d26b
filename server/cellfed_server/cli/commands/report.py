"""`cellfed report`."""

from pathlib import Path
from typing import Annotated

import typer

from channel_emulator.errors import InputError, import_extra


def report(
    directories: Annotated[list[Path], typer.Argument(metavar="DIR...", show_default=False)],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: the folder `report` in the first DIR.")
    ] = None,
    target: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Default: learning.target_accuracy.")
    ] = None,
) -> None:
    """Turn runs and studies into tables, figures and one HTML page."""
    if target is not None and not 0 < target <= 1:
        raise InputError(f"--target {target:g}: it should be above 0 and at most 1, such as 0.95.")
    from cellfed_server.reports.sources import find_sources

    sources = find_sources(directories)
    import_extra("matplotlib", "station")
    from cellfed_server.reports.findings import Findings
    from cellfed_server.reports.report import write_report
    from cellfed_server.reports.summary_tables import summary_tables
    from cellfed_server.reports.terminal import print_report

    findings = Findings.of(sources, target)
    tables = summary_tables(findings)
    page = write_report(findings, tables, out or directories[0] / "report")
    print_report(tables, findings.caveats())
    typer.echo(f"Report: {page}")


def register(app: typer.Typer) -> None:
    app.command()(report)
