"""Explores two models side by side, for as long as they agree.

Only what is enabled and what is answered are compared, so a refactoring shows no difference.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple

from attrs import Factory, define, frozen

from onceward.spec.machine import Machine, by_name
from onceward.spec.mismatch import Mismatch
from onceward.spec.outcomes import Row, row_of
from onceward.spec.plain import action_to_plain
from onceward.spec.plan import Plan
from onceward.spec.scenario import headline
from onceward.spec.values import Difference, show
from onceward.tooling.diff.earlier import Earlier, earlier
from onceward.tooling.diff.forms import differences_between, paired
from onceward.tooling.diff.revision import Revision

NOT_ENABLED = "not enabled"
Verb = Literal["gained", "lost", "changed"]


@frozen
class Behaviour:
    """One kind of difference, with the shortest trace to it."""

    verb: Verb
    layer: str
    scope: str
    kind: str
    was: str
    now: str
    rows: list[Row] = Factory(list)
    differences: list[Difference] = Factory(list)  # Earlier and today.
    rules: list[str] = Factory(list)

    @property
    def key(self) -> tuple[str, ...]:
        return self.layer, self.kind, self.was, self.now


class Job(NamedTuple):
    plan: Plan
    revision: Revision
    reference: str
    spec: str
    earlier_spec: str
    scope: str


@define
class Comparison:
    spec: str
    scope: str
    states: int = 0
    unfinished: str = ""  # Why.
    behaviours: dict[tuple[str, ...], Behaviour] = Factory(dict)


def compare(job: Job, go_on: Callable[[], bool]) -> Comparison:
    now = by_name(next(it.spec for it in job.plan.pairs if it.spec.name == job.spec))[job.scope]
    modules = earlier(job.revision, job.reference)
    search = _Search(by_name(modules.specs[job.earlier_spec])[job.scope], modules, now, go_on)
    try:
        search.found.unfinished = search.run(job.plan.max_states)
    except Mismatch as mismatch:
        search.found.unfinished = f"a model failed: {mismatch.error}"
    return search.found


class _Search:
    def __init__(self, then: Machine, modules: Earlier, now: Machine, go_on: Callable[[], bool]):
        self._then, self._modules, self._now, self._go_on = then, modules, now, go_on
        self.found = Comparison(now.spec.name, now.name)
        self._pairs: list[tuple[Any, Any]] = []  # One model may tell states apart that the other does not.
        self._parents: list[tuple[int, Any]] = []
        self._seen: set[Hashable] = set()

    def run(self, max_states: int) -> str:
        """Returns why it stopped early, if it did."""
        with self._modules:
            first = self._then.initial()
        self._reach(first, self._now.initial(), 0, None)
        for at, (old, new) in enumerate(self._pairs):  # The list grows as it is walked.
            if len(self._pairs) > max_states:
                return f"stopped at the bound of {max_states:,} states"
            if at % 64 == 0 and not self._go_on():
                return "time ran out"
            self._visit(at, old, new)
        return ""

    def _reach(self, old: Any, new: Any, parent: int, action: Any) -> None:
        try:
            key = self._then.key(old), self._now.key(new)
            if key in self._seen:
                return
        except Exception as error:  # Most often, a state that holds a list or a dict.
            raise Mismatch("model", [], error=f"{type(error).__name__}: {error}") from None
        self._seen.add(key)
        self._pairs.append((old, new))
        self._parents.append((parent, action))
        self.found.states += 1

    def _visit(self, at: int, old: Any, new: Any) -> None:
        with self._modules:
            old_actions = self._then.enabled(old)
            old_steps = [self._earlier_step(old, it) for it in old_actions]
        actions = self._now.enabled(new)
        both, lost, gained = paired(old_actions, actions)
        for was, number in both:
            then, step = old_steps[was], self._now.step(new, actions[number])
            if isinstance(then, str):
                self._note(at, "changed", step, then, _summary(step.answer))
                continue
            if found := differences_between(then.answer, step.answer):
                verb = _verb(_is_refusal(then.answer), _is_refusal(step.answer))
                self._note(at, verb, step, _summary(then.answer), _summary(step.answer), found)
            else:
                self._reach(then.after, step.after, at, step.action)
        for number in gained:
            step = self._now.step(new, actions[number])
            self._note(at, "gained", step, NOT_ENABLED, _summary(step.answer) or "enabled")
        for then in (old_steps[it] for it in lost if not isinstance(old_steps[it], str)):
            self._note(at, "lost", then, _summary(then.answer) or "enabled", NOT_ENABLED)

    def _earlier_step(self, old: Any, action: Any) -> Any:
        """Or else how it failed, which the change may well have mended."""
        try:
            return self._then.step(old, action)
        except Mismatch as mismatch:
            self._go_on()  # If it never ended, the next may not either.
            return (mismatch.error or "").partition(":")[0]

    def _note(
        self, at: int, verb: Verb, step: Any, was: str, now: str, found: Sequence[Difference] = ()
    ) -> None:
        spec, found = self._now.spec, list(found) if was == now else []
        fields = sorted({".".join(it.path.split(".")[:2]) for it in found} - {""})
        kind = _kind(step) + f" ({', '.join(fields)})" * bool(fields)
        if (spec.name, kind, was, now) in self.found.behaviours:
            return
        if now == NOT_ENABLED:
            with self._modules:
                last = Row(*self._then.describe(step)[:2], f"({NOT_ENABLED})", [])
        else:
            last = row_of(self._now, step)
        words = [word for it in found for word in it.path.split(".")] or [was, now]
        rules = spec.book.answering_for(words)
        behaviour = Behaviour(
            verb, spec.name, self._now.name, kind, was, now, [*self._rows_to(at), last], found, rules
        )
        self.found.behaviours[behaviour.key] = behaviour

    def _rows_to(self, at: int) -> list[Row]:
        rows = []
        while at:
            at, action = self._parents[at]
            rows.append(row_of(self._now, self._now.step(self._pairs[at][1], action)))
        return rows[::-1]


def _kind(step: Any) -> str:
    """What is done, and to which operation if the action is about one."""
    operation = getattr(step.action, "operation", None) or getattr(step, "operation", None)
    return f"{show(action_to_plain(step.action)['do'])} {getattr(operation, 'name', '')}".strip()


def _summary(answer: Any) -> str:
    """The word for an answer. A number or the like has none, since each would be a kind of its own."""
    word = headline(answer)
    word = word[0] if isinstance(word, list) and word else word
    return str(word) if isinstance(word, str | bool) else ""


def _is_refusal(answer: Any) -> bool:
    return bool(getattr(answer, "code", None) or getattr(answer, "fault", None))


def _verb(was_refused: bool, is_refused: bool) -> Verb:
    return "changed" if was_refused == is_refused else "gained" if was_refused else "lost"
