"""Plays a scenario on the model, and on each adapter of the implementation."""

from collections.abc import Iterable
from typing import Any

from attrs import Factory, define

from onceward.spec import progress
from onceward.spec.decisions import codes_in
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.outcomes import Row, Violation, row_of, violation_of
from onceward.spec.plain import action_to_plain
from onceward.spec.rules import RuleBook
from onceward.spec.scenario import Scenario, ScenarioError, Written, refuse_a_misspelt_expect, unmet
from onceward.spec.shrink import Failure
from onceward.spec.target import Pair, Target
from onceward.spec.values import fields_of, show

_CHOICES_SHOWN = 12


@define
class Playback:
    scenario: Scenario
    steps: list[Any] = Factory(list)
    rules: list[list[str]] = Factory(list)  # For each step, the rules behind its answer.
    violation: Violation | None = None
    surprise: str | None = None  # An expectation that was not met.
    cut_short: str | None = None
    faulty_step: Any = None

    @property
    def all_steps(self) -> list[Any]:
        return [*self.steps, self.faulty_step] if self.faulty_step else self.steps

    @property
    def rows(self) -> list[Row]:
        return [row_of(self.scenario.machine, step) for step in self.steps]

    @property
    def holds(self) -> bool:
        return not (self.violation or self.surprise)


def play(scenario: Scenario, pair: Pair | None = None, *, lenient: bool = False) -> Playback:
    """Without a `pair`, on the model alone. Raises `ScenarioError` at a step that cannot be taken.

    A lenient playback only asks whether a fault is still there. Mending the model may have changed the
    answers on the way to it, or closed that way altogether, and neither is held against it.
    """
    if scenario.ending:  # Asked first, or another rule that breaks on the way would hide it.
        alone = _play(scenario, Target(scenario.machine, only=frozenset([scenario.ending.rule])), lenient)
        if alone.violation:
            return alone
        scenario = scenario._replace(ending=None)
    adapters = [it for it in (pair.adapter, pair.fuzz_adapter) if it] if pair else []
    for new_adapter in adapters or [None]:  # type: ignore[list-item]
        playback = _play(scenario, Target(scenario.machine, new_adapter), lenient)
        if not playback.holds:
            break
    return playback


def _play(scenario: Scenario, target: Target, lenient: bool) -> Playback:
    playback, oracle, machine, last = Playback(scenario), target.oracle(), scenario.machine, tuple[Any, ...]()
    try:
        with target.adapter() as adapter:
            state = machine.initial()
            for written, expect, place in scenario.lines:
                try:
                    last, objection = _meant(machine, state, written)
                except ValueError as error:
                    raise ScenarioError(f"{place}: {error}") from None
                if objection:
                    playback.cut_short = f"{place}: {objection}{_last_refusal(playback.steps)}"
                    if lenient and playback.steps:
                        return playback
                    raise ScenarioError(playback.cut_short)
                earlier = oracle.witnessed.copy()
                step = oracle.take(state, adapter, last[0])
                state, last = step.after, ()
                playback.steps.append(step)
                playback.rules.append(_behind(machine.spec.book, step.answer, oracle.witnessed - earlier))
                if not lenient and (problem := unmet(expect, step.answer)):
                    playback.surprise = f"{place}: {problem}"
                    return playback
        if scenario.ending:
            playback.violation = progress.shown_by(machine, playback.steps, scenario.ending)
    except Mismatch as mismatch:
        playback.faulty_step = mismatch.step
        playback.violation = violation_of(target, Failure(playback.steps, last, mismatch))
        return playback
    if scenario.rule and not oracle.witnessed[scenario.rule]:
        hard_case = machine.spec.book.rules[scenario.rule].hard_case
        playback.surprise = f"no step reaches the hard case of {scenario.rule}: {hard_case}"
    return playback


def _meant(machine: Machine, state: Any, written: Any) -> tuple[tuple[Any, ...], str | None]:
    """The action, or why there is none. Raises ValueError if the file is at fault."""
    if not isinstance(written, Written):
        objection = machine.objection(state, written)
        return (written,), objection and f"cannot {action_to_plain(written)['do']}: {objection}"
    enabled = machine.enabled(state)
    meant = {repr(it): it for it in enabled if written.means(it)}
    if len(meant) > 1:
        raise ValueError(f"it could mean {' or '.join(meant)}, which are written alike")
    if meant:
        return tuple(meant.values()), None
    refuse_a_misspelt_expect(written.fields.keys() - {name for it in enabled for name in fields_of(it) or ()})
    choices = [show(action_to_plain(it)) for it in enabled[:_CHOICES_SHOWN]] + ["..."] * (
        len(enabled) > _CHOICES_SHOWN
    )
    return (), f"{show(written.fields):.200} is not enabled; these are: {', '.join(choices) or 'none'}"


def _last_refusal(steps: list[Any]) -> str:
    """A step most often cannot be taken because an earlier one was refused unexpectedly."""
    for number, step in reversed(list(enumerate(steps, 1))):
        if code := getattr(step.answer, "code", None):
            return f" (step {number} was refused: {code})"
    return ""


def _behind(book: RuleBook[Any], answer: Any, witnessed: Iterable[str]) -> list[str]:
    """The rule that decides the answer, and any whose hard case this is."""
    return list(dict.fromkeys([*book.answering_for(codes_in(answer)), *witnessed]))
