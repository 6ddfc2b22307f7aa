"""A spec in one of its scopes, with each default filled in."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import MethodType
from typing import Any

from onceward.spec.declarations import Spec
from onceward.spec.mismatch import Mismatch, Unaccepted, explain
from onceward.spec.values import (
    classes_in,
    fields_of,
    is_record,
    is_same,
    is_same_throughout,
    replaced,
    show,
    show_named,
)

ONLY_SCOPE = "default"  # The name of the scope of a spec that has none.


class Machine:
    """Its methods raise `Mismatch` if the model does."""

    def __init__(self, spec: Spec[Any], scope: Any = None):
        self.spec, self.scope = spec, scope
        self.arguments = (scope,) if spec.scopes else ()
        self.name = str(getattr(scope, "name", None) or show(scope)) if spec.scopes else ONLY_SCOPE
        self._enabled = _bound(spec.enabled, scope) if spec.scopes else spec.enabled
        self.transition = _bound(spec.step, scope) if spec.scopes else spec.step
        self.is_same = is_same if spec.trusts_equality else is_same_throughout
        in_this_scope = spec.writers and spec.writers.symmetry
        self.symmetry = in_this_scope(scope) if in_this_scope else spec.symmetry

    @property
    def bounds(self) -> str:
        return str(getattr(self.scope, "bounds", ""))

    def initial(self) -> Any:
        try:
            hash(state := self.spec.initial(self.scope) if self.spec.scopes else self.spec.initial)
        except Exception as error:
            raise Mismatch("model", [], error=f"it has no hashable initial state: {explain(error)}") from None
        return state

    def key(self, state: Any) -> Hashable:
        """What tells it from every state that is not symmetric to it."""
        return self.exact_key(self.symmetry(state) if self.symmetry else state)

    def exact_key(self, state: Any) -> Hashable:
        return state if self.spec.trusts_equality else (state, classes_in(state))

    def is_idle(self, step: Any) -> bool:
        return self.is_same(step.after, step.before)

    @staticmethod
    def fingerprint(state: Any, earlier: int | None = None) -> int:
        """Raises `Mismatch` if it is not as it was `earlier`: no rule could see what such a step changes."""
        try:
            now = hash(state)
        except Exception as error:
            raise Mismatch("model", [], error=f"a state must be hashable: {explain(error)}") from None
        if earlier is not None and now != earlier:
            raise Mismatch("model", [], error="it changed a state in place; `step` must return a new one")
        return now

    def enabled(self, state: Any) -> Sequence[Any]:
        try:
            actions = self._enabled(state)
            if isinstance(actions, list | tuple):
                return actions
            if actions is None:
                raise TypeError("`enabled` must return the actions, not None")
            # A set's order varies with the hash seed, and a trace must not.
            return sorted(actions, key=show_named) if isinstance(actions, set | frozenset) else list(actions)
        except Exception as error:
            raise Mismatch("model", [], error=explain(error)) from None

    def step(self, state: Any, action: Any) -> Any:
        try:
            pair = self.transition(state, action)
            if type(pair) is not tuple or len(pair) != 2:
                raise TypeError(f"`step` must return (state, answer), not {pair!r:.80}")
            return self.spec.step_type(state, action, pair[1], pair[0], self.scope)
        except Exception as error:
            raise Mismatch("model", [], error=explain(error)) from None

    def objection(self, state: Hashable, action: Any) -> str | None:
        if self.spec.staging:
            return self.spec.staging.objection(self.scope, state, action)
        return (
            None if any(self.is_same(action, it) for it in self.enabled(state)) else "it is not enabled now"
        )

    def obstacle(self, state: Hashable, action: Any) -> str | None:
        """The model's own objection. It may be ahead of the implementation, or that may be at fault."""
        objection = self.objection(state, action)
        return None if isinstance(objection, Unaccepted) else objection

    def as_observed(self, step: Any, answer: Any, observed: Any) -> Any:
        """The step as the implementation took it, for the rules to judge."""
        spec, after = self.spec, observed
        if spec.with_observed:
            after = spec.with_observed(step.after, observed)
        elif spec.observable:
            known = fields_of(step.after) or {}
            same = {name: it for name, it in (fields_of(observed) or {}).items() if name in known}
            after = replaced(step.after, same) if is_record(step.after) else step.after
        return spec.step_type(step.before, step.action, answer, after, self.scope)

    def describe(self, step: Any) -> tuple[str, str, str]:
        """Who did what, with which answer."""
        if self.spec.describe:
            return self.spec.describe(step)
        return "", show_named(step.action), "" if step.answer is None else show_named(step.answer)

    def shown(self, state: Any) -> Any:
        return self.spec.shown(state) if self.spec.shown else state


def _bound(function: Callable[..., Any], scope: Any) -> Callable[..., Any]:
    """Python calls a method more quickly than a `partial`."""
    return partial(function, scope) if scope is None else MethodType(function, scope)


def machines(spec: Spec[Any], *groups: Sequence[Any]) -> list[Machine]:
    return [Machine(spec, it) for group in groups for it in group] if spec.scopes else [Machine(spec)]


def by_name(spec: Spec[Any]) -> dict[str, Machine]:
    return {it.name: it for it in machines(spec, spec.scopes, spec.deep_scopes, spec.fuzz_scopes)}
