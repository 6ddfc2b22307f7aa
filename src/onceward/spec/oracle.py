"""One step on the model and on the implementation, judged."""

from collections import Counter
from collections.abc import Awaitable, Hashable, Iterator
from typing import Any

from onceward.spec import reading
from onceward.spec.decisions import deciding_otherwise, states_its_codes, verdict_of
from onceward.spec.declarations import Adapter
from onceward.spec.machine import Machine
from onceward.spec.mismatch import AdapterError, Mismatch, explain
from onceward.spec.rules import Rule
from onceward.spec.values import Difference, differences, is_record


class Oracle:
    def __init__(self, machine: Machine, only: frozenset[str] = frozenset()):
        """With `only`, no other rule's invariant is checked."""
        self._machine, self._book = machine, machine.spec.book
        self._observable = machine.spec.observable or (lambda state: state)
        self.chosen = [rule for rule in self._book.rules.values() if rule.id in only or not only]
        self._by_kind: dict[type, list[Rule[Any]]] = {}
        self._kinds_of_answer: set[type] = set()
        self.witnessed: Counter[str] = Counter()

    def take(self, state: Hashable, adapter: Adapter | None, action: Any) -> Any:
        """The model's step. Raises `Mismatch`. With no adapter, the model is judged alone."""
        step = self._machine.step(state, action)
        self.judge(step)
        if adapter is not None:
            self.compare(step, adapter)
        return step

    def compare(self, step: Any, adapter: Any) -> None:
        """Has the implementation take the model's step."""
        is_same = self._machine.is_same
        try:
            answer = adapter.apply(step.action)
            if not is_same(answer, step.answer):
                self._kinds_of_answer |= {type(step.answer)} if is_record(step.answer) else set()
                answer = reading.read_answer(answer, step.answer, self._kinds_of_answer)
            expected = self._observable(step.after)
            observed = self._observed(adapter, expected)
            if is_same(answer, step.answer):
                if observed is expected:
                    return
                _refuse_a_forgotten_field(adapter, expected, observed)
        except (Exception, SystemExit) as error:
            raise self._failure(error, step, (step.answer, self._observable(step.after))) from None
        found = [*differences(step.answer, answer, "answer"), *differences(expected, observed)]
        raise self._disagreement(step, answer, observed, found)

    def compare_at_the_start(self, adapter: Adapter) -> None:
        """One that was set up differently has broken no invariant, though its first step would seem to."""
        expected = self._observable(self._machine.initial())
        try:
            if (observed := self._observed(adapter, expected)) is expected:
                return
            _refuse_a_forgotten_field(adapter, expected, observed)
        except Exception as error:
            raise self._failure(error, None, expected) from None
        raise Mismatch("either", [], differences=list(differences(expected, observed)))

    def judge(self, step: Any) -> None:
        for rule in self._unsettled(step):
            try:
                if (verdict := rule.invariant(step)) is not True and not holds(verdict):
                    hint = f"{rule.id} gave None, and not True" if verdict is None else None
                    raise Mismatch("model", _broken(self._rules_on(step), step), step, error=hint)
                if (verdict := rule.witness(step)) and holds(verdict):
                    self.witnessed[rule.id] += 1
            except Mismatch:
                raise
            except Exception as error:
                raise Mismatch("model", [rule.id], step, error=explain(error)) from None

    def _observed(self, adapter: Adapter, expected: Any) -> Any:
        """`expected` itself if they agree, or if the adapter cannot observe."""
        is_same, observe = self._machine.is_same, getattr(adapter, "observe", None)
        if observe is None or is_same(observed := observe(), expected):
            return expected
        observed = reading.read_state(observed, expected)
        return expected if is_same(observed, expected) else observed

    def _rules_on(self, step: Any) -> list[Rule[Any]]:
        if (rules := self._by_kind.get(kind := type(step.action))) is None:
            rules = self._by_kind[kind] = [it for it in self.chosen if it.speaks_of(kind)]
        return rules

    def _unsettled(self, step: Any) -> list[Rule[Any]]:
        return self._rules_on(step)

    def _failure(self, error: BaseException, step: Any, expected: Any) -> Mismatch:
        """An exception is no rule's doing, unless it is a refusal with that rule's code."""
        if slip := str(error) if isinstance(error, AdapterError) else reading.left_out(error, expected):
            return Mismatch("adapter", [], step, error=slip)
        rules = self._book.answering_for([getattr(error, "code", None)])
        return Mismatch("kernel", rules, step, error=explain(error))

    def _disagreement(self, step: Any, answer: Any, observed: Any, found: list[Difference]) -> Mismatch:
        """A rule is named only if its decision differs, or its invariant fails of the implementation."""
        deciding = deciding_otherwise(self._book, step.answer, answer)
        try:
            actual = self._machine.as_observed(step, answer, observed)
        except Exception:  # It is too odd to be a step of this model.
            return Mismatch("either", deciding, step, None, found)
        # An adapter may test a rule on what the model leaves out, and observe a breach under the rule's id.
        reported = [name for it in found if (name := it.path.rpartition(".")[2]) in self._book.rules]
        if broken := _broken(self._rules_on(step), actual) or reported:
            return Mismatch("kernel", list(dict.fromkeys(deciding + broken)), step, actual, found)
        if not states_its_codes(self._book):
            spec = self._machine.spec
            answered = spec.step_type(step.before, step.action, answer, step.after, self._machine.scope)
            deciding = [it.id for it in self._rules_on(step) if _decides_otherwise(it, step, answered)]
        return Mismatch("either", deciding, step, actual, found)


class RememberingOracle(Oracle):
    """For a search, in which most steps differ from an earlier one only in what the bystanders hold.

    A rule is a pure function. If it holds of a projection, without reading the rest, it holds of every step
    that has that projection. Any other rule is put to the whole step, every time.
    """

    def __init__(self, machine: Machine, only: frozenset[str] = frozenset()):
        super().__init__(machine, only)
        self._project = machine.spec.projection
        self._verdicts: dict[Hashable, tuple[list[str], list[Rule[Any]]]] = {}

    def _unsettled(self, step: Any) -> list[Rule[Any]]:
        if self._project is None:
            return self._rules_on(step)
        projection = self._project(step)
        if (verdict := self._verdicts.get(projection)) is None:
            verdict = self._verdicts[projection] = _settle(self._rules_on(step), projection)
        for rule_id in verdict[0]:
            self.witnessed[rule_id] += 1
        return verdict[1]


def holds(verdict: object) -> bool:
    """Some slips give a value that is true to Python, whatever the step."""
    if verdict is True or not verdict:
        return verdict is True
    has_a_message = type(verdict) is tuple and isinstance(verdict[0], bool)
    if has_a_message or callable(verdict) or isinstance(verdict, Iterator | Awaitable):
        raise TypeError(f"a rule and its witness give True or False, not a {type(verdict).__name__}")
    return True


def _refuse_a_forgotten_field(adapter: Any, expected: Any, observed: Any) -> None:
    unstated = reading.left_at_default(adapter.observe, observed)
    causes = [
        next((path for path in unstated if f"{it.path}.".startswith(f"{path}.")), "")
        for it in differences(expected, observed)
    ]
    if causes and all(causes):
        raise AdapterError(f"the observed state leaves out `{min(causes)}`, which is compared")


def _settle(rules: list[Rule[Any]], projection: Hashable) -> tuple[list[str], list[Rule[Any]]]:
    """The rules that hold and are witnessed, and those that the projection does not settle."""
    witnessed, unsettled = [], []
    for rule in rules:
        try:
            if (verdict := rule.invariant(projection)) is not True and not holds(verdict):
                unsettled.append(rule)
            elif (verdict := rule.witness(projection)) and holds(verdict):
                witnessed.append(rule.id)
        except Exception:  # It read the rest, or has a fault that the whole step will show again.
            unsettled.append(rule)
    return witnessed, unsettled


def _broken(rules: list[Rule[Any]], step: Any) -> list[str]:
    return [rule.id for rule in rules if verdict_of(rule.invariant, step) is False]


def _decides_otherwise(rule: Rule[Any], step: Any, actual: Any) -> bool:
    """The model's step is this rule's hard case, and the implementation's is not."""
    return verdict_of(rule.witness, step) is True and verdict_of(rule.witness, actual) is False
