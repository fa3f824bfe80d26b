"""Print a report's tables."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from cellfed_server.reports.summary_tables import TextTable

MAX_ROWS = 40
_UNWRAPPED_COLUMNS = 1000


def print_report(tables: Sequence[TextTable], caveats: Sequence[str]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED_COLUMNS
    for table in tables:
        shown = Table(*(Column(heading, overflow="fold") for heading in table.headings), box=box.SIMPLE_HEAD)
        for row in table.rows[:MAX_ROWS]:
            shown.add_row(*row)
        more = f" The first {MAX_ROWS} of {len(table.rows)} rows." if len(table.rows) > MAX_ROWS else ""
        console.print(f"{table.title}. {table.note}{more}", shown)
    for caveat in caveats[:MAX_ROWS]:
        console.print(f"Note: {caveat}", soft_wrap=True)
