"""Where a rule lives: its invariant, and the product's code whose docstring or comment names it."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple

from onceward.spec.rules import Rule

PACKAGE = Path(__file__).parent.parent
PRODUCT = ("kernel", "stores", "runner", "guard", "agent")
RULE_ID = re.compile(r"\b[A-Z]{3,}-[0-9]+\b")
_AT_THE_ROOT = ("model", "kernel", "contracts", "specs")


class Place(NamedTuple):
    file: str  # As it is in a checkout.
    line: int
    name: str
    source: str  # With its decorators, or the comment above it.

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.name}"


def in_model(rule: Rule[Any]) -> Place:
    return place_of(rule.invariant)


def in_product(rule_id: str) -> list[Place]:
    return [place for folder in PRODUCT for place in citing(rule_id, folder)]


def citing(rule_id: str, folder: str) -> list[Place]:
    return _citations(folder).get(rule_id, [])


def place_of(function: Callable[..., object]) -> Place:
    file = function.__module__.removeprefix("onceward.").replace(".", "/") + ".py"
    return next(place for place in places(file) if place.name == function.__name__)


def in_checkout(file: str) -> str:
    """From a path within the package."""
    return "src/onceward/" * (file.partition("/")[0] not in _AT_THE_ROOT) + file


def places(file: str) -> list[Place]:
    """Of one file of the package."""
    return places_in(PACKAGE / file, in_checkout(file))


@cache
def places_in(path: Path, shown_as: str) -> list[Place]:
    """Its functions, methods and tables."""
    source = read_source(path)
    lines, found = source.split("\n"), []
    for name, node in _definitions(ast.parse(source).body, ""):
        first = min(it.lineno for it in (node, *getattr(node, "decorator_list", ()))) - 1
        # A table has no docstring, so the comment above it counts.
        while first and lines[first - 1].lstrip().startswith("#"):
            first -= 1
        found.append(Place(shown_as, node.lineno, name, "\n".join(lines[first : node.end_lineno])))
    return found


def read_source(path: Path) -> str:
    return decode_source(path.read_bytes())


@cache
def _citations(folder: str) -> dict[str, list[Place]]:
    found: dict[str, list[Place]] = {}
    for path in sorted((PACKAGE / folder).rglob("*.py")):
        for place in places(path.relative_to(PACKAGE).as_posix()):
            for rule_id in dict.fromkeys(RULE_ID.findall(place.source)):
                found.setdefault(rule_id, []).append(place)
    return found


def _definitions(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _definitions(node.body, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield prefix + ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target), node
