"""A shortest way to a step or a state of which an expression is true. It asks the model alone."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

from attrs import Factory, define, evolve

from onceward.spec import scenario
from onceward.spec.declarations import Spec
from onceward.spec.expressions import Expression, ExpressionError, hints
from onceward.spec.graph import Graph
from onceward.spec.machine import Machine
from onceward.spec.mismatch import explain
from onceward.spec.sizing import without_symmetry
from onceward.spec.vocabulary import Vocabulary, at_the_start

Asked = str | Callable[[Any], object]  # An expression, or a function of a step.
ENOUGH_ERRORS = 10_000  # An expression that has raised on so many steps, and on every one, is given up.


@define
class Searched:
    layer: str
    scope: str
    bounds: str
    symmetry: bool
    states: int = 1
    complete: bool = False


@define
class Finding:
    """It is true if something was found."""

    expression: str
    machine: Machine | None = None  # In whose scope it was found.
    steps: list[Any] = Factory(list)  # A shortest way there. Empty if the initial state is the one.
    searched: list[Searched] = Factory(list)
    left_out: dict[str, str] = Factory(dict)  # Each layer that the expression does not fit, and why.
    gaps: list[str] = Factory(list)  # What was not examined.
    hints: list[str] = Factory(list)  # What may be a slip in the expression.

    @property
    def verdict(self) -> Literal["found", "not-found", "incomplete"]:
        return "found" if self.machine else "incomplete" if self.gaps else "not-found"

    def __bool__(self) -> bool:
        return self.machine is not None

    @property
    def actions(self) -> list[Any]:
        return [it.action for it in self.steps]

    @property
    def trace(self) -> str | None:
        """As a scenario file."""
        if not (self.machine and self.steps):
            return None
        return scenario.of_steps(
            f"A shortest way to: {' '.join(self.expression.split())}", self.machine, self.steps
        )


class _Question:
    """The expression, as it is put to the scopes of one spec."""

    def __init__(self, asked: Asked, machines: Sequence[Machine]):
        self.layer, vocabulary = machines[0].spec.name, Vocabulary(machines)
        self.expression = Expression("asked(step)", asked=asked) if callable(asked) else Expression(asked)
        self._read, self.is_of_a_state = (
            vocabulary.reader(self.expression),
            vocabulary.is_of_a_state(self.expression),
        )
        self.tries = self.errors = 0
        self.first_error = ""

    def holds(self, machine: Machine, step: Any) -> bool:
        self.tries += 1
        try:
            return self.expression.holds(self._read(step, machine.scope))
        except (Exception, SystemExit) as error:
            self.errors += 1
            self.first_error = self.first_error or explain(error)
            return False

    def mistake(self, *, so_far: bool = False) -> str | None:
        if self.errors == self.tries >= (ENOUGH_ERRORS if so_far else 1):
            return f"the expression raised on each of {self.tries:,} steps: {self.first_error}"
        return self.expression.mistake(so_far=so_far)


@define
class _Scope:
    question: _Question
    graph: Graph
    searched: Searched
    visited: int = 0


def search(
    asked: Asked,
    machines: Sequence[Machine],
    *,
    symmetry: bool | None = None,
    max_states: int,
    seconds: float | None = None,
    on_progress: Callable[[int], object] = lambda states: None,
) -> Finding:
    """All scopes deepen together, so none has a shorter way than the one found.

    A spec that lacks the expression's names is left out. Raises `ExpressionError` if all do, and `Mismatch`.
    """
    scopes, left_out = _scopes(asked, machines, symmetry)
    finding = Finding(
        asked if isinstance(asked, str) else getattr(asked, "__name__", "a step"),
        searched=[it.searched for it in scopes],
        left_out=left_out,
    )
    deadline = time.monotonic() + (float("inf") if seconds is None else seconds)

    def go_on() -> bool:
        on_progress(sum(len(it.graph.states) for it in scopes))
        return time.monotonic() < deadline

    try:
        stopped = "" if _deepen(scopes, finding, max_states, go_on) else "time ran out"
    except KeyboardInterrupt:
        stopped = "interrupted"
    for it in scopes:
        it.searched.states, it.searched.complete = len(it.graph.states), it.visited == len(it.graph.states)
    _conclude(finding, scopes, stopped, max_states)
    return finding


def _scopes(
    asked: Asked, machines: Sequence[Machine], symmetry: bool | None
) -> tuple[list[_Scope], dict[str, str]]:
    scopes, left_out, words = [], {}, None if callable(asked) else Expression(asked).words
    for spec in dict.fromkeys(it.spec for it in machines):
        own = [it for it in machines if it.spec is spec]
        try:
            question = _Question(asked, own)
        except ExpressionError as error:
            left_out[spec.name] = str(error)
            continue
        reduces = _treats_writers_alike(words, spec) if symmetry is None else symmetry
        searched_spec = evolve(spec if reduces else without_symmetry(spec), progress=None)
        for machine in (Machine(searched_spec, it.scope) for it in own):
            searched = Searched(spec.name, machine.name, machine.bounds, bool(machine.symmetry))
            scopes.append(_Scope(question, Graph(machine), searched))
    if not scopes:
        raise ExpressionError(_most_helpful([*left_out.values()]))
    return scopes, left_out


def _treats_writers_alike(words: set[str] | None, spec: Spec[Any]) -> bool:
    """Otherwise symmetry could hide the very step that is asked for."""
    names = spec.writers.told_apart_by if spec.writers else None
    return names is not None and words is not None and words.isdisjoint(names)


def _deepen(scopes: list[_Scope], finding: Finding, max_states: int, go_on: Callable[[], bool]) -> bool:
    """Returns whether it came to an end by itself."""
    for it in scopes:
        if it.question.is_of_a_state and it.question.holds(it.graph.machine, at_the_start(it.graph.machine)):
            finding.machine = it.graph.machine
            return True
    while scopes := [it for it in scopes if it.visited < len(it.graph.states) <= max_states]:
        for scope in scopes:
            for at in range(scope.visited, len(scope.graph.states)):
                if (at == scope.visited or at % 256 == 0) and not go_on():
                    return False
                if len(scope.graph.states) > max_states:
                    break
                if (step := _visit(scope, at)) is not None:
                    finding.machine, finding.steps = scope.graph.machine, [*scope.graph.steps_to(at), step]
                    return True
        scopes = [it for it in scopes if not it.question.mistake(so_far=True)]
    return True


def _visit(scope: _Scope, at: int) -> Any:
    graph, question = scope.graph, scope.question
    machine, state = graph.machine, graph.states[at]
    fingerprint = machine.fingerprint(state)
    for action in machine.enabled(state):
        is_new = graph.add(at, step := machine.step(state, action))
        if (is_new or not question.is_of_a_state) and question.holds(machine, step):
            return step
    machine.fingerprint(state, fingerprint)
    scope.visited = at + 1
    return None


def _conclude(finding: Finding, scopes: list[_Scope], stopped: str, max_states: int) -> None:
    questions = list(dict.fromkeys(it.question for it in scopes))
    if not finding:
        # A field may yet turn up in what was not searched.
        unfinished = {it.question for it in scopes if not it.searched.complete}
        mistakes = {it: it.mistake(so_far=it in unfinished and it.errors < it.tries) for it in questions}
        if all(mistakes.values()):
            raise ExpressionError(
                _most_helpful([*filter(None, mistakes.values()), *finding.left_out.values()])
            )
        finding.left_out |= {it.layer: mistake for it, mistake in mistakes.items() if mistake}
        questions = [it for it in questions if not mistakes[it]]
        scopes = [it for it in scopes if it.question in questions]
        finding.searched = [it.searched for it in scopes]
        finding.hints = list(hints([it.expression for it in questions]))
        finding.gaps += [stopped] if stopped else []
    for scope in scopes:
        if scope.searched.states > max_states and not scope.searched.complete:
            where = f"{scope.searched.layer} {scope.searched.scope}"
            finding.gaps.append(f"{where}: stopped at the bound of {max_states:,} states")
    for it in questions:
        if it.errors and (it.errors < it.tries or not finding):
            finding.gaps.append(f"{it.errors:,} of {it.tries:,} steps, on which it raised {it.first_error}")


def _most_helpful(complaints: list[str]) -> str:
    return min(complaints, key=lambda it: "did you mean" not in it and "is a field of" not in it)
