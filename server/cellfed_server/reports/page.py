"""One HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape

from cellfed_server.reports.summary_tables import TextTable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 72rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin: 2rem 0 0 }
p, figcaption { color: #505963; margin: .2rem 0 .6rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; text-align: left; border-bottom: 1px solid #d5d9de }
ul { background: #fff6dd; padding: .8rem 2rem }
figure { margin: 1.5rem 0 }
img { max-width: 100%; zoom: .6 }
"""


def page(
    title: str, caveats: Iterable[str], tables: Iterable[TextTable], figures: Mapping[str, bytes]
) -> str:
    """`figures` holds a PNG for each caption."""
    notes = "".join(f"<li>{escape(caveat)}</li>" for caveat in caveats)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{_STYLE}</style></head>',
            f"<body><main><h1>{escape(title)}</h1>",
            f"<ul>{notes}</ul>" if notes else "",
            *map(_table, tables),
            "<h2>Figures</h2>",
            *(_figure(caption, png) for caption, png in figures.items()),
            "</main></body></html>\n",
        ]
    )


def _table(table: TextTable) -> str:
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in table.headings)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in table.rows)
    return (
        f"<h2>{escape(table.title)}</h2><p>{escape(table.note)}</p>"
        '<div class="scroll" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _figure(caption: str, png: bytes) -> str:
    source, text = f"data:image/png;base64,{b64encode(png).decode()}", escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
