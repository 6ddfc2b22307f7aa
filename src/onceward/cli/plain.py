"""Output that needs neither typer nor rich, and shows users' text as text."""

import json
import os
import re
import sys
from typing import NoReturn

from onceward.text import printable as printable

BAD_INPUT = 2


def fail(message: object) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)


def print_json(report: object) -> None:
    """A `Decimal` is written as a number, digit for digit, which `json` has no way to do."""
    mark = os.urandom(8).hex()  # No user's text can hold it.
    text = json.dumps(report, indent=2, default=lambda amount: f"{mark}{amount:f}")
    print(re.sub(f'"{mark}([^"]*)"', r"\1", text))
