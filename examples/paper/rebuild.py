"""Write the paper's four figures and their CSV files from the folders of its six studies."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import figures
from comparisons import comparison_rows
from results import SWEPT, Results

from cellfed_server.reports.drawing import rendered
from cellfed_server.studies.averages import Row, curve_rows, setting_row
from cellfed_server.studies.tables import to_csv
from channel_emulator.errors import InputError

_CURVE_COLUMNS = ("setting", "round", "accuracy")
_PATH_COLUMNS = ("status", "rounds", "empty_rounds", "delivered", "accuracy", "rounds_to_target")


def tables(results: Results) -> dict[str, list[Row]]:
    settings = [(study, one) for study, some in results.studies.items() for one in some]
    curves = {
        f"{study}-curves": [
            {name: value for name, value in row.items() if name.startswith(_CURVE_COLUMNS)}
            for one in results.studies[study]
            for row in curve_rows(one)
        ]
        for study in ("fig3", "fig5")
    }
    averages = {
        study: [
            setting_row(one, results.targets[study])
            | (
                {"air_seconds_modelled": figures.modelled_latency_seconds(results, one)}
                if study in SWEPT
                else {}
            )
            for one in some
        ]
        for study, some in results.studies.items()
    }
    paths = [
        {"study": study, "setting": one.label, "seed": path.seed}
        | {name: path.summary[name] for name in _PATH_COLUMNS}
        for study, one in settings
        for path in one.curves.paths
    ]
    return averages | curves | {"paths": paths, "comparisons": list(comparison_rows(results))}


def short_csv(rows: Iterable[Row]) -> bytes:
    rounded = [
        {name: float(f"{value:.6g}") if isinstance(value, float) else value for name, value in row.items()}
        for row in rows
    ]
    return to_csv(rounded).replace("\r\n", "\n").encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, help="the --out of cellfed sweep")
    parser.add_argument("out", type=Path)
    parser.add_argument("--target", type=float, default=0.95, help="the accuracy of Fig. 4")
    parser.add_argument("--fig6-target", type=float, default=0.93)
    arguments = parser.parse_args()
    try:
        results = Results.read(arguments.studies, arguments.target, arguments.fig6_target)
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")
    files = {f"{name}.csv": short_csv(rows) for name, rows in tables(results).items()}
    for draw in (figures.fig3, figures.fig4, figures.fig5, figures.fig6):
        files |= {f"{draw.__name__}.{suffix}": image for suffix, image in rendered(draw(results)).items()}
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (arguments.out / name).write_bytes(content)
    print(f"Figures and tables: {arguments.out}")


if __name__ == "__main__":
    main()
