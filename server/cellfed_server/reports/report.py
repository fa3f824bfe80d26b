"""Write a report's files."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cellfed_server.reports.drawing import rendered
from cellfed_server.reports.figures import report_figures
from cellfed_server.reports.findings import Findings
from cellfed_server.reports.page import page
from cellfed_server.reports.summary_tables import TextTable
from cellfed_server.studies.averages import curve_rows
from cellfed_server.studies.tables import to_csv
from channel_emulator.errors import InputError
from channel_emulator.runs.files import replace_file, to_json

PAGE = "report.html"
_FILE_LIST = ".report.json"


def write_report(findings: Findings, tables: Sequence[TextTable], out: Path) -> Path:
    """Replace the report in `out`, touch no other file there, and return the page."""
    files, earlier = _contents(findings, tables), _earlier_files(out)
    for name in files.keys() - earlier:
        if (out / name).exists():
            raise InputError(
                f"{out / name} exists, and no report wrote it. Choose another folder with --out."
            )
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}. Choose one with --out.") from error
    for name in earlier - files.keys():
        (out / name).unlink()
    replace_file(out / _FILE_LIST, to_json(list(files)))
    for name, content in files.items():
        replace_file(out / name, content, durable=False)
    return out / PAGE


def _earlier_files(out: Path) -> set[str]:
    with suppress(OSError, ValueError, TypeError):
        return set(json.loads((out / _FILE_LIST).read_bytes())) & {path.name for path in out.iterdir()}
    return set()


def _contents(findings: Findings, tables: Sequence[TextTable]) -> dict[str, bytes]:
    rows = {
        "runs": list(findings.run_rows()),
        "settings": findings.averages,
        "curves": [row for setting in findings.settings for row in curve_rows(setting)],
        "differences": findings.differences,
        "run-differences": findings.run_differences,
    }
    files, shown = {f"{name}.csv": to_csv(some).encode() for name, some in rows.items() if some}, {}
    for drawn in report_figures(findings):
        images = rendered(drawn.figure)
        files |= {f"{drawn.name}.{suffix}": image for suffix, image in images.items()}
        shown[drawn.caption] = images["png"]
    return files | {PAGE: page(findings.title, findings.caveats(), tables, shown).encode()}
