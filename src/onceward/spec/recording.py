"""Records one call of a model's code line by line, so that the model itself need say nothing of why."""

import ast
import linecache
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from attrs import Factory, define

from onceward.spec.mismatch import is_the_authors

MOST_LINES = 200_000


@define
class Moment:
    """A line is about to run."""

    line: int
    variables: dict[str, Any]
    calls: "list[Call]" = Factory(list)  # Those that it then makes.


@define
class Call:
    code: CodeType
    module: dict[str, Any]
    arguments: dict[str, Any]
    moments: list[Moment] = Factory(list)
    result: Any = None

    @property
    def definition(self) -> ast.FunctionDef | ast.Lambda | None:
        """None for a comprehension, or if the source is gone."""
        return _definitions(self.code.co_filename).get((self.code.co_name, self.code.co_firstlineno))


def record(work: Callable[[], object]) -> list[Call]:
    """The calls that `work` makes of the model's functions. None at all if there are too many lines."""
    outermost = Moment(0, {})
    stack, lines = list[Call](), 0

    def enter(frame: FrameType, event: str, _: object) -> Any:
        if not _is_recorded(frame.f_code.co_filename):
            return None
        call = Call(frame.f_code, frame.f_globals, dict(frame.f_locals))
        (stack[-1].moments[-1] if stack and stack[-1].moments else outermost).calls.append(call)
        stack.append(call)
        return follow

    def follow(frame: FrameType, event: str, result: object) -> Any:
        nonlocal lines
        if event == "line" and (lines := lines + 1) <= MOST_LINES:
            stack[-1].moments.append(Moment(frame.f_lineno, dict(frame.f_locals)))
        elif event == "return":
            stack.pop().result = result
        return follow

    earlier = sys.gettrace()  # A debugger's, or that of a tool that measures coverage.
    sys.settrace(enter)
    try:
        work()
    finally:
        sys.settrace(earlier)
    return outermost.calls if lines <= MOST_LINES else []


@cache
def _is_recorded(file: str) -> bool:
    return is_the_authors(Path(file))


def source_of(file: str) -> str:
    return "".join(linecache.getlines(file))


@cache
def _definitions(file: str) -> dict[tuple[str, int], ast.FunctionDef | ast.Lambda]:
    """By name and first line. Two lambdas on one line cannot be told apart, so neither is there."""
    found: dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]] = {}
    try:
        nodes = ast.walk(ast.parse(source_of(file)))
    except SyntaxError:  # It has been edited since it was loaded.
        return {}
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            found[node.name, min([node.lineno, *(it.lineno for it in node.decorator_list)])] = [node]
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
    return {key: nodes[0] for key, nodes in found.items() if len(nodes) == 1}
