"""Where a rule lives: its invariant, and the product's code whose docstring or comment names it."""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from onceward.model.rules import Rule

PACKAGE = Path(__file__).parent.parent
PRODUCT = ("kernel", "stores", "runner")
_RULE_ID = re.compile(r"\b[A-Z]{3,}-[0-9]+\b")


class Place(NamedTuple):
    file: str  # As it is in a checkout.
    line: int
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.name}"


def in_model(rule: Rule[Any]) -> Place:
    file = rule.invariant.__module__.removeprefix("onceward.").replace(".", "/") + ".py"
    return Place(file, inspect.getsourcelines(rule.invariant)[1], rule.invariant.__name__)


def in_product(rule_id: str) -> list[Place]:
    return _mentions().get(rule_id, [])


@cache
def _mentions() -> dict[str, list[Place]]:
    found: dict[str, list[Place]] = {}
    for folder in PRODUCT:
        for path in sorted((PACKAGE / folder).rglob("*.py")):
            source = path.read_text(encoding="utf-8")
            file, lines = (
                "src/onceward/" * (folder != "kernel") + str(path.relative_to(PACKAGE)),
                source.split("\n"),
            )
            for name, node in _definitions(ast.parse(source).body, ""):
                # A table has no docstring, so the comment above it counts.
                first = node.lineno - (2 if lines[node.lineno - 2].lstrip().startswith("#") else 1)
                for rule_id in dict.fromkeys(_RULE_ID.findall("\n".join(lines[first : node.end_lineno]))):
                    found.setdefault(rule_id, []).append(Place(file, node.lineno, name))
    return found


def _definitions(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _definitions(node.body, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield prefix + ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target), node
