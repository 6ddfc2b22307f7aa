"""What every command shares: exit statuses, errors, and output that shows users' text as text."""

import sys
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

from onceward.cli.plain import BAD_INPUT as BAD_INPUT
from onceward.cli.plain import fail as fail
from onceward.cli.plain import print_json as print_json
from onceward.cli.plain import printable as printable

if TYPE_CHECKING:
    from rich.console import Console

EXIT_STATUS = {"pass": 0, "violation": 1, "incomplete": 3}

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the report.")]


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 140)


def say(text: object = "", style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def show_table(columns: list[str], rows: list[list[object]]) -> None:
    """Numbers are set to the right. A column that is empty throughout is left out."""
    from rich import box
    from rich.table import Table

    kept = [at for at in range(len(columns)) if any(row[at] != "" for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for at in kept:
        cells = [row[at] for row in rows]
        short = max(len(str(cell)) for cell in cells) <= 16
        numeric = any(isinstance(cell, int | float) for cell in cells)
        table.add_column(columns[at], justify="right" if numeric else "left", no_wrap=short, overflow="fold")
    for row in rows:
        table.add_row(*(f"{row[at]:,}" if isinstance(row[at], int) else printable(row[at]) for at in kept))
    console().print(table)
    say()
