"""What makes the search quick. Most of its steps differ from an earlier one only in what bystanders hold."""

from functools import lru_cache

from onceward.model import authority as model
from onceward.model.authority.actions import Action, Scope
from onceward.model.authority.state import Answer, World
from onceward.model.authority.transitions.machine import decide

# The store's part of a step is a pure function that sees no bystander, so it is worked out once.
_decide = lru_cache(16_384)(decide)


def step(scope: Scope, world: World, action: Action) -> tuple[World, Answer]:
    """If nothing changes, it gives the very same world, which the search then need not look up."""
    after, answer = model.step(scope, world, action, _decide)
    is_idle = after.writers is world.writers and after == world
    return world if is_idle else after, answer


class Projection(model.Step):
    """A step as far as it concerns the store and the writer who takes it. It has no `before` or `after`."""

    def __init__(self, step: model.Step):
        self._key = step.action, step.answer, step.old, step.new, step.permit, step.attempt
        self.action, self.answer, self.old, self.new, self.permit, self.attempt = self._key
        self.writer = step.writer
        self._hash = hash((self.action, self.old, self.permit, self.attempt))  # The rest follows from these.

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Projection) and self._key == other._key
