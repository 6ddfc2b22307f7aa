"""Output that needs neither typer nor rich, and shows users' text as text."""

import json
import sys
from typing import NoReturn

from onceward.kernel.invisible import invisible_characters

BAD_INPUT = 2


def printable(text: object) -> str:
    """Escapes all that a person would not see, or that the terminal would interpret, except line feeds."""
    text = str(text)
    escapes = {ord(it): ascii(it)[1:-1] for it in invisible_characters(text) if it != "\n"}
    return text.translate(escapes) if escapes else text


def fail(message: object) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))
