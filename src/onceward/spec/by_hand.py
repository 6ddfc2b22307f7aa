"""A history that a person chooses step by step. Each step is judged as a check would judge it."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from onceward.spec import scenario
from onceward.spec.machine import Machine, by_name
from onceward.spec.mismatch import Mismatch
from onceward.spec.outcomes import Violation, violation_of
from onceward.spec.playback import play
from onceward.spec.scenario import Line, Scenario, ScenarioError
from onceward.spec.shrink import Failure
from onceward.spec.sizing import SizingError, with_writers
from onceward.spec.target import Target
from onceward.spec.values import show_named

MOST_WRITERS_TRIED = 26


class Choice(NamedTuple):
    action: Any
    who: str
    does: str
    answer: str


class HandWalk:
    """Its methods raise `ScenarioError` for what cannot be done, and `Mismatch` if the model cannot say."""

    def __init__(self, target: Target, actions: Sequence[Any] = ()):
        self._target, self.machine = target, target.machine
        self._familiar = list(actions)  # A scope that a file sets up has no menu, so these stand in for one.
        self.steps: list[Any] = []
        self.violation: Violation | None = None  # Of the last step. The walk goes no further.
        self._live = ExitStack()  # The implementation, as the last step left it.
        weakref.finalize(self, self._live.close)
        self._go(actions)

    @property
    def state(self) -> Any:
        return self.steps[-1].after if self.steps else self.machine.initial()

    @property
    def actions(self) -> list[Any]:
        return self.violation.actions if self.violation else [it.action for it in self.steps]

    @property
    def trace(self) -> str:
        """As a scenario file."""
        if not self.actions:
            raise ScenarioError("there are no steps to save")
        if self.violation and self.violation.trace:
            return self.violation.trace
        return scenario.of_steps("A walk by hand", self.machine, self.steps)

    def choices(self) -> list[Choice]:
        if self.violation:
            return []
        machine, state = self.machine, self.state
        actions = list(machine.enabled(state))
        if machine.spec.staging and machine.name not in by_name(machine.spec):
            possible = [it for it in dict.fromkeys(self._familiar) if not machine.objection(state, it)]
            actions += [it for it in possible if it not in actions]
        return [self._choice(state, it) for it in actions]

    def _choice(self, state: Any, action: Any) -> Choice:
        try:
            return Choice(action, *self.machine.describe(self.machine.step(state, action)))
        except Mismatch as mismatch:
            return Choice(action, "", show_named(action), f"the model fails: {mismatch.error}")

    def take(self, said: str) -> None:
        """A choice by its number or by words that only it has, or any step as a scenario writes it."""
        if self.violation:
            raise ScenarioError("the last step is a violation; `undo` it first")
        action = self._written(said) if said.startswith("{") else _chosen(said, self.choices()).action
        self._familiar.append(action)
        try:
            self._advance(action)
        except Mismatch as mismatch:
            self._fail(Failure(self.steps, (action,), mismatch))

    def undo(self, count: int = 1) -> None:
        if count > len(actions := self.actions):
            raise ScenarioError(f"the walk has {len(actions)} steps, so {count} cannot be undone")
        self._go(actions[: len(actions) - count])

    def _written(self, text: str) -> Any:
        lines = [*map(Line, self.actions), scenario.parse_step(self.machine.spec, text, "that step")]
        return actions_in(Scenario("", self.machine, lines))[0][-1]

    def _go(self, actions: Sequence[Any]) -> None:
        """From the start, so that the implementation need not be able to go back."""
        self._live.close()
        self._target.on_attempt()
        self.violation, self.steps, self._oracle, last = None, [], self._target.oracle(), tuple[Any, ...]()
        try:
            self._adapter = self._live.enter_context(self._target.adapter())
            for action in actions:
                last = (action,)
                self._advance(action)
        except Mismatch as mismatch:
            self._fail(Failure(self.steps, last, mismatch))

    def _advance(self, action: Any) -> None:
        self.steps.append(self._oracle.take(self.state, self._adapter, action))

    def _fail(self, failure: Failure) -> None:
        self._live.close()
        self.violation = violation_of(self._target, failure)
        self.steps = [*failure.steps, *filter(None, [failure.mismatch.step])]


def _chosen(said: str, choices: list[Choice]) -> Choice:
    if not choices:
        raise ScenarioError("no action is enabled; `undo` goes back")
    numbered = {str(number): it for number, it in enumerate(choices, 1)}
    if said.isdigit():
        if said not in numbered:
            raise ScenarioError(f"there is no choice {said:.20}; they go from 1 to {len(choices)}")
        return numbered[said]
    wanted = _words(said)
    texts = {number: _words(f"{it.who} {it.does}") for number, it in numbered.items()}
    matching = [number for number, words in texts.items() if wanted and _has_in_order(words, wanted)]
    matching = [it for it in matching if texts[it] == wanted] or matching
    if len(matching) == 1:
        return numbered[matching[0]]
    if not matching:
        raise ScenarioError(
            f"{said!r:.80} is no command, and no choice has those words; try `list` or `help`"
        )
    listed = [f"{it} ({f'{numbered[it].who} {numbered[it].does}'.strip()})" for it in matching[:6]]
    raise ScenarioError(f"{said!r:.80} could mean {' or '.join(listed)}")


def _words(text: str) -> list[str]:
    return "".join(it if it.isalnum() or it in "-_" else " " for it in text.casefold()).split()


def _has_in_order(words: list[str], wanted: list[str]) -> bool:
    rest = iter(words)
    return all(it in rest for it in wanted)


def actions_in(written: Scenario, *, lenient: bool = False) -> tuple[list[Any], str | None]:
    """The model's own, up to the first that breaks a rule. And why the rest cannot be taken, if so."""
    playback = play(written._replace(ending=None), lenient=lenient)
    actions = playback.violation.actions if playback.violation else [it.action for it in playback.steps]
    return actions, playback.cut_short


def home_of(machine: Machine, actions: Sequence[Any]) -> Machine:
    """A scope that a saved trace may be from. Its file has the set-up, but not what may happen next."""
    staging = machine.spec.staging
    if staging is None or machine.name in by_name(machine.spec):
        return machine
    alike = (
        it for it in _of_any_size(machine) if staging.setup_of(it.scope) == staging.setup_of(machine.scope)
    )
    return next((it for it in alike if _allows(it, actions)), machine)


def _of_any_size(machine: Machine) -> Iterator[Machine]:
    yield from by_name(machine.spec).values()
    with suppress(SizingError):
        for count in range(1, MOST_WRITERS_TRIED + 1):
            yield from by_name(with_writers(machine.spec, count)).values()


def _allows(machine: Machine, actions: Sequence[Any]) -> bool:
    with suppress(Mismatch):  # The walk will show that.
        state = machine.initial()
        for action in actions:
            if action not in machine.enabled(state):
                return False
            state = machine.step(state, action).after
    return True
