"""Output that needs neither typer nor rich, and shows users' text as text."""

import json
import sys
from typing import NoReturn

from onceward.text import printable as printable

BAD_INPUT = 2


def fail(message: object) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))
