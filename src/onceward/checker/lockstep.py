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
        self._judge(step)
        if side is None:
            return step, None
        try:
            side, taken = side.take(step)
        except Exception as error:
            words = [getattr(error, "code", None), getattr(step.answer, "code", None)]
            raise Fault("kernel", self._layer.rules_for(words), step, error=explain(error)) from None
        if taken is not step and (taken.answer != step.answer or taken.after != step.after):
            raise self._disagreement(self._rules[type(action)], step, taken)
        return step, side

    def _judge(self, step: Step) -> None:
        for rule in self._unsettled(step):
            try:
                if not rule.invariant(step):
                    raise Fault("model", _broken(self._rules[type(step.action)], step), step)
                if rule.witness(step):
                    self.witnessed[rule.id] += 1
            except Fault:
                raise
            except Exception as error:
                raise Fault("model", [rule.id], step, error=explain(error)) from None

    def _unsettled(self, step: Step) -> list[Rule[Any]]:
        return self._rules[type(step.action)]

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


class RememberingJudge(Judge):
    """For a search, in which most steps differ from an earlier one only in what the bystanders hold.

    A rule is a pure function. If it holds of a close-up, without reading the rest, it holds of every step
    that has that close-up. Any other rule is put to the whole step, every time.
    """

    def __init__(self, layer: Layer, scope: Scope, only: frozenset[str] = frozenset()):
        super().__init__(layer, scope, only)
        self._verdicts: dict[Hashable, tuple[list[str], list[Rule[Any]]]] = {}

    def _unsettled(self, step: Step) -> list[Rule[Any]]:
        if self._layer.close_up is None:
            return super()._unsettled(step)
        close_up = self._layer.close_up(step)
        if (verdict := self._verdicts.get(close_up)) is None:
            verdict = self._verdicts[close_up] = _settle(super()._unsettled(step), close_up)
        for rule_id in verdict[0]:
            self.witnessed[rule_id] += 1
        return verdict[1]


def _settle(rules: list[Rule[Any]], close_up: Hashable) -> tuple[list[str], list[Rule[Any]]]:
    """The rules that hold and are witnessed, and those of which the close-up does not show that they hold."""
    witnessed, unsettled = [], []
    for rule in rules:
        try:
            if not rule.invariant(close_up):
                unsettled.append(rule)
            elif rule.witness(close_up):
                witnessed.append(rule.id)
        except Exception:  # It read the rest, or has a fault that the whole step will show again.
            unsettled.append(rule)
    return witnessed, unsettled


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
