"""Explores two models side by side. Only answers are compared, so a refactoring shows no difference."""

import gc
import time
from collections import Counter
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, define, frozen

from onceward.spec import progress
from onceward.spec.declarations import Layer, Step
from onceward.spec.graph import Graph
from onceward.spec.oracle import Fault, explain
from onceward.spec.outcomes import Row, Violation, row_of, violation_of
from onceward.spec.plain import to_plain
from onceward.spec.scenario import headline
from onceward.spec.shrink import Failure, Trial
from onceward.spec.values import Difference, differences
from onceward.tooling.diff.earlier import Earlier, UnknownThenError
from onceward.tooling.specs import LAYERS

MAX_STATES = 300_000  # A weakened model may have no end.
PARTED = object()  # In place of the earlier model's state, once the two have answered differently.

_plain = lru_cache(8192)(to_plain)


@frozen
class Behaviour:
    """One kind of difference, with the shortest trace to it."""

    verb: Literal["gained", "lost", "changed"]
    layer: str
    scope: str
    kind: str
    was: str
    now: str
    rows: list[Row]
    differences: list[Difference]  # Earlier and today.
    rules: list[str]

    @property
    def key(self) -> tuple[str, ...]:
        return self.layer, self.kind, self.was, self.now


@define
class Comparison:
    layer: str
    scope: str
    states: int = 0
    complete: bool = False
    behaviours: dict[tuple[str, ...], Behaviour] = Factory(dict)
    violation: Violation | None = None
    witnessed: Counter[str] = Factory(Counter)


def compare(layer_name: str, scope_name: str, folder: Path, deadline: float | None) -> Comparison:
    gc.disable()
    layer = LAYERS[layer_name]
    return _Search(Trial(layer, layer.scope(scope_name), "model"), Earlier(layer, folder)).run(deadline)


class _Search:
    """Today's model is followed everywhere, for its invariants. The earlier one keeps up while they agree."""

    def __init__(self, trial: Trial, earlier: Earlier):
        self._trial, self._earlier, self._judge = trial, earlier, trial.judge()
        self._graph = Graph(trial.layer, trial.scope)
        self._found = Comparison(trial.layer.name, trial.scope.name, witnessed=self._judge.witnessed)

    def run(self, deadline: float | None) -> Comparison:
        layer, scope, graph, found = self._trial.layer, self._trial.scope, self._graph, self._found
        try:
            self._old_scope = self._earlier.recast(scope)
            olds: list[Hashable] = [self._earlier.initial(self._old_scope)]
        except UnknownThenError:
            olds = [PARTED]
        for at, state in enumerate(graph.states):  # The list grows as it is walked.
            if at >= MAX_STATES or (deadline and time.time() > deadline):
                return found
            found.states, old, olds[at] = len(graph.states), olds[at], None
            if old is PARTED and found.violation:
                continue
            for action in layer.actions(scope, state):
                step = self._take(at, action)
                after = PARTED if old is PARTED or step is None else self._follow(at, old, step)
                if step and graph.add(at, step):
                    olds.append(after)
        found.violation = found.violation or progress.violation(graph, frozenset())
        found.complete = True
        return found

    def _take(self, at: int, action: Any) -> Step | None:
        try:
            return self._judge.take(self._graph.states[at], None, action)[0]
        except Fault as fault:
            if not self._found.violation:
                self._found.violation = violation_of(
                    self._trial, Failure(self._graph.steps_to(at), action, fault)
                )
            return fault.step

    def _follow(self, at: int, old: Hashable, step: Step) -> Hashable:
        try:
            then = self._earlier.step(self._old_scope, old, self._earlier.recast(step.action))
        except Exception as error:
            self._note(
                at, step, None, "not possible" if isinstance(error, UnknownThenError) else explain(error)
            )
            return PARTED
        if _plain(then.answer) == _plain(step.answer):
            return then.after  # type: ignore[no-any-return]
        self._note(at, step, then.answer, headline(then.answer) or "")
        # An answer that changed nothing on either side leaves them in step.
        return old if then.after == old and step.after == step.before else PARTED

    def _note(self, at: int, step: Step, old_answer: Any, was: str) -> None:
        layer, now = self._trial.layer, headline(step.answer) or ""
        found = list(differences(_plain(old_answer), _plain(step.answer))) if was == now else []
        kind = " ".join(
            filter(None, [type(step.action).__name__, getattr(getattr(step, "operation", None), "name", "")])
        )
        fields = sorted({".".join(it.path.split(".")[:2]) for it in found})
        kind += f" ({', '.join(fields)})" if fields else ""
        if (layer.name, kind, was, now) not in self._found.behaviours:
            refused_then, refused_now = (
                old_answer is None or _is_refusal(old_answer),
                _is_refusal(step.answer),
            )
            behaviour = Behaviour(
                "changed" if refused_then == refused_now else "gained" if refused_then else "lost",
                layer.name,
                self._trial.scope.name,
                kind,
                was,
                now,
                [row_of(layer, it) for it in [*self._graph.steps_to(at), step]],
                found,
                _rules_behind(layer, [was, now], found),
            )
            self._found.behaviours[behaviour.key] = behaviour


def _is_refusal(answer: Any) -> bool:
    return bool(getattr(answer, "code", None) or getattr(answer, "fault", None))


def _rules_behind(layer: Layer, headlines: list[str], found: list[Difference]) -> list[str]:
    codes = [word for word in headlines if "-" in word or "_" in word]
    return layer.rules_for(codes + [word for it in found for word in it.path.split(".")])
