"""Work that a function returned without doing it: a coroutine, a future, a generator or a cursor."""

import dataclasses
from collections import UserList, deque
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
    Sized,
    ValuesView,
)
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from inspect import isawaitable, iscoroutine
from types import NoneType, SimpleNamespace
from typing import Any

import attrs
import msgspec

from onceward.kernel.authority import inputs
from onceward.kernel.authority.reports import Happened

Test = Callable[[object], bool]
MAX_ITEMS = 200_000
SCALARS = frozenset({str, int, float, bool, bytes, NoneType})
COLLECTIONS = (list, tuple, Set, deque, UserList, ValuesView)


class UnfinishedResult(Exception):
    """What a function returned could not be run to its end."""


def members(value: Any) -> Mapping[Any, Any] | None:
    """The named parts of a mapping, a record or a database row."""
    kind = type(value)
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(kind):
        names = [it.name for it in dataclasses.fields(kind)]
    elif attrs.has(kind):
        names = [it.name for it in attrs.fields(kind) if it.repr]
    elif isinstance(value, msgspec.Struct):
        names = list(value.__struct_fields__)
    elif hasattr(kind, "__pydantic_fields__"):
        hidden = {name for name, it in kind.__pydantic_fields__.items() if it.exclude}
        return {name: it for name, it in value if name not in hidden}
    elif hasattr(kind, "_asdict"):
        return dict(value._asdict())
    else:
        return vars(value) if isinstance(value, SimpleNamespace) else None
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def is_deferred(value: object) -> bool:
    """Certainly lazy, unlike an HTTP response, a file or a cursor, which can also be iterated."""
    if isawaitable(value) or isinstance(value, Generator | AsyncIterator | Future):
        return True
    if isinstance(value, Iterator):
        return not hasattr(value, "close")
    # The body of a `contextmanager` has not run.
    return isinstance(value, AbstractContextManager | AbstractAsyncContextManager) and hasattr(value, "gen")


def is_lazy(value: object) -> bool:
    if is_deferred(value) or isinstance(value, Iterator | AsyncIterable):
        return True
    # A query or a stream, as against a value that has parts, such as an array or a network.
    kind: Any = type(value)
    if (
        not isinstance(value, Iterable)
        or isinstance(value, Sequence | Set)
        or kind.__str__ is not object.__str__
    ):
        return False
    return (not isinstance(value, Sized) or kind.__repr__ is object.__repr__) and members(value) is None


def holds_lazy(value: object, is_lazy: Test = is_lazy) -> bool:
    waiting, seen = [value], {}
    while waiting:
        it = waiting.pop()
        if type(it) in SCALARS or id(it) in seen:
            continue
        seen[id(it)] = it  # Kept, so that its id is not used again.
        if isinstance(it, dict):
            waiting += it.values()
        elif isinstance(it, COLLECTIONS):
            waiting += it
        elif is_lazy(it):
            return True
        elif (named := members(it)) is not None:
            waiting += named.values()
    return False


def replace_lazy(value: Any, by: Callable[[Any], object], is_lazy: Test = is_lazy) -> Any:
    """`value`, with each lazy part replaced, in order. What holds none is not copied."""
    if not holds_lazy(value, is_lazy):
        return value
    done: dict[int, tuple[object, object]] = {}

    def visit(it: Any) -> object:
        if not holds_lazy(it, is_lazy):
            return it
        if id(it) not in done:
            done[id(it)] = it, it  # For a part that holds itself.
            done[id(it)] = it, rebuilt(it)
        return done[id(it)][1]

    def rebuilt(it: Any) -> object:
        if is_lazy(it):
            return by(it)
        if isinstance(it, Happened):
            return Happened(visit(it.value))
        named = members(it)
        return list(map(visit, it)) if named is None else {key: visit(named[key]) for key in named}

    return visit(value)


def row_count(cursor: Any) -> dict[str, int] | None:
    """For the cursor of a statement that gives no rows. To read it is an error, though the work is done."""
    has_no_rows = getattr(cursor, "description", ()) is None or getattr(cursor, "returns_rows", 1) is False
    return {"rowcount": cursor.rowcount} if has_no_rows and hasattr(cursor, "rowcount") else None


def finish(returned: object, wait: Callable[[Any], Any], is_lazy: Test = is_lazy) -> object:
    """`returned`, with all of its lazy work done. Exceptions pass through.

    `wait` runs an awaitable to its end. Whatever can be iterated becomes a list.
    """
    return returned if type(returned) in SCALARS else _Finishing(wait, is_lazy).finish(returned)


class _Finishing:
    def __init__(self, wait: Callable[[Any], Any], is_lazy: Test):
        self._wait, self._is_lazy, self._items, self._length = wait, is_lazy, 0, 0

    def finish(self, value: object, depth: int = 0) -> object:
        if depth > inputs.MAX_JSON_DEPTH:
            raise UnfinishedResult("the result still gave lazy work, however often it was run")
        return replace_lazy(value, partial(self._run, partial(self.finish, depth=depth + 1)), self._is_lazy)

    def _run(self, finish: Callable[[object], object], lazy: Any) -> object:
        if isawaitable(lazy):
            return finish(self._wait(lazy))
        if isinstance(lazy, Future):
            return finish(lazy.result())
        if count := row_count(lazy):
            return count
        if isinstance(lazy, Iterable):
            return [finish(self._counted(item)) for item in lazy]
        if isinstance(lazy, AsyncIterable):
            return finish(self._wait(self._drain(lazy)))
        raise UnfinishedResult("a context manager was returned, so its body has not run")

    async def _drain(self, items: AsyncIterable[object]) -> list[object]:
        return [self._counted(item) async for item in items]

    def _counted(self, item: object) -> object:
        self._items += 1
        self._length += len(item) if isinstance(item, str | bytes) else 0
        if self._items > MAX_ITEMS or self._length > inputs.MAX_JSON_BYTES:
            raise UnfinishedResult(f"the result had not ended after {self._items - 1:,} items")
        return item


def refuse_to_wait(awaitable: Awaitable[Any]) -> Any:
    """The `wait` of a caller that has no event loop."""
    if iscoroutine(awaitable):
        awaitable.close()
    raise UnfinishedResult("the result has yet to be awaited, and nothing here awaits it")
