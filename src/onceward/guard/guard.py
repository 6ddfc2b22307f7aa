"""`Guard`: what a developer writes. `docs/guard.md` is its manual."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, wraps
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, Unpack, overload

import msgspec

from onceward.guard import erasing, operating
from onceward.guard.caller import Caller
from onceward.guard.function import Guarded, Options
from onceward.guard.log import CallLog, State
from onceward.guard.operating import GuardedCall
from onceward.guard.store import GuardStore
from onceward.guard.ways import OnTheLoop, Plainly
from onceward.kernel.authority import inputs, views
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner import listing
from onceward.runner.coroutines import run_through
from onceward.runner.erasing import Pruned, delete, scrubbing
from onceward.runner.listing import Age
from onceward.stores.backend import Backend
from onceward.stores.errors import Erased
from onceward.stores.urls import DEFAULT_URL, LOCK_TIMEOUT, absolute_url, open_store

if TYPE_CHECKING:
    from onceward.guard.results import Results

P = ParamSpec("P")
R = TypeVar("R")
_GUARDED = "_onceward_guarded"  # On a wrapper.


class Guard:
    """Threads, tasks and forked children may share one. Its store is opened by the first call."""

    def __init__(self, store: str | Backend = DEFAULT_URL, *, lock_timeout: float = LOCK_TIMEOUT):
        store = absolute_url(store) if isinstance(store, str) else open_store(store)
        self._open = partial(open_store, store, lock_timeout=inputs.seconds("lock_timeout", lock_timeout))
        self._opened: list[GuardStore] = []
        self._functions: dict[str, Guarded] = {}

    @overload
    def once(self, function: Callable[P, R], /, **options: Unpack[Options]) -> Callable[P, R]: ...
    @overload
    def once(self, /, **options: Unpack[Options]) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
    def once(self, function: Any = None, /, **options: Unpack[Options]) -> Any:
        """Make a plain or async function run at most once for each key, in any process.

        name: scopes its keys. It is the function's own, unless said.
        key: a function of the arguments. Without one, the arguments are the key.
        ignore: parameters that are no part of the call, such as a client or a framework's context.
        approval: True, or a function of the arguments, if the call must wait for a person.
        effect_class: "irreversible" unless said. Only a "pure" or "idempotent-keyed" call is ever repeated.
        probe: says whether a call that is in doubt happened.
        limits, reserve, budget: what all its calls may spend, what each holds, and the name of that budget.
        """
        guard = partial(self._guard, options, sys._getframe(1).f_locals)
        return guard if function is None else guard(function)

    def id_of(self, function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> str:
        """The id that this call of a guarded function has, or would have. Nothing is called or stored."""
        guarded: Guarded = getattr(function, _GUARDED, None) or inputs.reject(
            "function", "one that `once` has guarded", function
        )
        bound_to = [function.__self__] if inspect.ismethod(function) else []
        return guarded.intent(guarded.parameters.bind((*bound_to, *args), kwargs)).id

    def status(self, id: str) -> GuardedCall:
        return operating.status(self._call(id))

    def calls(self, state: State | None = None, *, older_than: Age | None = None) -> list[GuardedCall]:
        """Every call in the store, or those that are in one state, or have been in theirs for so long."""
        found = []
        for id in listing.ids(self._store().backend, operating.CALLS, operating.selection(state, older_than)):
            with suppress(Erased):
                found.append(self.status(id))
        return [it for it in found if state in (None, it.state)]

    def approve(self, id: str, *, by: str = "", reason: str = "") -> None:
        """The call runs when it is next made."""
        operating.answer(self._call(id), id, approved=True, by=by, reason=reason)

    def deny(self, id: str, *, by: str = "", reason: str = "") -> None:
        operating.answer(self._call(id), id, approved=False, by=by, reason=reason)

    def resolve(self, id: str, *, happened: bool, result: object = None, by: str = "") -> None:
        """Say whether a call in doubt happened. If so, later calls return `result`. If not, one runs."""
        log = self._call(id)
        stored = msgspec.json.decode(self._encoded(log.name, result))
        operating.resolve(log, id, happened=happened, result=stored, by=by)

    def correct(self, id: str, *, result: object, by: str = "") -> None:
        """Give a result to a finished call whose own was not stored, or does not fit today's return hint."""
        if (entry := (log := self._call(id)).completed()) is None:
            raise Refused("not-correctable", f"{id} has not completed; `resolve` answers a call in doubt")
        for stored in log.results(entry):
            with suppress(ValueError):
                self._results(log.name).decode(stored)
                raise Refused(
                    "not-correctable", f"{id} has a result that fits {log.name}, as this guard knows it"
                )
        operating.correct(log, self._encoded(log.name, result), by)

    def delete(self, *ids: str, scrub: bool = True) -> None:
        """Erase these calls for good, unless one is unknown or running. Their keys are refused for ever."""
        delete(self._store().backend, ids, lambda id: erasing.erasure(self._call(id)), scrub=scrub)

    def prune(self, older_than: Age, *, state: State | None = None, dry_run: bool = True) -> Pruned:
        """Say which finished calls would be erased. With `dry_run=False`, erase them."""
        wanted = operating.selection(state, listing.required(older_than))
        with scrubbing(backend := self._store().backend, scrub=not inputs.flag("dry_run", dry_run)):
            return erasing.prune(backend, wanted, dry_run=dry_run)

    def budget(self, name: str) -> views.Budget:
        """Its `limits`, and what is `used` and `held`."""
        return self._store().budgets[inputs.identifier("a budget's name", name)].standing()

    def close(self) -> None:
        """Let go of the store's connections and files. A later call opens them again."""
        for store in self._opened:
            store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def _guard(self, options: Options, scope: Mapping[str, Any], function: Any) -> Any:
        if isinstance(function, classmethod | staticmethod):
            return type(function)(self._guard(options, scope, function.__func__))
        guarded = Guarded(function, options, scope)
        other = self._functions.get(guarded.name)
        if other and "name" not in options and _place(other.function) != _place(function):
            guarded.parameters.refuse(
                f"{_place(other.function)} has its name, and so its keys; give one `name=`"
            )
        self._functions[guarded.name] = guarded
        return _wrapper(guarded, self._store)

    def _results(self, name: str) -> "Results":
        from onceward.guard.results import Results

        return known.results if (known := self._functions.get(name)) else Results()

    def _encoded(self, name: str, result: object) -> msgspec.Raw:
        try:
            return self._results(name).encode(result)
        except ValueError as error:
            raise InvalidInput(
                "invalid-argument", f"the result of {name} cannot be stored: {error}"
            ) from None

    def _call(self, id: str) -> CallLog:
        return operating.open_call(self._store().backend, id)

    def _store(self) -> GuardStore:
        """With no lock, which a fork could leave taken. Of two that open it at once, the first counts."""
        if not self._opened:
            self._opened.append(GuardStore(self._open()))
        return self._opened[0]


def _place(function: Any) -> str:
    return (
        f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', type(function).__name__)}"
    )


def _wrapper(guarded: Guarded, open_store: Callable[[], GuardStore]) -> Callable[..., Any]:
    parameters = guarded.parameters

    def plain(*args: Any, **kwargs: Any) -> Any:
        return run_through(
            Caller(guarded, parameters.bind(args, kwargs), open_store, Plainly()).run()
        ).delivered()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        way = OnTheLoop(may_cut=guarded.effect_class == "pure")
        return await way.run(Caller(guarded, parameters.bind(args, kwargs), open_store, way).run())

    wrapper: Any = wraps(guarded.function)(awaited if guarded.is_async else plain)
    setattr(wrapper, _GUARDED, guarded)
    if parameters.injected:  # Frameworks read both, and must not ask a model for the context.
        hints = inspect.get_annotations(wrapper)
        wrapper.__annotations__ = {name: it for name, it in hints.items() if name not in parameters.injected}
        wrapper.__signature__ = parameters.public
    return wrapper  # type: ignore[no-any-return]
