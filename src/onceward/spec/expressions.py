"""A question about a step, as a Python expression.

Steps differ in what they have: one action has a `writer`, and another has none. So a field or a key that is
not there is `MISSING`, of which no comparison is true. One that is never there is a mistake, and is named.
"""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from attrs import Factory, define

from onceward.spec.values import field_names, show

# Not all of Python's, or a slip such as `id == 7` would be false of every step and go unnoticed.
FUNCTIONS = (
    *("abs", "all", "any", "bool", "dict", "enumerate", "filter", "float", "frozenset", "getattr", "hasattr"),
    *("int", "isinstance", "len", "list", "map", "max", "min", "next", "range", "repr", "reversed", "round"),
    *("set", "sorted", "str", "sum", "tuple", "type", "zip"),
)
MOST_SUGGESTED = 24
MOST_CHARACTERS = 10_000
ENOUGH_TRIES = 10_000  # To take a name that is never there, and is much like one that is, for a slip.


class ExpressionError(ValueError):
    """The question cannot be put. The message names the cause."""


class _Missing:
    def _false(self, *_: object) -> bool:
        return False

    def _itself(self, *_: object, **__: object) -> "_Missing":
        return self

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = _false
    __call__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _itself

    def __hash__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "(not there)"


MISSING = _Missing()


def public_names(value: Any) -> list[str]:
    """Its fields, and then its properties and methods."""
    inherited = {"count", "index"} if field_names(kind := type(value)) else set()  # type: ignore[arg-type]
    others = [it for it in dir(value) if not it.startswith("_") and it not in inherited]
    return list(dict.fromkeys([*(field_names(kind) or ()), *others]))  # type: ignore[arg-type]


def suggest(word: str, known: Iterable[str], *, otherwise: str = "there are") -> str:
    known = list(known)
    if close := get_close_matches(word, known, 2, 0.75) or get_close_matches(word, known, 2):
        return f"did you mean {' or '.join(close)}?"
    more = ", ..." * (len(known) > MOST_SUGGESTED)
    return f"{otherwise} {', '.join(known[:MOST_SUGGESTED])}{more}" if known else f"{otherwise} none"


@define
class _Lookup:
    """One `.field` or `[key]` in the expression, and how it has fared."""

    owner: str
    is_a_field: bool
    was_there: bool = False
    misses: int = 0
    wanted: str = ""
    instead: dict[str, None] = Factory(dict)
    _kinds: set[type] = Factory(set)

    def __call__(self, value: Any, key: Any) -> Any:
        if value is None or value is MISSING or key is MISSING:
            return MISSING
        try:
            found = getattr(value, key) if self.is_a_field else value[key]
        except (AttributeError, LookupError):
            self._miss(value, key)
            return MISSING
        self.was_there = True
        return found

    def _miss(self, value: Any, key: Any) -> None:
        if self.was_there:
            return
        self.misses, self.wanted = self.misses + 1, key if self.is_a_field else repr(key)
        if self.is_a_field and type(value) not in self._kinds:
            self._kinds.add(type(value))
            self.instead |= dict.fromkeys(public_names(value))
        elif isinstance(value, Mapping) and not self.is_a_field:
            self.instead |= dict.fromkeys(map(repr, value))

    @property
    def complaint(self) -> str:
        noun = "field" if self.is_a_field else "key"
        advice = suggest(self.wanted, self.instead, otherwise="it has")
        return f"`{self.owner}` has no {noun} {self.wanted} on any step; {advice}"


@define
class _Compared:
    """What is compared with a text, and the texts that it has been."""

    text: str
    wanted: list[str]
    seen: dict[str, None] = Factory(dict)

    def __call__(self, value: Any) -> Any:
        if type(value) is str and len(self.seen) < 1000:
            self.seen[value] = None
        return value


class Expression:
    def __init__(self, text: str, **given: Any):
        self.text = text = text.strip()
        if not text or len(text) > MOST_CHARACTERS:
            raise ExpressionError(f"an expression has from 1 to {MOST_CHARACTERS:,} characters")
        try:
            tree = ast.parse(text, mode="eval")
            names = [it for it in ast.walk(tree) if isinstance(it, ast.Name)]
            bound = {it.id for it in names if isinstance(it.ctx, ast.Store)}
            bound |= {it.arg for it in ast.walk(tree) if isinstance(it, ast.arg)}
            self.names = list(dict.fromkeys(it.id for it in names if it.id not in {*bound, *given}))
            self.words = {word for it in ast.walk(tree) for word in _words_in(it)}
            rewriter = _Rewriter()
            self._code = compile(ast.fix_missing_locations(rewriter.visit(tree)), "<expression>", "eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ExpressionError(_not_python(text, error)) from None
        self._lookups, self.compared = rewriter.lookups, rewriter.compared
        self._globals = {"_lookups": self._lookups, "_compared": self.compared, **given}

    def unknown_among(self, known: Collection[str]) -> list[str]:
        return [it for it in self.names if it not in known and it not in FUNCTIONS]

    def value(self, names: Mapping[str, Any]) -> Any:
        return eval(self._code, {**self._globals, **names})

    def holds(self, names: Mapping[str, Any]) -> bool:
        value = self.value(names)
        if value is not MISSING and (callable(value) or isinstance(value, Iterator)):
            raise TypeError(
                f"it gives a {type(value).__name__}, which is always true; call it, or use any(...)"
            )
        return bool(value)

    def mistake(self, *, so_far: bool = False) -> str | None:
        """A field or a key that was looked for, and never there."""
        for it in self._lookups:
            if it.misses and not it.was_there:
                is_a_slip = it.is_a_field and it.misses >= ENOUGH_TRIES
                if not so_far or (is_a_slip and get_close_matches(it.wanted, it.instead, 1, 0.8)):
                    return it.complaint
        return None


def hints(copies: Sequence[Expression]) -> Iterator[str]:
    """For each text that was compared with others and never equal to one, in any copy of one expression."""
    for each in zip(*(it.compared for it in copies), strict=True):
        seen = sorted({text for it in each for text in it.seen})
        for word in each[0].wanted:
            if seen and word not in seen:
                advice = suggest(repr(word), map(repr, seen), otherwise="it was")
                yield f"Where it was compared, `{each[0].text}` was never {word!r}; {advice}"


def _words_in(node: ast.AST) -> list[str]:
    match node:
        case ast.Constant(str(word)) | ast.Attribute(_, word):
            return [word]
    return []


def _not_python(text: str, error: Exception) -> str:
    if not isinstance(error, SyntaxError):
        return f"the expression cannot be read: {error or 'it is nested too deeply'}"
    operators = {"&&": "and", "||": "or", " = ": "=="}
    advice = [
        f"; write `{right}` for `{wrong.strip()}`" for wrong, right in operators.items() if wrong in text
    ]
    place = f" at character {error.offset}" if error.offset else ""
    return f"{show(text):.200} is not a Python expression: {error.msg}{place}{''.join(advice)}"


class _Rewriter(ast.NodeTransformer):
    """Sends each lookup, and each comparison with a text, through an object that watches it."""

    def __init__(self) -> None:
        self.lookups: list[_Lookup] = []
        self.compared: list[_Compared] = []

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._looked_up(node.value, ast.Constant(node.attr), is_a_field=True)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.slice, ast.Slice):
            return self.generic_visit(node)
        return self._looked_up(node.value, node.slice, is_a_field=False)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node.ops, node.comparators:
            case [ast.Eq()], [ast.Constant(str(word))]:
                words = [word]
            case [ast.In()], [ast.Tuple(items) | ast.List(items) | ast.Set(items)]:
                words = [word for it in items if isinstance(it, ast.Constant) for word in _words_in(it)]
            case _:
                return self.generic_visit(node)
        self.compared.append(_Compared(ast.unparse(node.left), words))
        watcher = _item("_compared", len(self.compared) - 1)
        self.generic_visit(node)
        node.left = ast.Call(watcher, [node.left], [])
        return node

    def _looked_up(self, owner: ast.expr, key: ast.expr, *, is_a_field: bool) -> ast.AST:
        self.lookups.append(_Lookup(ast.unparse(owner), is_a_field))
        return ast.Call(_item("_lookups", len(self.lookups) - 1), [self.visit(owner), self.visit(key)], [])


def _item(name: str, index: int) -> ast.expr:
    return ast.Subscript(ast.Name(name, ast.Load()), ast.Constant(index), ast.Load())
