"""`cellfed sweep`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellfed_client.machine import usable_cores
from cellfed_server.cli.commands.run import INTERRUPTED
from cellfed_server.cli.options import Overrides
from channel_emulator.errors import InputError, import_extra

if TYPE_CHECKING:
    from cellfed_server.studies.runners import Runner
    from cellfed_server.studies.sweep import Sweep

MAX_JOBS = 512


def sweep(
    study_files: Annotated[list[Path], typer.Argument(metavar="STUDY.toml...", show_default=False)],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: runs/STUDY. Several studies get a folder each in DIR."),
    ] = None,
    overrides: Overrides = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=MAX_JOBS, metavar="N", help="Runs at once. Default: one a core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate the time.")] = False,
    keep_models: Annotated[bool, typer.Option("--keep-models", help="Keep each run's model.")] = False,
) -> None:
    """Run a grid of settings times sample paths. The same command goes on where it stopped."""
    if jobs and scheduler:
        raise InputError(
            "--jobs and --scheduler are both set. A cluster's workers decide its size: drop --jobs."
        )
    from cellfed_server.studies.study_file import load_study
    from cellfed_server.studies.sweep import Sweep

    studies = [load_study(path, overrides or ()) for path in study_files]
    if len({study.name.casefold() for study in studies}) < len(studies):
        raise InputError("Two study files have the same name, and would share a folder. Rename one.")
    folders = [out] if out and len(studies) == 1 else [(out or Path("runs")) / one.name for one in studies]
    planned = Sweep(dict(zip(folders, studies, strict=True)), keep_models)
    if not dry_run:
        planned.check_free()
    with closing(_runner(planned, jobs, scheduler, dry_run)) as runner:
        _run(planned, runner, dry_run)


def _runner(planned: "Sweep", jobs: int | None, scheduler: str | None, dry_run: bool) -> "Runner":
    if scheduler is None:
        from cellfed_server.studies.runners import LocalRunner

        return LocalRunner(jobs or usable_cores(), 0 if dry_run else len(planned.pending()))
    import_extra("distributed", "cluster")
    from cellfed_server.studies.cluster import ClusterRunner

    runner = ClusterRunner(scheduler, planned.inputs)
    if not runner.slots:
        typer.echo(f"Waiting for a worker to join {scheduler}.", err=True)
    return runner


def _run(planned: "Sweep", runner: "Runner", dry_run: bool) -> None:
    from cellfed_server.studies.estimate import estimate
    from cellfed_server.studies.progress import GOOD_STATUSES, SweepProgress, closing_summary, duration

    pending, total = planned.pending(), len(planned.orders)
    expected = estimate(pending, runner)
    if not expected.can_any_start and len(pending) == total:
        raise InputError(expected.problems[0])
    for problem in expected.problems:
        typer.echo(f"Some runs will fail: {problem}", err=True)
    seconds = expected.wall_seconds(runner.slots)
    forecast = f" Estimated time: {duration(seconds)}, {max(runner.slots, 1)} at a time." if seconds else ""
    damaged = sum(map(planned.is_damaged, planned.orders))
    tally = f"{total - len(pending) - damaged:,} done, " + (f"{damaged:,} damaged, " if damaged else "")
    typer.echo(f"{total:,} runs: {tally}{len(pending):,} to do.{forecast}")
    if dry_run:
        return
    progress, was_interrupted = SweepProgress(expected.seconds, seconds), False
    # The runner closes first, so that nothing writes once the folders are unlocked.
    with planned.writing() as writers, closing(runner), progress.bar:
        try:
            planned.run(runner, expected.seconds, progress)
        except KeyboardInterrupt:
            was_interrupted = True
    for writer in writers:
        typer.echo(closing_summary(writer))
    if was_interrupted:
        typer.echo("Stopped. The same command goes on from here.")
        raise typer.Exit(INTERRUPTED)
    statuses = {summary["status"] for writer in writers for summary in writer.summaries.values()}
    raise typer.Exit(int(not statuses.issubset(GOOD_STATUSES)))


def register(app: typer.Typer) -> None:
    app.command()(sweep)
