"""`cellfed channel`."""

import json
from typing import Annotated

import typer

from cellfed_server.cli.options import AsJson, Overrides, ScenarioFile
from channel_emulator.scenario import MAX_ROUNDS
from channel_emulator.scenario_file import load_scenario

DEFAULT_ROUNDS = 10_000
LABELS = {
    "mean_in_cell": "Devices in the cell",
    "success_probability": "Success probability",
    "mean_delivered": "Devices delivered, mean",
    "var_delivered": "Devices delivered, variance",
    "p_empty": "Empty rounds",
    "p_empty_poisson": "Empty rounds, if K were Poisson",
    "mean_inverse_poisson": "E[1/K | K>0], if K were Poisson",
    "mean_interference": "Interference from outside the cell",
    "received_power": "Received power",
    "mean_transmit_power": "Mean transmit power",
    "upload_seconds": "Upload time (s)",
}


def channel(
    scenario_file: ScenarioFile = None,
    overrides: Overrides = None,
    rounds: Annotated[
        int, typer.Option(min=1, max=MAX_ROUNDS, help="Independent cells to draw.")
    ] = DEFAULT_ROUNDS,
    as_json: AsJson = False,
) -> None:
    """Measure the radio alone, beside its closed forms."""
    scenario = load_scenario(scenario_file, overrides or ())
    from cellfed_server.model_size import scenario_upload_size
    from cellfed_server.training.roster import surveyed_devices
    from channel_emulator.survey import survey
    from channel_emulator.theory.radio import closed_forms, why_no_closed_form

    size = scenario_upload_size(scenario)
    measured = survey(scenario, rounds, size, *surveyed_devices(scenario)).figures()
    theory = closed_forms(scenario, size)
    reason = why_no_closed_form(scenario)
    is_limit = scenario.cell.area_side is not None
    note = (
        f"Not shown: {reason}." if reason else "Theory is the unbounded plane's limit." if is_limit else None
    )
    if as_json:
        typer.echo(
            json.dumps(
                {"measured": measured, "theory": theory, "rounds": rounds, "theory_note": note}, indent=2
            )
        )
        return
    typer.echo(f"{f'{rounds:,} cells, {scenario.radio.scheme}':<36}{'measured':>12}{'theory':>12}")
    for key, label in LABELS.items():
        values = [figures.get(key) for figures in (measured, theory)]
        if values != [None, None]:
            typer.echo(
                f"{label:<36}" + "".join(f"{'-' if one is None else f'{one:.5g}':>12}" for one in values)
            )
    if note:
        typer.echo(note)


def register(app: typer.Typer) -> None:
    app.command()(channel)
