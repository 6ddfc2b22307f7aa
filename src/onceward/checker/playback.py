"""Plays a scenario on the model, on the kernel's pure steps, and through its public API."""

from typing import Any

from attrs import Factory, define

from onceward.checker.layer import Step
from onceward.checker.lockstep import Fault
from onceward.checker.outcomes import Row, Violation, row_of, violation_of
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
                    if lenient and playback.steps:
                        return playback
                    raise ScenarioError(playback.cut_short)
                earlier = judge.witnessed.copy()
                step, side = judge.take(state, side, action)
                state = step.after
                playback.steps.append(step)
                playback.rules.append(_behind(scenario, step.answer, judge.witnessed - earlier))
                if not lenient and (problem := unmet(expect, step.answer)):
                    playback.surprise = f"{place}: {problem}"
                    return playback
    except Fault as fault:
        playback.violation = violation_of(trial, Failure(playback.steps, action, fault))
        return playback
    if scenario.rule and not judge.witnessed[scenario.rule]:
        hard_case = layer.book.rules[scenario.rule].hard_case
        playback.surprise = f"no step reaches the hard case of {scenario.rule}: {hard_case}"
    return playback


def _behind(scenario: Scenario, answer: Any, witnessed: Any) -> list[str]:
    rules, refusal = (
        scenario.layer.ordered_rules,
        getattr(answer, "code", None) or getattr(answer, "fault", None),
    )
    return [rule.id for rule in rules if refusal in rule.answers_for or rule.id in witnessed]
