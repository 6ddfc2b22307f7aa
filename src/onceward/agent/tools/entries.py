"""Watches which tools are entered during one call, whatever wrappers or other tools stand between.

A tool that needs approval, or has a key, is entered only by its own call. One that cannot be repeated is
entered again only if it raised `ToolError`.
"""

from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from inspect import isawaitable, iscoroutine, isfunction
from threading import Lock
from typing import Any, NoReturn, Protocol

from attrs import define

from onceward.agent.tools import wrappers
from onceward.runner.functions import ToolError
from onceward.runner.lazy import replace_lazy, row_count

Scope = Callable[[], AbstractContextManager[None]]
_HARMLESS = ("pure", "idempotent-keyed")


class Watched(Protocol):
    """A tool, as far as it matters here."""

    name: str
    approval: bool | Callable[..., bool]
    key: Callable[..., object] | None
    repeatable: bool

    @property
    def effect_class(self) -> str: ...
    @property
    def function(self) -> Callable[..., Any]: ...


class UnapprovedCall(Exception):
    """A tool called one with an approval or a key. It is no `ToolError`: the caller may have done work."""


class RepeatedCall(Exception):
    """Within one call, a tool that cannot be repeated was called again."""


class PartlyDone(Exception):
    """A tool let through the `ToolError` of one that it called, though an earlier one had done work."""


class _Halt(BaseException):
    """Unwinds a call past wrappers that would retry, or swallow, any `Exception`."""


@define(eq=False)
class _Entry:
    tool: Watched
    arguments: tuple[Any, ...]
    error: BaseException | None = None


# The call under way, and the tools whose functions this code is inside.
_current: ContextVar[tuple["Watch", tuple[object, ...]] | None] = ContextVar("onceward_call", default=None)
_running: list["Watch"] = []


class Watch:
    """One call of `function`. It stands for the tools in `own`: a tool, and those that it wraps."""

    def __init__(self, name: str, function: Callable[..., Any], own: Iterable[Watched]):
        self._name, self._function, self.own = name, function, list(own)
        self._entries: dict[object, list[_Entry]] = {}
        self._refusal: BaseException | None = None
        self._values: list[object] = []
        self._lock = Lock()

    def run(self, arguments: Mapping[str, Any]) -> Any:
        self._values = list(arguments.values())
        with self._whole():
            returned = _call(self._name, self._function, (), arguments)
        return _deferred(returned, self._whole)

    @contextmanager
    def _whole(self) -> Iterator[None]:
        token = _current.set((self, ()))
        _running.append(self)
        try:
            yield
        except (Exception, _Halt, BaseExceptionGroup) as error:
            if isinstance(error, ToolError) and self._is_only_part(error):
                raise PartlyDone(f"a tool that {self._name} called failed, after another had run") from error
            if isinstance(error, ToolError) and self._hides_an_attempt():
                raise PartlyDone(f"a wrapper says that {self._name} failed, but it may have run") from error
            if self._refusal is None:
                raise
        finally:
            _running.remove(self)
            _current.reset(token)
        if self._refusal is not None:
            raise self._refusal

    def _is_only_part(self, error: ToolError) -> bool:
        """A helper's `ToolError` says that it did nothing, which is not so of the helpers before it."""
        errors = [it.error for entries in list(self._entries.values()) for it in entries]
        return any(it is error for it in errors) and not all(isinstance(it, ToolError) for it in errors)

    def _hides_an_attempt(self) -> bool:
        """Whether the tool inside a wrapper has returned, is still running, or lost its connection."""
        own = [it for entries in list(self._entries.values()) for it in entries if it.tool in self.own]
        return any(it.error is None or _is_no_answer(it.error) for it in own)

    def enter(self, tool: Watched, inside: tuple[object, ...], args: Any, kwargs: Any) -> Any:
        is_own = stands_for(self.own, tool) and tool not in inside
        if gate_of(tool) and not is_own:
            self.refuse_unapproved(tool)
        entry = _Entry(tool, (args, kwargs))
        if tool.effect_class not in _HARMLESS and self in _running:
            self._admit(entry, is_own)
        scope = partial(self._one, entry, (*inside, tool))
        with scope():
            function = tool.function
            returned = _call(tool.name, function, args, kwargs) if is_own else function(*args, **kwargs)
        # Only a coroutine is stood in for, since the caller may need the very object that was returned.
        return _awaited(returned, scope, deep=False) if iscoroutine(returned) else returned

    @contextmanager
    def _one(self, entry: _Entry, inside: tuple[object, ...]) -> Iterator[None]:
        token = _current.set((self, inside))
        try:
            yield
        except BaseException as error:
            entry.error = error
            raise
        finally:
            _current.reset(token)

    def has_sent(self, tool: Watched, values: list[object]) -> bool:
        """Whether these are this call's very arguments, on their way to a tool that it wraps."""
        return tool in self.own[1:] and {id(it) for it in self._values} <= {id(it) for it in values}

    def _admit(self, entry: _Entry, is_own: bool) -> None:
        """Another tool may be used as a helper, so only its calls with equal arguments are repeats."""
        with self._lock:
            earlier = self._entries.setdefault((entry.tool, is_own or _key(entry.arguments)), [])
            for it in earlier:
                is_meant = entry.tool.repeatable and not is_own and it.error is None
                if is_own and isinstance(it.error, ToolError) and self._is_only_part(it.error):
                    self._halt(PartlyDone(f"{entry.tool.name} failed after a tool that it called had run"))
                if isinstance(it.error, ToolError) or is_meant:
                    continue
                if is_own or _equal(it.arguments, entry.arguments):
                    problem = f"{entry.tool.name} cannot be repeated, but {self._name} called it again"
                    self._halt(it.error if isinstance(it.error, Exception) else RepeatedCall(problem))
            earlier.append(entry)

    def refuse_unapproved(self, tool: Watched) -> NoReturn:
        remedy = "Give it to the agent as a tool, or wrap it with functools.wraps or functools.partial"
        self._halt(UnapprovedCall(f"{self._name} called {tool.name}, which {gate_of(tool)}. {remedy}."))

    def _halt(self, refusal: Exception) -> NoReturn:
        self._refusal = self._refusal or refusal
        raise _Halt(str(refusal)) if self in _running else refusal

    @cached_property
    def mentioned(self) -> list[Any]:
        return wrappers.mentioned(wrappers.layers(self._function))


def _is_no_answer(error: BaseException) -> bool:
    """HTTP clients have classes of their own for these."""
    names = " ".join(it.__name__ for it in type(error).__mro__)
    return any(word in names for word in ("Timeout", "Connect", "Transport", "Cancelled", "URLError"))


def gate_of(tool: Watched) -> str:
    """What a plain call of it would get round."""
    return "needs approval" if tool.approval else "has a key" if tool.key else ""


def stands_for(own: Sequence[Watched], tool: Watched) -> bool:
    """A call also stands for a tool of its name that it hands on to, if it has passed the same gates."""
    if tool in own or not own:
        return tool in own
    is_approved = own[0].approval in (True, tool.approval) or not tool.approval
    return (
        bool(gate_of(own[0])) and tool.name == own[0].name and is_approved and tool.key in (None, own[0].key)
    )


def enter(tool: Watched, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a tool's function, if the call that is under way allows it."""
    if current := _current.get():
        return current[0].enter(tool, current[1], args, kwargs)
    # A thread that a tool starts has no context, so it is known by what it calls.
    running = list(_running)
    senders = [it for it in running if it.has_sent(tool, [*args, *kwargs.values()])]
    if len(senders) == 1:
        return senders[0].enter(tool, (), args, kwargs)
    if gate_of(tool) and not any(stands_for(it.own, tool) for it in running):
        for watch in running:
            if any(it in watch.mentioned for it in (tool, tool.name, getattr(tool, "__name__", tool))):
                watch.refuse_unapproved(tool)
    return tool.function(*args, **kwargs)


def _call(name: str, function: Callable[..., Any], args: Any, kwargs: Mapping[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except TypeError as error:
        # No frame below this one means that Python refused the arguments, and no line of the function ran.
        has_run = error.__traceback__ is None or error.__traceback__.tb_next is not None
        if has_run or not isfunction(wrappers.layers(function)[-1]):
            raise
        raise ToolError(f"{name} could not be called with these arguments.") from error


def _key(arguments: tuple[Any, ...]) -> object:
    """Keeps a helper that is called in a long loop from being compared with each earlier call."""
    args, kwargs = arguments
    return tuple(it for it in (*args, *map(kwargs.get, sorted(kwargs))) if type(it) in (str, int))


def _equal(one: object, other: object) -> bool:
    try:
        return one == other
    except Exception:  # Arrays, for one, have no plain equality.
        return False


def _deferred(value: object, scope: Scope) -> Any:
    """`value`, whose lazy parts will run within `scope`."""

    def watched(lazy: Any) -> object:
        if isawaitable(lazy):
            return _awaited(lazy, scope, deep=True)
        if row_count(lazy):
            return lazy
        if isinstance(lazy, Iterable):
            return _iterated(lazy, scope)
        return _streamed(lazy, scope) if isinstance(lazy, AsyncIterable) else lazy

    return replace_lazy(value, watched)


async def _awaited(awaitable: Awaitable[Any], scope: Scope, *, deep: bool) -> Any:
    with scope():
        value = await awaitable
    return _deferred(value, scope) if deep else value


def _iterated(items: Iterable[object], scope: Scope) -> Iterator[object]:
    with scope():
        iterator = iter(items)
    while True:
        with scope():
            item = next(iterator, scope)
        if item is scope:
            return
        yield _deferred(item, scope)


async def _streamed(items: AsyncIterable[object], scope: Scope) -> AsyncIterator[object]:
    iterator = aiter(items)
    while True:
        with scope():
            item = await anext(iterator, scope)
        if item is scope:
            return
        yield _deferred(item, scope)
