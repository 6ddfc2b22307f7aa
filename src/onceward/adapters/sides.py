"""Temporary: an old side behind the adapter interface."""

from contextlib import ExitStack
from copy import copy
from typing import Any

from onceward.spec import Spec
from onceward.spec.machine import Machine


def pair_of(take: Any) -> Any:
    return lambda scope, state, action: ((step := take(scope, state, action)).after, step.answer)


class Live:
    def __init__(self, spec: Spec[Any], open_side: Any, scope: Any):
        self._machine, self._stack = Machine(spec, scope), ExitStack()
        self._side = self._stack.enter_context(open_side(scope))
        self._state = self._seen = self._machine.initial()

    def apply(self, action: Any) -> Any:
        step = self._machine.step(self._state, action)
        self._side, taken = self._side.take(step)
        self._state, self._seen = step.after, taken.after
        return taken.answer

    def observe(self) -> Any:
        return self._seen

    def close(self) -> None:
        self._stack.close()


class Forked:
    def __init__(self, spec: Spec[Any], start: Any, scope: Any):
        self._machine, self._side = Machine(spec, scope), start(scope)
        self._state = self._seen = self._machine.initial()

    def apply(self, action: Any) -> Any:
        return Live.apply(self, action)  # type: ignore[arg-type]

    def observe(self) -> Any:
        return self._seen

    def __copy__(self) -> "Forked":
        other = object.__new__(Forked)
        other.__dict__ = copy(self.__dict__)
        return other
