"""What every command shares: exit statuses, errors, and output that shows users' text as text."""

import json
import sys
from functools import cache
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from rich.console import Console

BAD_INPUT = 2
EXIT_STATUS = {"pass": 0, "violation": 1, "incomplete": 3}

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the report.")]


def printable(text: object) -> str:
    """Control characters would otherwise be the terminal's to interpret."""
    return "".join(it if it.isprintable() or it == "\n" else ascii(it)[1:-1] for it in str(text))


def fail(message: object) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise typer.Exit(BAD_INPUT)


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))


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
