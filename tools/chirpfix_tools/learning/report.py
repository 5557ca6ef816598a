"""A report as one HTML file, and tables as Markdown."""

import base64
import html
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from chirpfix_tools.learning import plots
from chirpfix_tools.learning.table import Table

Rows = Sequence[Mapping[str, Any]]
Sections = Mapping[str, str | Rows | Figure]

STYLE = (
    "body{font:15px system-ui,sans-serif;max-width:66em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse}td,th{padding:.2em .7em;border-bottom:1px solid #ddd;text-align:left}"
)


def standard_plots(table: Table, p_los: plots.Answers) -> dict[str, Figure]:
    """`table` holds the features to draw. ROC needs both classes, and is left out without them."""
    roc = {"ROC": plots.roc_plot(table.los, p_los)} if 0 < table.los.sum() < len(table) else {}
    return roc | {
        "Confusion": plots.confusion_plot(table.los, p_los),
        "Calibration": plots.calibration_plot(table.los, p_los),
        "Feature distributions": plots.features_plot(table),
    }


def html_report(title: str, sections: Sections) -> str:
    parts = [f'<!doctype html><html lang="en"><meta charset="utf-8"><style>{STYLE}</style>']
    parts += [_tag("title", title), _tag("h1", title)]
    for heading, content in sections.items():
        parts.append(_tag("h2", heading))
        if isinstance(content, Figure):
            image = base64.b64encode(plots.png(content)).decode()
            parts.append(f'<img alt="{html.escape(heading)}" src="data:image/png;base64,{image}">')
        elif isinstance(content, str):
            parts.append(_tag("p", content))
        else:
            lines = ["".join(_tag("th", name) for name in content[0])]
            lines += ["".join(_tag("td", _cell(value)) for value in row.values()) for row in content]
            parts.append("<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>")
    return "\n".join(parts) + "\n"


def markdown_table(rows: Rows) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(_cell(value) for value in line) + " |" for line in lines)


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _cell(value: object) -> str:
    return "-" if value is None else str(value)
