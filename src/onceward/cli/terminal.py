"""What every command shares: exit statuses, errors, and output that shows users' text as text."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

from onceward.cli.plain import BAD_INPUT as BAD_INPUT
from onceward.cli.plain import fail as fail
from onceward.cli.plain import print_json as print_json
from onceward.cli.plain import printable as printable

if TYPE_CHECKING:
    from onceward.spec.display import Display

EXIT_STATUS = {"pass": 0, "violation": 1, "incomplete": 3}

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the report.")]


@cache
def display() -> "Display":
    from onceward.spec.display import Display

    return Display()


def say(text: object = "", style: str | None = None) -> None:
    display().say(text, style)


def show_table(columns: list[str], rows: list[list[object]]) -> None:
    display().table(columns, rows)
