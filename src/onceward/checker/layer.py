"""What the checker needs to know about one layer: its model, its scopes and its kernel."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from attrs import frozen

from onceward.model.rules import RuleBook


class Step(Protocol):
    """One step of a model. States and answers are named tuples or frozen attrs classes, nested freely."""

    @property
    def before(self) -> Hashable: ...
    @property
    def action(self) -> Any: ...
    @property
    def answer(self) -> Any: ...
    @property
    def after(self) -> Hashable: ...


class Scope(Protocol):
    """A small world: who may do what, within which bounds."""

    @property
    def name(self) -> str: ...
    @property
    def bounds(self) -> str:
        """The bounds in one line, for the report."""


class Side(Protocol):
    """The kernel, in some state, ready to take the step that the model has just taken."""

    def take(self, step: Any) -> tuple["Side", Any]:
        """Do `step.action`. Return the next side, and the step as the kernel took it.

        That step has the kernel's answer, and the model's `after` with all that the kernel holds put in
        its place, so the two steps are equal exactly when model and kernel agree.
        """


@frozen
class Layer:
    name: str
    book: RuleBook[Any]
    initial: Callable[[Any], Hashable]  # scope -> state
    actions: Callable[[Any, Any], Sequence[Any]]  # scope, state -> those enabled, in a fixed order
    step: Callable[[Any, Any, Any], Step]  # scope, state, action
    action_types: tuple[type, ...]  # Frozen attrs classes that msgspec can convert; traces name them.
    scopes: Sequence[Scope]  # Explored in full by `check`, smallest first.
    deep_scopes: Sequence[Scope]  # Explored as well by `explore`.
    fuzz_scopes: Sequence[Scope]  # Too wide to explore; sampled by `fuzz`.
    # For `explore`. `take` leaves the old side usable, so that every branch can start from it.
    forkable: Callable[[Any], Side]
    # For `fuzz`: the public API on a real store. `take` may change the side in place.
    live: Callable[[Any], AbstractContextManager[Side]]
    describe: Callable[[Any], tuple[str, str, str]]  # step -> who, did what, with which answer
    contract_modules: Sequence[str]  # Each declares its contracts with `onceward.contracts.registry`.
    coverage: Mapping[str, Callable[[Any], object]]  # Races and crash points that `fuzz` counts.
