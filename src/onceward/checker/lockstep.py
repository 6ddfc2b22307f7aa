"""One step on the model and on the kernel, judged."""

import traceback
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Literal

from attrs import define, field

from onceward.checker.differences import Difference, differences
from onceward.checker.layer import Layer, Scope, Side, Step
from onceward.model.rules import Rule

Culprit = Literal["model", "kernel", "either"]


@define(eq=False)
class Fault(Exception):
    """A step broke a rule, or model and kernel disagreed about it, or one of them raised."""

    culprit: Culprit
    rules: list[str]
    step: Step | None = None
    kernel_step: Step | None = None
    differences: list[Difference] = field(factory=list)
    error: str | None = None


class Judge:
    def __init__(self, layer: Layer, scope: Scope, only: frozenset[str] = frozenset()):
        """With `only`, no other rule's invariant is checked."""
        self._layer, self._scope = layer, scope
        rules = [rule for rule in layer.book.rules.values() if rule.id in only or not only]
        self._rules = {
            kind: [it for it in rules if kind in it.on or not it.on] for kind in layer.action_types
        }
        self.witnessed: Counter[str] = Counter()

    def take(self, state: Hashable, side: Side | None, action: Any) -> tuple[Step, Side | None]:
        """Raises `Fault`. With no side, the model is judged alone."""
        try:
            step = self._layer.step(self._scope, state, action)
        except Exception as error:
            raise Fault("model", [], error=explain(error)) from None
        rules = self._rules[type(action)]
        for rule in rules:
            try:
                if not rule.invariant(step):
                    raise Fault("model", _broken(rules, step), step)
                if rule.witness(step):
                    self.witnessed[rule.id] += 1
            except Fault:
                raise
            except Exception as error:
                raise Fault("model", [rule.id], step, error=explain(error)) from None
        if side is None:
            return step, None
        try:
            side, taken = side.take(step)
        except Exception as error:
            words = [getattr(error, "code", None), getattr(step.answer, "code", None)]
            raise Fault("kernel", self._layer.rules_for(words), step, error=explain(error)) from None
        if taken is not step and (taken.answer != step.answer or taken.after != step.after):
            raise self._disagreement(rules, step, taken)
        return step, side

    def _disagreement(self, rules: list[Rule[Any]], step: Step, taken: Step) -> Fault:
        found = [*differences(step.answer, taken.answer, "answer"), *differences(step.after, taken.after)]
        # Where the answers part, the rule behind the model's comes first: it is the one that was skipped.
        skipped = self._layer.rules_for([it.left for it in found if it.path.startswith("answer")])
        # A kernel that was set up differently has broken nothing, though its first step would seem to.
        stored, initial = self._layer.stored, self._layer.initial(self._scope)
        from_the_start = (
            step.before == initial and stored(step.after) == stored(initial) and taken.answer == step.answer
        )
        if not from_the_start and (broken := _broken(rules, taken)):
            return Fault("kernel", list(dict.fromkeys(skipped + broken)), step, taken, found)
        # No invariant forbids what the kernel did, so name the rules that speak of what differs.
        invoked = self._layer.rules_for(
            [it.right for it in found if it.path in ("answer.code", "answer.fault")]
        )
        names = [next(filter(self._is_spoken_of, reversed(it.path.split("."))), None) for it in found]
        return Fault(
            "either",
            list(dict.fromkeys(skipped + invoked)) or self._layer.rules_for(names),
            step,
            taken,
            found,
        )

    def _is_spoken_of(self, word: str) -> bool:
        return bool(self._layer.rules_for([word]))


def _broken(rules: list[Rule[Any]], step: Step) -> list[str]:
    broken = []
    for rule in rules:
        try:
            if not rule.invariant(step):
                broken.append(rule.id)
        except (
            Exception
        ):  # The step is already known to be at fault, and may be too odd for this rule to read.
            continue
    return broken


def explain(error: BaseException) -> str:
    """The exception, and the last place in this package that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "onceward" in Path(frame.filename).parts]
    place = ""
    if ours:
        file = ours[-1].filename.rpartition("onceward/")[2]
        place = f" (in {ours[-1].name}, {file}:{ours[-1].lineno})"
    return f"{type(error).__name__}: {error}{place}"
