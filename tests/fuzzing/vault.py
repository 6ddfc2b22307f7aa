"""A spec of a user's, with a fault that walks at random would not find: a vault with a long combination."""

from typing import NamedTuple

from onceward.spec import Spec

COMBINATION = (3, 1, 4, 1, 5, 0, 2, 6, 5, 3, 5, 7)


class Dial(NamedTuple):
    digit: int


def step(right, action):
    if right == len(COMBINATION):
        return 0, "open"
    return (right + 1 if action.digit == COMBINATION[right] else 0), "shut"


def vault():
    return Spec("vault", initial=0, enabled=lambda right: [Dial(it) for it in range(8)], step=step)


spec = vault()


class Sound:
    right = 0

    def apply(self, action):
        self.right, answer = step(self.right, action)
        return answer


class Jammed(Sound):
    def apply(self, action):
        return super().apply(action).replace("open", "jammed")
