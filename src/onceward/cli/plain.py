"""Output that needs neither typer nor rich, and shows users' text as text."""

import json
import sys
from typing import NoReturn

BAD_INPUT = 2


_HARMLESS = "\n\xa0\u202f\u3000\u200c\u200d"  # Spaces and joiners that ordinary text has.


def printable(text: object) -> str:
    """Control characters would otherwise be the terminal's to interpret."""
    return "".join(it if it.isprintable() or it in _HARMLESS else ascii(it)[1:-1] for it in str(text))


def fail(message: object) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))
