"""Reads a model's conditions again, in a recorded call: which led to a line, and what they compared.

A model is pure, so any part of it can be worked out again from the variables that it had.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

from onceward.spec.recording import Call, record, source_of
from onceward.spec.values import show_named

MOST_GUARDS = 3  # In one function.
MOST_NESTED = 2  # Predicates that are followed into, one within another.
MOST_CHARACTERS = 100  # Of a value.
_UNKNOWN = object()


@frozen
class Guard:
    file: str
    line: int
    function: str
    condition: str  # As it is written.
    holds: bool
    values: dict[str, str]  # Of what it compared, each under its own text.
    within: "list[Guard]"  # What decided the predicates that it calls.


class Reading:
    """One recorded call, as far as one of its moments."""

    def __init__(self, call: Call, moment: int, depth: int = 0):
        self._call, self._moments, self._depth = call, call.moments[: moment + 1], depth
        self._bound: dict[str, Any] = {}  # The variables of a comprehension in the condition at hand.
        definition = call.definition
        self._way = _way_to(definition, self._moments[-1].line) if definition and self._moments else []

    def guards(self, is_sought: Callable[[Any], bool]) -> list[Guard]:
        """Why this line ran, and gave a value that `is_sought`."""
        if not self._way:
            return []
        choices = [it for it in _parts(self._way[-1]) if isinstance(it, ast.IfExp)]
        tests: list[ast.AST] = [it.test for it in choices if is_sought(self._value(it))]
        tests = self._taken(tests, choices)
        parent = self._way[-2] if self._way[1:] else None
        if not tests or _test_of(parent):
            tests[:0] = self._leading_here()
        guards = [self._guard(it) for it in tests[-MOST_GUARDS:]]
        for name, value in self._named_in_the_line(is_sought) if guards else ():
            if not any(name in it.values for it in guards):
                guards[-1].values[name] = value
        return guards

    def _taken(self, tests: list[ast.AST], choices: list[ast.IfExp]) -> list[ast.AST]:
        """Without those in a branch that did not run."""
        skipped = [it.orelse if self._value(it.test) else it.body for it in choices]
        return [it for it in tests if not any(it in ast.walk(branch) for branch in skipped)]

    def _leading_here(self) -> list[ast.AST]:
        """The condition that it stands under, or else those that would have led elsewhere."""
        for parent, child in reversed(list(zip(self._way, self._way[1:], strict=False))):
            if isinstance(parent, ast.If) and child in parent.body:
                return [parent.test]
            if isinstance(parent, ast.match_case) and parent.guard:
                return [parent.guard]
            passed = [test for it in _before(child, parent) for test in self._passed_by(it)]
            if isinstance(parent, ast.match_case):
                match = self._way[self._way.index(parent) - 1]
                return passed or self._passed_by(match, parent) or [parent]
            if passed or isinstance(parent, ast.If):
                return passed or [parent.test]  # type: ignore[attr-defined]
        return []

    def _passed_by(self, statement: ast.AST, until: ast.match_case | None = None) -> list[ast.AST]:
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return | ast.Continue):
            return [statement.test]
        if not isinstance(statement, ast.Match):
            return []
        cases = statement.cases[: statement.cases.index(until)] if until else statement.cases
        return [it.guard for it in cases if it.guard and self._matches(statement, it)]

    def _matches(self, match: ast.Match, case: ast.match_case) -> bool:
        names = self._names(match.subject) | {"_matched": False}
        try:
            exec(
                f"match {ast.unparse(match.subject)}:\n case {ast.unparse(case.pattern)}: _matched = 1", names
            )
        except Exception:
            return False
        return bool(names["_matched"])

    def _guard(self, test: ast.AST) -> Guard:
        if isinstance(test, ast.match_case):
            subject = next(it.subject for it in reversed(self._way) if isinstance(it, ast.Match))
            values = {self._text(subject): _shown(self._value(subject))}
            return self._at(test.pattern, f"case {self._text(test.pattern)}", True, values, [])
        assert isinstance(test, ast.expr)
        values, within = {}, []
        for part, is_compared in self._operands(test):
            value = self._value(part)
            if isinstance(part, ast.Call) and isinstance(value, bool):
                within += self._inside(part)
            elif self._is_telling(part, value) and (is_compared or len(show_named(value)) < MOST_CHARACTERS):
                values[self._text(part)] = _shown(value)
        self._bound = {}
        return self._at(test, self._text(test), bool(self._value(test)), values, within)

    def _is_telling(self, part: ast.expr, value: Any) -> bool:
        """The model's own tables are long, and are the same on every step."""
        names, variables = [it.id for it in ast.walk(part) if isinstance(it, ast.Name)], self._variables(part)
        is_a_table = isinstance(value, Mapping | tuple | frozenset) and not variables.keys() & names
        return not (value is _UNKNOWN or callable(value) or isinstance(value, Iterator) or is_a_table)

    def _at(self, node: Any, text: str, holds: bool, values: dict[str, str], within: list[Guard]) -> Guard:
        path, here = Path(self._call.code.co_filename).resolve(), Path.cwd().resolve()
        file = path.relative_to(here) if path.is_relative_to(here) else path
        return Guard(str(file), node.lineno, self._call.code.co_name, text, holds, values, within)

    def _operands(self, node: ast.expr, is_compared: bool = True) -> Iterator[tuple[ast.expr, bool]]:
        """The parts that were worked out. An argument of a call is worth showing only if it is short."""
        match node:
            case ast.BoolOp(operator, values):
                for value in values:
                    yield from self._operands(value, is_compared)
                    if bool(self._value(value)) == isinstance(operator, ast.Or):
                        break
            case ast.Compare() | ast.BinOp() | ast.UnaryOp() | ast.Tuple() | ast.List() | ast.Set():
                for child in ast.iter_child_nodes(node):
                    yield from self._operands(child, is_compared) if isinstance(child, ast.expr) else ()
            case ast.NamedExpr(_, value) | ast.Starred(value):
                yield from self._operands(value, is_compared)
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp():
                yield from self._operands(node.generators[0].iter)
            case ast.Call(ast.Name("any" | "all" as word), [ast.GeneratorExp() as each]) if item := (
                self._deciding_item(each, word == "any")
            ):
                self._bound |= item
                yield from self._operands(each.elt)
            case ast.Call(_, arguments):
                yield node, is_compared
                for argument in arguments:
                    yield from self._operands(argument, is_compared=False)
            case _ if not isinstance(node, ast.Constant):
                yield node, is_compared

    def _deciding_item(self, each: ast.GeneratorExp, decides: bool) -> dict[str, Any]:
        """The loop's variables, when `any` first meets a true item or `all` a false one."""
        names = [
            it.id for loop in each.generators for it in ast.walk(loop.target) if isinstance(it, ast.Name)
        ]
        pair = ast.parse(f"(({', '.join(names)},), {ast.unparse(each.elt)})", mode="eval").body
        items = self._value(ast.copy_location(ast.GeneratorExp(pair, each.generators), each))
        with suppress(Exception):  # There is none.
            return dict(zip(names, next(item for item, it in items if bool(it) == decides), strict=True))
        return {}

    def _inside(self, predicate: ast.Call) -> list[Guard]:
        calls = record(lambda: self._value(predicate)) if self._depth < MOST_NESTED else []
        if not calls or calls[-1].code is not getattr(self._value(predicate.func), "__code__", None):
            return []
        inner = Reading(calls[-1], len(calls[-1].moments) - 1, self._depth + 1)
        match inner._way[-1:]:
            case [ast.Return(value) | ast.Lambda(body=value)] if value and not isinstance(
                value, ast.Constant
            ):
                return [inner._guard(value)]
        return inner.guards(lambda _: False)

    def _named_in_the_line(self, is_sought: Callable[[Any], bool]) -> Iterator[tuple[str, str]]:
        """Such as the dimension that a refusal names."""
        variables = self._moments[-1].variables
        for node in _parts(self._way[-1]):
            is_a_word = isinstance(node, ast.Name) and isinstance(variables.get(node.id), str)
            if is_a_word and not is_sought(value := self._value(node)):
                yield self._text(node), _shown(value)

    def _names(self, node: Any) -> dict[str, Any]:
        return self._call.module | self._variables(node)

    def _variables(self, node: Any) -> dict[str, Any]:
        """As they were once it had run, since a pattern or `:=` binds names on the very line of a test."""
        lines = range(node.lineno, node.end_lineno + 1)
        last = max((at for at, it in enumerate(self._moments) if it.line in lines), default=-1)
        at = last % len(self._moments)
        later = self._call.moments[at + 1].variables if self._call.moments[at + 1 :] else {}
        is_the_line = at == len(self._moments) - 1
        before = self._moments[at].variables
        return (later | before if is_the_line else before | later) | self._bound

    def _value(self, node: Any) -> Any:
        try:
            return eval(compile(ast.Expression(node), "<condition>", "eval"), self._names(node))
        except Exception:  # It is in a branch that did not run.
            return _UNKNOWN

    def _text(self, node: ast.AST) -> str:
        written = ast.get_source_segment(source_of(self._call.code.co_filename), node) or ""
        return written if written and "\n" not in written else ast.unparse(node)


def _shown(value: Any) -> str:
    text = repr(value) if isinstance(value, str) else show_named(value)
    if len(text) > MOST_CHARACTERS and isinstance(value, Mapping):
        text = show_named(dict.fromkeys(value, "..."))
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}..."


def _test_of(node: ast.AST | None) -> ast.expr | None:
    return node.test if isinstance(node, ast.If) else node.guard if isinstance(node, ast.match_case) else None


def _way_to(node: ast.AST, line: int) -> list[ast.AST]:
    """From a function down to the innermost statement that holds the line."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt | ast.match_case | ast.ExceptHandler):
            first, last = (
                (child.pattern, child.body[-1]) if isinstance(child, ast.match_case) else (child, child)
            )
            if first.lineno <= line <= (last.end_lineno or 0):
                return [node, *_way_to(child, line)]
    return [node]


def _parts(statement: ast.AST) -> list[ast.AST]:
    """Its expressions, without those of the statements under it."""
    children = [it for it in ast.iter_child_nodes(statement) if isinstance(it, ast.expr)]
    return [part for child in children for part in ast.walk(child)]


def _before(statement: ast.AST, parent: ast.AST) -> list[ast.stmt]:
    blocks = [getattr(parent, name, []) for name in ("body", "orelse")]
    return next((it[: it.index(statement)] for it in blocks if statement in it), [])
