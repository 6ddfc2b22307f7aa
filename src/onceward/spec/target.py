"""What is being checked: a model, and what is held against it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from attrs import frozen

from onceward.spec.declarations import Adapter, Spec
from onceward.spec.machine import Machine
from onceward.spec.mismatch import AdapterError, Mismatch, explain
from onceward.spec.oracle import Oracle

NewAdapter = Callable[..., Adapter]


@frozen(eq=False)
class Pair:
    """A spec, with the implementation that is to keep to it. With no adapter, the model is checked alone."""

    spec: Spec[Any]
    adapter: NewAdapter | None = None
    fuzz_adapter: NewAdapter | None = None  # A more real and slower one, which need not branch.
    called: str = "implementation"  # In reports.

    def target(
        self, machine: Machine, *, fuzzing: bool = False, only: frozenset[str] = frozenset()
    ) -> "Target":
        if fuzzing and self.fuzz_adapter:
            return Target(machine, self.fuzz_adapter, only, quicker=self.adapter)
        return Target(machine, self.adapter, only)


class Target(NamedTuple):
    machine: Machine
    new_adapter: NewAdapter | None = None
    only: frozenset[str] = frozenset()  # If any, no other rule's invariant is checked.
    quicker: NewAdapter | None = None  # Tried first when a trace is cut down.
    on_attempt: Callable[[], object] = lambda: None  # A sign of life, while a trace is cut down.

    def oracle(self) -> Oracle:
        return Oracle(self.machine, self.only)

    @contextmanager
    def adapter(self, prefix: Iterable[Any] | None = None) -> Iterator[Adapter | None]:
        """A new one. It is compared with the initial state, unless it is to repeat a `prefix` of actions."""
        if self.new_adapter is None:
            yield None
            return
        adapter = None
        try:
            try:
                adapter = self.new_adapter(*self.machine.arguments)
                if not callable(getattr(adapter, "apply", None)):
                    raise AdapterError(f"{type(adapter).__name__} has no method apply(action)")
                for action in prefix or ():
                    adapter.apply(action)
            except AdapterError as error:
                raise Mismatch("adapter", [], error=str(error)) from None
            except Exception as error:
                raise Mismatch("kernel", [], error=explain(error)) from None
            if prefix is None:
                self.oracle().compare_at_the_start(adapter)
            yield adapter
        finally:
            close(adapter)


def gives_answers_only(adapter: Adapter | None) -> bool:
    return adapter is not None and not getattr(adapter, "observe", None)


def copy_of(adapter: Any) -> Adapter:
    try:
        copy: Adapter | None = adapter.__copy__()
    except Exception as error:
        raise Mismatch("adapter", [], error=f"`__copy__` failed: {explain(error)}") from None
    if copy is None:  # That would stand for the model alone.
        raise Mismatch("adapter", [], error="`__copy__` must return the copy, not None")
    return copy


def close(adapter: object) -> None:
    if closer := getattr(adapter, "close", None):
        closer()
