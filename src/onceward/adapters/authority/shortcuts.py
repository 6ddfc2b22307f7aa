"""What makes the search quick. Each half of a step is a pure function, and most are met again and again.

Equal values are made one object, so a half that has been worked out is found by its arguments' identities.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from onceward.model import authority as model
from onceward.model.authority.actions import Action, Issue, Scope
from onceward.model.authority.state import Answer, Attempt, Permit, Subject, World, Writer
from onceward.model.authority.transitions.machine import Decision, decide, remember
from onceward.model.authority.values import Table

Result = TypeVar("Result")
MOST_REMEMBERED = 65_536


def by_identity(function: Callable[..., Result]) -> Callable[..., Result]:
    """A cache that neither hashes its arguments nor compares them. It keeps them, so no id is used again."""
    known: dict[tuple[int, ...], tuple[Result, object]] = {}

    def cached(*arguments: object) -> Result:
        if (found := known.get(key := tuple(map(id, arguments)))) is None:
            if len(known) == MOST_REMEMBERED:
                known.clear()
            found = known[key] = function(*arguments), arguments
        return found[0]

    return cached


@lru_cache(MOST_REMEMBERED, typed=True)
def one(value: Any) -> Any:
    """The first that was seen of all that are equal to it."""
    return value


@by_identity
def _decide(subject: Subject, writer: Writer, action: Action) -> Decision:
    after, answer, attempt = decide(subject, writer, action)
    return Decision(after if after is subject else one(after), one(answer), attempt and one(attempt))


@by_identity
def _remember(scope: Scope, before: Table[Writer], *rest: Any) -> tuple[Table[Writer], frozenset[str]]:
    writers, readers = remember(scope, before, *rest)
    if writers is not before:
        writers = one(Table({name: one(it) for name, it in writers.items()}))
    return writers, one(readers)


@by_identity
def initial(scope: Scope) -> World:
    subject, writers, readers = model.initial(scope)
    return World(one(subject), one(writers), one(readers))


def enabled(scope: Scope, world: World) -> list[Action]:
    """The model makes each request once, and they are the most."""
    return [it if type(it) is Issue else one(it) for it in model.enabled(scope, world)]


def step(scope: Scope, world: World, action: Action) -> tuple[World, Answer]:
    """If nothing changes, it gives the very same world, which the search then need not look up."""
    after, answer = model.step(scope, world, action, _decide, _remember)
    is_idle = after.writers is world.writers and after == world
    return world if is_idle else after, answer


@by_identity
class _Projection(model.Step):
    """A step as far as it concerns the store and the writer who takes it. It has no `before` or `after`."""

    def __init__(
        self,
        action: Action,
        answer: Answer,
        old: Subject,
        new: Subject,
        permit: Permit | None,
        attempt: Attempt | None,
    ):
        self.action, self.answer, self.old, self.new = action, answer, old, new
        self.writer, self.permit, self.attempt = getattr(action, "writer", None), permit, attempt


def projection(step: model.Step) -> model.Step:
    return _Projection(step.action, step.answer, step.old, step.new, step.permit, step.attempt)
