"""Results on standard output, and progress and messages on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_rows(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> int:
    """A table of `columns` on a terminal, or else every key as JSON lines. Returns how many rows there were."""
    if sys.stdout.isatty():
        return _print_table(list(rows), columns)
    count = 0
    for row in rows:
        print_json(row)
        count += 1
    return count


def print_json(row: object) -> None:
    print(msgspec.json.encode(row).decode(), flush=True)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar. Nothing is drawn unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


def _print_table(rows: list[Mapping[str, Any]], columns: Sequence[str] | None) -> int:
    from rich.console import Console
    from rich.table import Table

    if rows:
        table = Table(box=None, header_style="bold")
        columns = columns or list(rows[0])
        for column in columns:
            table.add_column(column, justify="right" if isinstance(rows[0].get(column), float | int) else "left")
        for row in rows:
            table.add_row(*(_cell(row.get(column)) for column in columns))
        Console(markup=False, emoji=False, highlight=False).print(table)
    return len(rows)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list | tuple):
        return " ".join(map(_cell, value))
    return "-" if value is None else str(value)
