"""Plays a scenario on the model, on the kernel's pure steps, and through its public API."""

from collections.abc import Iterable
from typing import Any

from attrs import Factory, define

from onceward.checker.layer import Layer, Step
from onceward.checker.lockstep import Fault
from onceward.checker.outcomes import Row, Violation, row_of, violation_of
from onceward.checker.plain import to_plain
from onceward.checker.replay import Against, Failure, Trial
from onceward.checker.scenario import Scenario, ScenarioError, unmet


@define
class Playback:
    scenario: Scenario
    steps: list[Step] = Factory(list)
    rules: list[list[str]] = Factory(list)  # For each step, the rules behind its answer.
    violation: Violation | None = None
    surprise: str | None = None  # An expectation that was not met.
    cut_short: str | None = None
    faulty_step: Step | None = None

    @property
    def all_steps(self) -> list[Step]:
        return [*self.steps, self.faulty_step] if self.faulty_step else self.steps

    @property
    def rows(self) -> list[Row]:
        return [row_of(self.scenario.layer, step) for step in self.steps]

    @property
    def holds(self) -> bool:
        return not (self.violation or self.surprise)


def play(scenario: Scenario, *, model_only: bool = False, lenient: bool = False) -> Playback:
    """Raises `ScenarioError` at a step that cannot be taken.

    A lenient playback only asks whether a fault is still there. Mending the model may have changed the
    answers on the way to it, or closed that way altogether, and neither is held against it.
    """
    sides: tuple[Against, ...] = ("model",) if model_only else ("forked", "live")
    for against in sides:
        playback = _play(scenario, Trial(scenario.layer, scenario.scope, against), lenient)
        if not playback.holds:
            break
    return playback


def _play(scenario: Scenario, trial: Trial, lenient: bool) -> Playback:
    playback, judge, layer, action = Playback(scenario), trial.judge(), scenario.layer, None
    try:
        with trial.side() as side:
            state = layer.initial(scenario.scope)
            for action, expect, place in scenario.cues:
                if objection := layer.objection(scenario.scope, state, action):
                    playback.cut_short = f"{place}: cannot {type(action).__name__}: {objection}"
                    playback.cut_short += _last_refusal(playback.steps)
                    if lenient and playback.steps:
                        return playback
                    raise ScenarioError(playback.cut_short)
                earlier = judge.witnessed.copy()
                step, side = judge.take(state, side, action)
                state = step.after
                playback.steps.append(step)
                playback.rules.append(_behind(layer, step.answer, judge.witnessed - earlier))
                if not lenient and (problem := unmet(expect, step.answer)):
                    playback.surprise = f"{place}: {problem}"
                    return playback
    except Fault as fault:
        playback.faulty_step = fault.step
        playback.violation = violation_of(trial, Failure(playback.steps, action, fault))
        return playback
    if scenario.rule and not judge.witnessed[scenario.rule]:
        hard_case = layer.book.rules[scenario.rule].hard_case
        playback.surprise = f"no step reaches the hard case of {scenario.rule}: {hard_case}"
    return playback


def _last_refusal(steps: list[Step]) -> str:
    """A step most often cannot be taken because an earlier one was refused unexpectedly."""
    for number, step in reversed(list(enumerate(steps, 1))):
        if code := getattr(step.answer, "code", None):
            return f" (step {number} was refused: {code})"
    return ""


def _behind(layer: Layer, answer: Any, witnessed: Iterable[str]) -> list[str]:
    """The rule that answers for a refusal, or for what an answer holds, and any whose hard case this is."""
    fields = to_plain(answer)
    refusals = [fields[name] for name in ("code", "fault") if name in fields]
    words = refusals or [
        word for name, value in fields.items() for word in (name, value) if isinstance(word, str)
    ]
    return list(dict.fromkeys([*(rule for word in words for rule in layer.rules_for([word])), *witnessed]))
