"""What makes the search quick. Most of its steps differ from an earlier one only in what bystanders hold."""

from functools import lru_cache, partial

from onceward.model import authority as model
from onceward.model.authority.transitions.machine import decide

# The store's part of a step is a pure function that sees no bystander, so it is worked out once.
step = partial(model.step, decide=lru_cache(16_384)(decide))


class Projection(model.Step):
    """A step as far as it concerns the store and the writer who takes it. It has no `before` or `after`."""

    def __init__(self, step: model.Step):
        self._key = step.action, step.answer, step.old, step.new, step.permit, step.attempt
        self.action, self.answer, self.old, self.new, self.permit, self.attempt = self._key
        self.writer = step.writer

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Projection) and self._key == other._key
