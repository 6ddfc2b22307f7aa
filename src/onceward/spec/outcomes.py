"""What each piece of checking comes back with, as plain data that crosses between processes."""

from collections import Counter
from collections.abc import Callable
from textwrap import shorten
from typing import Any, Literal

from attrs import Factory, asdict, define, field, frozen

from onceward.spec import scenario
from onceward.spec.machine import Machine, by_name
from onceward.spec.mismatch import Culprit
from onceward.spec.moves import Route
from onceward.spec.rules import reasons
from onceward.spec.shrink import Failure, attempt, shrink
from onceward.spec.target import Target
from onceward.spec.values import Difference, differences, show_named

Stage = Literal["explore", "fuzz", "simulate", "prove"]


@frozen
class Row:
    who: str
    did: str
    answer: str
    changed: list[Difference]  # Before and after.


@frozen
class Violation:
    culprit: Culprit
    rules: list[str]
    rows: list[Row] = Factory(list)
    kernel_answer: str | None = None  # To the last step.
    differences: list[Difference] = Factory(list)  # Model and implementation.
    error: str | None = None
    trace: str | None = None  # As a scenario file.
    actions: list[Any] = field(factory=list, repr=False)  # The model's own, from the initial state.
    note: str | None = None

    def title(self, called: str = "implementation") -> str:
        """The rules that are broken, or else what went wrong. `called` is the implementation's name."""
        if self.rules:
            return ", ".join(self.rules)
        if self.error:
            return f"the {self.who(called)} failed: {shorten(self.error, 60, placeholder='...')}"
        paths = [it.path or "the state" for it in self.differences]
        return f"the model and the {called} differ in {', '.join(paths[:3])}{', ...' * (len(paths) > 3)}"

    def who(self, called: str) -> str:
        return {"kernel": called, "either": "check"}.get(self.culprit, self.culprit)

    def as_json(self) -> dict[str, Any]:
        return asdict(self, filter=lambda attribute, _: attribute.name != "actions")


@define
class Outcome:
    stage: Stage
    spec: str
    name: str  # Of the scope or the contract.
    bounds: str = ""
    complete: bool = False
    states: int = 0
    steps: int = 0
    depth: int = 0
    seconds: float = 0
    witnessed: Counter[str] = Factory(Counter)
    coverage: Counter[str] = Factory(Counter)
    corpus: list[Route] = Factory(list)  # What a round of fuzzing hands on.
    rules: tuple[str, ...] = ()  # Those that a contract answers for.
    is_inductive: bool = False  # The contract proves its rules for every history, and not of one decision.
    answers_only: bool = False  # The adapter cannot observe.
    note: str = ""  # Why it is not complete.
    has_failed: bool = False  # Set at once, while the violation is still being cut down.
    violation: Violation | None = None

    @property
    def proof(self) -> str:
        return "confirmed" if self.complete else "refuted" if self.violation else "inconclusive"


# Called now and then with the figures so far. Returns whether to go on.
OnProgress = Callable[[Outcome], bool]


def row_of(machine: Machine, step: Any) -> Row:
    return Row(
        *machine.describe(step), list(differences(machine.shown(step.before), machine.shown(step.after)))
    )


def violation_of(target: Target, failure: Failure) -> Violation:
    machine, found = target.machine, failure.mismatch
    rows = [row_of(machine, step) for step in failure.steps]
    lines = [scenario.Line(step.action, scenario.headline(step.answer)) for step in failure.steps]
    for action in failure.last:
        rows.append(row_of(machine, found.step) if found.step else Row("", show_named(action), "", []))
        # A model that is at fault is no guide to what the answer should be.
        is_sound = found.step and found.culprit == "kernel"
        lines.append(scenario.Line(action, scenario.headline(found.step.answer) if is_sound else None))
    title = f"Counterexample to {', '.join(found.rules)}" if found.rules else "Counterexample"
    trace = scenario.dump(
        scenario.Scenario(title, machine, lines), stands_alone=_stands_alone(target, failure)
    )
    answer = _answer_in(machine, found.actual_step) if found.actual_step else None
    note = reasons(machine.spec.book, found.rules, found.actual_step or found.step)
    return Violation(
        found.culprit, found.rules, rows, answer, found.differences, found.error, trace, failure.actions, note
    )


def _stands_alone(target: Target, failure: Failure) -> bool:
    """Whether a scenario's set-up says all that the failure needs of its scope."""
    spec, scope = target.machine.spec, target.machine.scope
    if spec.staging is None or all(it.scope != scope for it in by_name(spec).values()):
        return True
    try:
        staged = Machine(spec, spec.staging.scope_of(spec.staging.setup_of(scope)))
        state = staged.initial()
        for step in failure.steps:
            if staged.obstacle(state, step.action):
                return False
            if (again := staged.step(state, step.action)).answer != step.answer:
                return False
            state = again.after
        if any(staged.obstacle(state, it) for it in failure.last):
            return False
    except Exception:  # The kernel, which vets a set-up, may be what is at fault.
        return False
    return failure.mismatch.culprit != "model" or bool(
        attempt(Target(staged, only=target.only), failure.actions)
    )


def _answer_in(machine: Machine, actual_step: Any) -> str:
    try:
        return machine.describe(actual_step)[2]
    except Exception:  # It is of no shape that the model gives.
        return show_named(actual_step.answer)


def shortest_violation(
    target: Target, failure: Failure, outcome: Outcome, on_progress: OnProgress
) -> Violation:
    outcome.has_failed = True
    on_progress(outcome)
    return violation_of(target, shrink(target._replace(on_attempt=lambda: on_progress(outcome)), failure))
