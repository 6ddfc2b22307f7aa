"""Plays a scenario on the model, and on each adapter of the implementation."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from attrs import Factory, define

from onceward.spec import progress
from onceward.spec.decisions import codes_in
from onceward.spec.graph import Graph
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch, explain
from onceward.spec.outcomes import Row, Violation, row_of, violation_of
from onceward.spec.plain import action_to_plain
from onceward.spec.report import Verdict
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
    gap: str | None = None  # What was not examined.
    drift: str | None = None  # The first answer that is not the one in a saved trace.
    faulty_step: Any = None

    @property
    def all_steps(self) -> list[Any]:
        return [*self.steps, self.faulty_step] if self.faulty_step else self.steps

    @property
    def rows(self) -> list[Row]:
        return [row_of(self.scenario.machine, step) for step in self.steps]

    @property
    def holds(self) -> bool:
        """As far as it went."""
        return not (self.violation or self.surprise)

    @property
    def verdict(self) -> Verdict:
        return "violation" if not self.holds else "incomplete" if self.gap else "pass"


def play(scenario: Scenario, pair: Pair | None = None, *, lenient: bool = False) -> Playback:
    """Without a `pair`, on the model alone. Raises `ScenarioError` at a step that cannot be taken.

    A lenient playback only asks whether a fault is still there. Mending the model may have changed the
    answers on the way to it, which is not held against it, or closed that way, which leaves it incomplete.
    """
    if scenario.ending:  # Asked first, or another rule that breaks on the way would hide it.
        alone = _play(scenario, Target(scenario.machine, only=frozenset([scenario.ending.rule])), lenient)
        if alone.violation:
            return alone
        scenario = scenario._replace(ending=None)
    adapters = [it for it in (pair.adapter, pair.fuzz_adapter) if it] if pair else []
    for new_adapter in adapters or [None]:  # type: ignore[list-item]
        playback = _play(scenario, Target(scenario.machine, new_adapter), lenient)
        if playback.verdict != "pass":
            break
    return playback


def _play(scenario: Scenario, target: Target, lenient: bool) -> Playback:
    playback, oracle, machine, last = Playback(scenario), target.oracle(), scenario.machine, tuple[Any, ...]()
    is_vetted = target.new_adapter is not None and not lenient  # A slip of the pen is not the kernel's fault.
    try:
        with target.adapter() as adapter:
            state = machine.initial()
            for written, expect, place in scenario.lines:
                try:
                    last, objection = _meant(machine, state, written, is_vetted)
                except ValueError as error:
                    raise ScenarioError(f"{place}: {error}") from None
                if objection:
                    playback.cut_short = f"{place}: {objection}{_last_refusal(playback.steps)}"
                    if lenient and playback.steps:
                        rest = f"past step {len(playback.steps)} of {len(scenario.lines)}"
                        playback.gap = f"the trace cannot be followed {rest}; {playback.cut_short}"
                        return playback
                    raise ScenarioError(playback.cut_short)
                earlier, fingerprint = oracle.witnessed.copy(), machine.fingerprint(state)
                step = oracle.take(state, adapter, last[0])
                machine.fingerprint(state, fingerprint)
                state, last = step.after, ()
                playback.steps.append(step)
                playback.rules.append(_behind(machine.spec.book, step.answer, oracle.witnessed - earlier))
                if (problem := unmet(expect, step.answer)) and not lenient:
                    playback.surprise = f"{place}: {problem}"
                    return playback
                playback.drift = playback.drift or (problem and f"{place}: {problem}")
        if lenient:
            _look_around(machine, state, playback.steps[-1:])
        if scenario.ending:
            playback.violation = progress.shown_by(machine, playback.steps, scenario.ending)
    except Mismatch as mismatch:
        playback.faulty_step = mismatch.step
        playback.violation = violation_of(target, Failure(playback.steps, last, mismatch))
        return playback
    if scenario.rule and not oracle.witnessed[scenario.rule]:
        hard_case = machine.spec.book.rules[scenario.rule].hard_case
        playback.surprise = f"no step reaches the hard case of {scenario.rule}: {hard_case}"
    if not (scenario.lines or lenient):
        playback.gap = "it has no steps"
    return playback


def _look_around(machine: Machine, state: Any, last_steps: list[Any]) -> None:
    """What a search does in a state, apart from judging steps, can fail too. Raises `Mismatch`."""
    fingerprint = machine.fingerprint(state)
    try:
        graph = Graph(machine)
    except Exception as error:
        raise Mismatch("model", [], error=explain(error)) from None
    for step in last_steps:
        graph.add(0, step)
    for action in machine.enabled(state):
        with suppress(Mismatch):  # That would be another trace's fault.
            machine.step(state, action)
    machine.fingerprint(state, fingerprint)


def _meant(machine: Machine, state: Any, written: Any, is_vetted: bool) -> tuple[tuple[Any, ...], str | None]:
    """The action, or why there is none. Raises ValueError if the file is at fault."""
    if not isinstance(written, Written):
        objection = (machine.objection if is_vetted else machine.obstacle)(state, written)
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
