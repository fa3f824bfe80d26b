"""`cellfed plan`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from cellfed_server.cli.commands.run import INTERRUPTED
from cellfed_server.cli.options import AsJson, Overrides, ScenarioFile
from cellfed_server.planning.limits import Limits
from channel_emulator.scenario_file import load_scenario
from channel_emulator.theory.assumptions import Constants, Criterion

_RANGE = "LOW HIGH"


def plan(
    scenario_file: ScenarioFile = None,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the recommended scenario and a figure here.")
    ] = None,
    threshold_db: Annotated[
        tuple[float, float], typer.Option(metavar=_RANGE, help="Limits of the SIR threshold.")
    ] = Limits.sir_threshold_db,
    subcarriers: Annotated[
        tuple[int, int], typer.Option(metavar=_RANGE, help="Limits of the sub-carriers.")
    ] = Limits.subcarriers,
    fade_cutoff: Annotated[
        tuple[float, float], typer.Option(metavar=_RANGE, help="Limits of the fade cutoff.")
    ] = Limits.fade_cutoff,
    scheme: Annotated[
        list[str] | None, typer.Option(metavar="digital|analog", help="Recommend only this scheme.")
    ] = None,
    pilot: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Train pilot runs here, and predict from them.")
    ] = None,
    pilot_paths: Annotated[int, typer.Option(min=1, max=100, help="Runs of each of the three pilots.")] = 3,
    calibrate: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Predict from this run or study. May be repeated."),
    ] = None,
    measured: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Count this run's or study's cells that miss epsilon. May be repeated."
        ),
    ] = None,
    epsilon: Annotated[
        float, typer.Option(help="Goal for the mean squared gradient norm.")
    ] = Criterion.epsilon,
    delta: Annotated[float, typer.Option(help="Share of cells that may miss it.")] = Criterion.delta,
    smoothness: Annotated[float, typer.Option(help="L of the loss.")] = Constants.smoothness,
    loss_gap: Annotated[float, typer.Option(help="First loss less the least.")] = Constants.loss_gap,
    gradient_variance: Annotated[float, typer.Option(help="Of one device.")] = Constants.gradient_variance,
    gradient_power: Annotated[
        float, typer.Option(help="Bound on its squared norm.")
    ] = Constants.gradient_power,
    gradient_peak: Annotated[
        float, typer.Option(help="Bound on its coefficients.")
    ] = Constants.gradient_peak,
    effort: Annotated[
        int, typer.Option(min=1, max=1000, help="Sample this many times more cells, where no formula holds.")
    ] = 1,
    as_json: AsJson = False,
) -> None:
    """Bound or predict the learning time, and recommend radio settings."""
    scenario = load_scenario(scenario_file, overrides or ())
    limits = Limits(threshold_db, subcarriers, fade_cutoff, tuple(name.lower() for name in scheme or ()))
    constants = Constants(smoothness, loss_gap, gradient_variance, gradient_power, gradient_peak)
    criterion = Criterion(epsilon, delta)
    from cellfed_server.planning import output
    from cellfed_server.planning.calibration import Calibration, check_comparable
    from cellfed_server.planning.evidence import read_run, run_folders
    from cellfed_server.planning.misses import count_misses
    from cellfed_server.planning.options import Options
    from cellfed_server.planning.plan import Plan
    from cellfed_server.planning.text import plan_text

    # Whatever can be refused is, before a pilot starts.
    if out:
        output.check_free(out)
    options = Options(scenario, limits, effort)
    misses = count_misses(run_folders(measured), options.own, constants, criterion) if measured else None
    runs = [read_run(folder) for folder in run_folders(calibrate or ())]
    if pilot:
        from cellfed_server.planning.pilots import pilot_study, run_pilots

        check_comparable(runs, scenario)
        try:
            run_pilots(pilot_study(options, pilot_paths), pilot)
        except KeyboardInterrupt:
            typer.echo("Stopped. The same command goes on from here.", err=True)
            raise typer.Exit(INTERRUPTED) from None
        runs = [read_run(folder) for folder in run_folders([*(calibrate or ()), pilot])]
    calibration = Calibration(scenario, options.own.coefficients, runs) if runs else None
    planned = Plan(options, constants, criterion, calibration)
    result: dict[str, Any] = planned.to_json() | {"measured": misses and asdict(misses), "files": []}
    if out and planned.recommended:
        result["files"] = output.write_plan(planned, planned.recommended, out)
    elif out:
        result["notes"].append(f"With no recommendation, nothing was written to {out}.")
    typer.echo(json.dumps(result, indent=2, allow_nan=False) if as_json else plan_text(result))


def register(app: typer.Typer) -> None:
    app.command()(plan)
