"""What each piece of checking comes back with, as plain data that crosses between processes."""

from collections import Counter
from collections.abc import Callable
from typing import Literal

from attrs import Factory, define, frozen

from onceward.checker import scenario
from onceward.checker.differences import Difference, differences
from onceward.checker.layer import Layer, Step
from onceward.checker.lockstep import Culprit
from onceward.checker.replay import Failure, Trial, shrink

Stage = Literal["explore", "fuzz", "prove"]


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
    differences: list[Difference] = Factory(list)  # Model and kernel.
    error: str | None = None
    trace: str | None = None  # As a scenario file.


@define
class Outcome:
    stage: Stage
    layer: str
    name: str  # Of the scope or the contract.
    bounds: str = ""
    complete: bool = False
    states: int = 0
    steps: int = 0
    depth: int = 0
    seconds: float = 0
    witnessed: Counter[str] = Factory(Counter)
    coverage: Counter[str] = Factory(Counter)
    rules: tuple[str, ...] = ()  # Those that a contract answers for.
    note: str = ""  # Why it is not complete.
    has_failed: bool = False  # Set at once, while the violation is still being cut down.
    violation: Violation | None = None


# Called now and then with the figures so far. Returns whether to go on.
Pulse = Callable[[Outcome], bool]


def row_of(layer: Layer, step: Step) -> Row:
    return Row(*layer.describe(step), list(differences(layer.stored(step.before), layer.stored(step.after))))


def violation_of(trial: Trial, failure: Failure) -> Violation:
    layer, fault = trial.layer, failure.fault
    rows = [row_of(layer, step) for step in failure.steps]
    cues = [scenario.Cue(step.action, scenario.headline(step.answer)) for step in failure.steps]
    if failure.action is not None:
        rows.append(row_of(layer, fault.step) if fault.step else Row("", repr(failure.action), "", []))
        # A model that is at fault is no guide to what the answer should be.
        sound = fault.step and fault.culprit == "kernel"
        cues.append(
            scenario.Cue(
                failure.action, scenario.headline(fault.step.answer) if sound and fault.step else None
            )
        )
    title = f"Counterexample to {', '.join(fault.rules)}" if fault.rules else "Counterexample"
    trace = scenario.dump(scenario.Scenario(title, layer, trial.scope, cues)) if cues else None
    kernel_answer = layer.describe(fault.kernel_step)[2] if fault.kernel_step else None
    return Violation(fault.culprit, fault.rules, rows, kernel_answer, fault.differences, fault.error, trace)


def shortest_violation(trial: Trial, failure: Failure, outcome: Outcome, pulse: Pulse) -> Violation:
    outcome.has_failed = True
    pulse(outcome)
    return violation_of(trial, shrink(trial._replace(on_attempt=lambda: pulse(outcome)), failure))
