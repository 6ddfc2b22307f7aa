"""The files of a model, as the book shows them: ours, or those that a user's spec is written in."""

import inspect
import os
import re
from collections.abc import Iterable
from pathlib import Path
from textwrap import dedent
from typing import Any

from attrs import frozen

from onceward.spec.declarations import Spec
from onceward.tooling.traceability import PACKAGE, Place, places_in, read_source


@frozen
class Listings:
    root: Path
    files: list[str]  # Within it.

    def text(self, file: str) -> str:
        return read_source(self.root / file)

    def places(self, file: str) -> list[Place]:
        return places_in(self.root / file, file) if file in self.files else []

    def citing(self, rule_id: str) -> list[Place]:
        cited = re.compile(rf"(?<![\w-]){re.escape(rule_id)}(?![\w-])")
        return [it for file in self.files for it in self.places(file) if cited.search(it.source)]

    def place_of(self, function: Any) -> Place | None:
        """None if it has no source, or none in these files."""
        path, function = _file_of(function), _innermost(function)
        file = next((it for it in self.files if (self.root / it).resolve() == path), None)
        if file is None:
            return None
        lines, first = inspect.getsourcelines(function)
        named = (it for it in self.places(file) if it.name == function.__qualname__ and it.line >= first)
        return next(named, Place(file, first, function.__name__, dedent("".join(lines)).rstrip()))


def of_our_model() -> Listings:
    paths = sorted((PACKAGE / "model").rglob("*.py"))
    return Listings(PACKAGE, [it.relative_to(PACKAGE).as_posix() for it in paths])


def of_a_spec(spec: Spec[Any], declared_in: Path) -> Listings:
    functions: Iterable[Any] = [spec.enabled, spec.step, *(it.invariant for it in spec.book.ordered)]
    paths = sorted({declared_in.resolve(), *filter(None, map(_file_of, functions))})
    root = Path(os.path.commonpath([it.parent for it in paths]))
    return Listings(root, [it.relative_to(root).as_posix() for it in paths if it.suffix == ".py"])


def _innermost(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "func", function))  # `func` is a partial's.


def _file_of(function: Any) -> Path | None:
    code = getattr(_innermost(function), "__code__", None)
    return Path(code.co_filename).resolve() if code and Path(code.co_filename).is_file() else None
