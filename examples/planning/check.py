"""Hold `cellfed plan` against measured runs: python check.py PILOTS GRID.csv [MORE.csv ...]

PILOTS is the folder of `cellfed plan mnist.toml --pilot PILOTS`. Each CSV is a study's results.csv, whose
dotted columns change mnist.toml. The first is the grid, and the others only add settings.
"""

import csv
import math
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from cellfed_server.planning.calibration import Calibration
from cellfed_server.planning.evidence import read_run, run_folders
from cellfed_server.planning.limits import Limits, describe
from cellfed_server.planning.options import Options
from cellfed_server.planning.plan import Plan
from channel_emulator.scenario_file import load_scenario
from channel_emulator.theory.assumptions import Constants, Criterion

SCENARIO = Path(__file__).with_name("mnist.toml")
GRADIENTS_PER_EVALUATION = 10


def name_of(scenario):
    """Runs with one name differ only in their seed, length and spacing of evaluations."""
    cell, radio = scenario.cell, scenario.radio
    scale = f", scale {radio.analog_scale}" if radio.analog_scale != "auto" else ""
    return f"density {cell.density:g}, {cell.mobility} mobility, {describe(radio)}{scale}"


def read_results(paths):
    """By setting and seed, each run's scenario and row. A run that two studies share counts once."""
    settings = defaultdict(dict)
    for path in paths:
        for row in csv.DictReader(path.read_text().splitlines()):
            scenario = load_scenario(
                SCENARIO, [f"{key}={row[key]}" for key in row if "." in key and row[key]]
            )
            settings[name_of(scenario)].setdefault(row["seed"], (scenario, row))
    return {name: list(runs.values()) for name, runs in settings.items()}


def air_times(runs):
    """None unless every run reached the target, since the mean of the others would be too low."""
    seconds = [row["air_seconds_to_target"] for _, row in runs]
    return list(map(float, seconds)) if all(seconds) else None


def report_errors(calibration, settings):
    piloted = {name_of(run.scenario) for run in calibration.runs}
    errors, inside = [], []
    print("| Setting | Runs | Measured (s) | Predicted (s) | Error |\n|---|---|---|---|---|")
    for name, runs in settings.items():
        scenario, seconds = runs[0][0], air_times(runs)
        predicted = calibration.predict(Options(scenario, Limits()).own)
        if name in piloted or predicted.reason or not seconds:
            reason = "A pilot's setting." if name in piloted else predicted.reason or "A run fell short."
            print(f"| {name} | {len(runs)} | | | Left out. {reason} |")
            continue
        low, high = predicted.air_seconds_interval
        errors.append(predicted.air_seconds / mean(seconds) - 1)
        inside += [low <= one <= high for one in seconds]
        figures = f"{mean(seconds):.1f} | {predicted.air_seconds:.1f} | {errors[-1]:+.1%}"
        print(f"| {name} | {len(runs)} | {figures} |")
    sizes = list(map(abs, errors))
    print(f"\nMedian error on {len(sizes)} settings: {median(sizes):.1%}. Worst: {max(sizes):.1%}.")
    print(f"Runs inside their 90% interval: {sum(inside)} of {len(inside)}.")


def report_recommendation(calibration, settings, grid, schemes):
    options = Options(load_scenario(SCENARIO), Limits(schemes=schemes))
    chosen = name_of(Plan(options, Constants(), Criterion(), calibration).recommended.scenario)
    measured = {name: mean(air_times(runs)) for name, runs in settings.items() if air_times(runs)}
    rivals = [name for name in grid if name in measured and grid[name][0][0].radio.scheme in schemes]
    best = min(rivals, key=measured.get)
    print(f"\nOf {' and '.join(schemes)}, the grid's best is {best}: {measured[best]:.1f} s.")
    if chosen in measured:
        excess = measured[chosen] / measured[best] - 1
        print(f"Recommended: {chosen}: {measured[chosen]:.1f} s, {excess:+.1%}.")
    else:
        print(f"Recommended: {chosen}. Measure it, and add its results.csv.")


def report_cost(pilots, grid):
    def cost(runs):
        gradients = sum(delivered for _, _, delivered in runs)
        evaluations = sum(math.ceil(rounds / scenario.learning.eval_every) for scenario, rounds, _ in runs)
        return gradients, gradients + GRADIENTS_PER_EVALUATION * evaluations

    ours = cost([(run.scenario, run.delivered.size, int(run.delivered.sum())) for run in pilots])
    theirs = cost(
        [(one, int(row["rounds"]), int(row["delivered"])) for runs in grid.values() for one, row in runs]
    )
    for label, part, whole in zip(("Gradients", "With evaluations"), ours, theirs, strict=True):
        print(f"{label}: pilots {part:,}, grid {whole:,}: {part / whole:.1%}.")


def main(pilot_folder, *tables):
    scenario = load_scenario(SCENARIO)
    pilots = [read_run(folder) for folder in run_folders([pilot_folder])]
    calibration = Calibration(scenario, Options(scenario, Limits()).own.coefficients, pilots)
    settings, grid = read_results(tables), read_results(tables[:1])
    report_errors(calibration, settings)
    for schemes in (("digital", "analog"), ("digital",)):
        report_recommendation(calibration, settings, grid, schemes)
    print()
    report_cost(pilots, grid)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
