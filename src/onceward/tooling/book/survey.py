"""Explores the model alone, for each rule's shortest witness, its answers, and the arrows of its diagrams."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import Factory, define, evolve

from onceward.spec.declarations import Lifecycle, Spec
from onceward.spec.graph import Graph
from onceward.spec.machine import Machine, machines
from onceward.spec.mismatch import Mismatch, explain
from onceward.spec.rules import Rule
from onceward.spec.scenario import Line, Scenario, headline

NOT_YET = "not yet there"
MOST_ANSWERS = 100  # A model may answer with any text.


@define
class Arrow:
    shortest: Scenario
    causes: set[str] = Factory(set)


@define
class Survey:
    spec: Spec[Any]
    witnesses: dict[str, Scenario] = Factory(dict)
    arrows: dict[Lifecycle, dict[tuple[str, str], Arrow]] = Factory(dict)  # In the order found.
    answers: dict[str, Scenario] = Factory(dict)  # A shortest way to each.
    has_more_answers: bool = False
    steps: int = 0
    complete: bool = False
    error: str | None = None


def survey(
    spec: Spec[Any], rules: Sequence[Rule[Any]], max_states: int, seconds: float | None, *, whole: bool
) -> Survey:
    """All scopes deepen together, so no scope has a shorter way to anything than the first one found.

    Unless it is to be `whole`, it stops at the depth at which the last rule gets its witness.
    """
    found = Survey(spec, arrows={lifecycle: {} for lifecycle in spec.lifecycles})
    deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
    try:
        graphs = [Graph(it) for it in machines(evolve(spec, progress=None), spec.scopes)]
        visited = dict.fromkeys(graphs, 0)
        while whole or len(found.witnesses) < len(rules):
            if all(visited[graph] == len(graph.states) for graph in graphs):
                found.complete = True
                break
            for graph in graphs:
                level, visited[graph] = range(visited[graph], len(graph.states)), len(graph.states)
                for at in level:
                    if len(graph.states) > max_states or time.monotonic() >= deadline:
                        return found
                    _visit(found, graph, at, rules)
    except Exception as error:
        found.error = error.error if isinstance(error, Mismatch) else explain(error)
    return found


def words_in(arrows: Mapping[tuple[str, str], Arrow]) -> set[str]:
    """The states of a diagram, and the causes without their details in brackets."""
    return {it.partition(" (")[0] for ends, arrow in arrows.items() for it in (*ends, *arrow.causes)}


def _visit(found: Survey, graph: Graph, at: int, rules: Sequence[Rule[Any]]) -> None:
    machine, state = graph.machine, graph.states[at]
    wanted = [rule for rule in rules if rule.id not in found.witnesses]
    before = {lifecycle: lifecycle.states(state) for lifecycle in found.spec.lifecycles}

    def way_through(step: Any, title: str, rule: str | None = None) -> Scenario:
        lines = [Line(it.action, headline(it.answer)) for it in (*graph.steps_to(at), step)]
        return Scenario(title, Machine(found.spec, machine.scope), lines, rule)

    for action in machine.enabled(state):
        step = machine.step(state, action)
        graph.add(at, step)
        found.steps += 1
        for rule in wanted:
            if rule.speaks_of(type(action)) and rule.id not in found.witnesses and rule.witness(step):
                found.witnesses[rule.id] = way_through(step, f"{rule.id}: {rule.hard_case}", rule.id)
        if isinstance(answer := headline(step.answer), str) and answer not in found.answers:
            if len(found.answers) < MOST_ANSWERS:
                found.answers[answer] = way_through(step, f"A shortest way to the answer {answer}")
            else:
                found.has_more_answers = True
        for lifecycle, arrows in found.arrows.items() if step.after is not state else ():
            for thing, ends in _moves(before[lifecycle], lifecycle.states(step.after)):
                if ends not in arrows:
                    arrows[ends] = Arrow(way_through(step, f"{lifecycle.title}: {' → '.join(ends)}"))
                arrows[ends].causes.add(lifecycle.cause(step, thing))


def _moves(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[tuple[str, tuple[str, str]]]:
    for thing in {**before, **after} if before != after else ():
        ends = before.get(thing, NOT_YET), after.get(thing, NOT_YET)
        if ends[0] != ends[1]:
            yield thing, ends
