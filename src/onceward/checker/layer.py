"""What the checker needs to know about one layer: its model, its scopes and its kernel."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from attrs import frozen

from onceward.model.rules import Rule, RuleBook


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

    def __hash__(self) -> int: ...


class Side(Protocol):
    """The kernel, in some state, ready to take the step that the model has just taken."""

    def take(self, step: Any) -> tuple["Side", Any]:
        """Do `step.action`. Return the next side, and the step as the kernel took it.

        That step has the kernel's answer, and the model's `after` with all that the kernel holds put in
        its place, so the two steps are equal exactly when model and kernel agree.
        """


@frozen
class Staging:
    """What lets a scenario stand alone, outside any scope's menu."""

    setup_type: type  # A frozen attrs class: the starting point, as a scenario writes it.
    setup_of: Callable[[Any], Any]  # scope -> setup
    scope_of: Callable[[Any], Scope]  # setup -> a scope with no bounds. Raises ValueError for a bad one.
    # scope, state, action -> why that cannot be done now, or None.
    objection: Callable[[Any, Any, Any], str | None]


@frozen
class Progress:
    """What it means to get somewhere. These are judged on the whole explored graph, not on one step."""

    is_way_on: Callable[[Any], object]  # step -> not a crash or the like
    may_rest: Callable[[Any, Any], object]  # scope, state -> nothing more is owed
    is_work: Callable[[Any], object]  # step -> it must not be repeatable for free
    stuck_rule: str
    loop_rule: str


@frozen
class Lifecycle:
    """Things whose states the rule book follows through the explored graph, to draw a diagram."""

    title: str
    about: str
    states: Callable[[Any], Mapping[str, str]]  # state -> each thing that exists, and the state it is in
    cause: Callable[[Any, str], str]  # step, thing -> what moved it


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
    staging: Staging | None = None  # Without it, a scenario names one of the scopes and keeps to its menu.
    stored: Callable[[Any], Any] = lambda state: state  # The part of a state whose changes a trace shows.
    optional_actions: tuple[
        type, ...
    ] = ()  # Kinds that `fuzz` picks less often, and leaves out of some runs.
    # step -> the part of it that recurs in many interleavings. Reading the rest raises.
    close_up: Callable[[Any], Hashable] | None = None
    progress: Progress | None = None
    lifecycles: Sequence[Lifecycle] = ()
    step_cost: int = 1  # A layer whose steps cost this many times the usual gets that many times fewer walks.

    def scope(self, name: str) -> Scope:
        return {scope.name: scope for scope in (*self.scopes, *self.deep_scopes, *self.fuzz_scopes)}[name]

    def objection(self, scope: Scope, state: Hashable, action: Any) -> str | None:
        if self.staging:
            return self.staging.objection(scope, state, action)
        return None if action in self.actions(scope, state) else "its scope does not allow that now"

    @property
    def ordered_rules(self) -> list[Rule[Any]]:
        return sorted(
            self.book.rules.values(), key=lambda rule: (rule.id.rstrip("0123456789"), len(rule.id), rule.id)
        )

    def rules_for(self, words: Iterable[object]) -> list[str]:
        """The rules that answer for these codes or field names."""
        rules = self.book.rules.values()
        return list(dict.fromkeys(rule.id for word in words for rule in rules if word in rule.answers_for))
