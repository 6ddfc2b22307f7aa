"""Leads-to rules: in every fair history, what a step makes due is done in the end.

A history may stop in any state, which is a loop of no steps, and only fairness forbids that. So a rule is
broken by a lasso: a way into a fair loop, with something due that the loop never does.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from attrs import evolve

from onceward.spec import paths
from onceward.spec.graph import Graph
from onceward.spec.machine import Machine
from onceward.spec.rules import Fair, LeadsTo, Rule
from onceward.spec.sizing import without_symmetry

Actor = tuple[Fair, Hashable]  # An assumption, and whom it is about if it is about each of several.


class Meaning(NamedTuple):
    """What one step is to one rule."""

    triggers: bool
    fulfils: bool
    is_idle: bool
    actors: tuple[Actor, ...]

    @property
    def acting(self) -> tuple[Actor, ...]:
        """To do what changes nothing is not to act."""
        return () if self.is_idle and not self.fulfils else self.actors


class Edge(NamedTuple):
    source: int
    target: int
    action: Any
    meaning: Meaning


class Lasso(NamedTuple):
    rule: Rule[Any]
    steps: list[Any]
    loop_start: int  # The number of steps before the loop.


class CutShortError(Exception):
    pass


class RuleFailedError(Exception):
    """The rule's own code raised, on the last of these steps."""

    def __init__(self, rule: Rule[Any], step: Any):
        self.rule, self.steps = rule, [step]


def find_lasso(
    machine: Machine, rules: Sequence[Rule[Any]], go_on: Callable[[], bool], max_states: int
) -> Lasso | None:
    """Raises `CutShortError` and `RuleFailedError`.

    It explores the model again, without symmetry: a loop among classes of states can be fair to each writer
    when no real loop is, and the reverse.
    """
    graph = Graph(Machine(evolve(without_symmetry(machine.spec), progress=None), machine.scope))
    edges: list[list[list[Edge]]] = [[] for _ in rules]  # By rule, and then by source.
    for at, state in enumerate(graph.states):  # The list grows as it is walked.
        if len(graph.states) > max_states:
            raise CutShortError(f"at the bound of {max_states:,} states")
        if at % 256 == 255 and not go_on():
            raise CutShortError(f"after {at:,} states")
        steps = [machine.step(state, it) for it in machine.enabled(state)]
        for step in steps:
            graph.add(at, step)
        targets = [(graph.number_of(it.after), it) for it in steps]
        try:
            for rule, leaving in zip(rules, edges, strict=True):
                leaving.append([Edge(at, to, it.action, _meaning(machine, rule, it)) for to, it in targets])
        except RuleFailedError as error:
            error.steps[:0] = graph.steps_to(at)
            raise
    for rule, leaving in zip(rules, edges, strict=True):
        if found := _lasso_among(leaving):
            steps = [machine.step(graph.states[it.source], it.action) for part in found for it in part]
            return Lasso(rule, steps, len(found[0]))
    return None


def why_it_breaks(machine: Machine, lasso: Lasso, end: Any) -> str | None:
    """None if these steps, which come back to the state `end`, are no counterexample."""
    rule, steps, start = lasso
    meanings, due_since = [_meaning(machine, rule, it) for it in steps], None
    for number, it in enumerate(meanings, 1):
        due_since = None if it.fulfils else due_since or (number if it.triggers else None)
    if due_since is None or any(it.fulfils for it in meanings[start:]):
        return None
    able = [
        _actors(_meaning(machine, rule, machine.step(state, it)) for it in machine.enabled(state))
        for state in (end, *(it.before for it in steps[start:]))
    ]
    if _neglected(able, _actors(meanings[start:])):
        return None
    loop = f"step {len(steps)}" if start + 1 == len(steps) else f"steps {start + 1} to {len(steps)}"
    what = f"it can repeat {loop}" if steps[start:] else "it can stay here"
    assumed = _declared(rule).assumptions
    fairness = f"even if {assumed}" if assumed else "since `fair=` names nobody who must keep acting"
    return f"At step {due_since} {rule.hard_case}. Then {what} for ever, {fairness}."


def _declared(rule: Rule[Any]) -> LeadsTo:
    assert rule.leads_to is not None
    return rule.leads_to


def _meaning(machine: Machine, rule: Rule[Any], step: Any) -> Meaning:
    declared = _declared(rule)
    try:
        actors = tuple((it, it.each(step) if it.each else None) for it in declared.fair if it.covers(step))
        hash(actors)
        return Meaning(bool(declared.trigger(step)), bool(declared.goal(step)), machine.is_idle(step), actors)
    except Exception as error:
        raise RuleFailedError(rule, step) from error


def _actors(meanings: Iterable[Meaning]) -> set[Actor]:
    return {actor for it in meanings for actor in it.acting}


def _neglected(able: Sequence[set[Actor]], acting: set[Actor]) -> set[Actor]:
    """To whom a loop is unfair, given who is able to act in each of its states, and who does."""
    strong = {it for each in able for it in each if it[0].strong}
    return (able[0].intersection(*able) | strong) - acting


def _lasso_among(leaving: list[list[Edge]]) -> tuple[list[Edge], list[Edge]] | None:
    """A shortest way into a fair loop, and the loop."""
    # Node 2n is state n with nothing due, and node 2n + 1 is that state with something due.
    links: dict[tuple[int, int], Edge] = {}
    for edge in (it for each in leaving for it in each):
        for was_due in (False, True):
            is_due = (was_due or edge.meaning.triggers) and not edge.meaning.fulfils
            links.setdefault((2 * edge.source + was_due, 2 * edge.target + is_due), edge)
    parents = paths.reached([0], paths.neighbours(links))
    due = [it // 2 for it in parents if it % 2]
    regions = {state: region for region in _fair_regions(set(due), leaving) for state in region}
    if (entry := next((it for it in due if it in regions), None)) is None:
        return None
    way_in = [links[it] for it in pairwise(paths.way_to(2 * entry + 1, parents))]
    return way_in, _fair_loop(entry, regions[entry], leaving)


def _within(region: set[int], leaving: list[list[Edge]]) -> list[Edge]:
    return [
        it for at in sorted(region) for it in leaving[at] if it.target in region and not it.meaning.fulfils
    ]


def _able(state: int, leaving: list[list[Edge]]) -> set[Actor]:
    return _actors(it.meaning for it in leaving[state])


def _fair_regions(states: set[int], leaving: list[list[Edge]]) -> Iterator[set[int]]:
    """The largest sets of these states round which a history can go fairly, by Emerson and Lei's method."""
    regions: dict[int, set[int]] = {}
    links = [(it.source, it.target) for it in _within(states, leaving)]
    for state, root in paths.components(states, links).items():
        regions.setdefault(root, set()).add(state)
    for region in regions.values():
        able = {it: _able(it, leaving) for it in region}
        neglected = _neglected(list(able.values()), _actors(it.meaning for it in _within(region, leaving)))
        if not neglected:
            yield region
        elif rest := {it for it in region if not able[it] & neglected}:
            yield from _fair_regions(rest, leaving)


def _fair_loop(entry: int, region: set[int], leaving: list[list[Edge]]) -> list[Edge]:
    """It gains one detour after another, each for someone whom it neglects, until it is fair."""
    edges, loop = _within(region, leaving), list[Edge]()
    links = {(it.source, it.target): it for it in reversed(edges)}
    successors = paths.neighbours((it.source, it.target) for it in edges)

    def way(source: int, target: int) -> list[Edge]:
        return [links[it] for it in pairwise(paths.way_to(target, paths.reached([source], successors)))]

    nearest = {state: rank for rank, state in enumerate(paths.reached([entry], successors))}
    edges.sort(key=lambda it: nearest[it.source])
    while neglected := _neglected(
        [_able(it, leaving) for it in (entry, *(edge.target for edge in loop))],
        _actors(it.meaning for it in loop),
    ):
        weak = {it for it in neglected if not it[0].strong}
        detour = next(
            it
            for it in edges
            if neglected.intersection(it.meaning.acting) or weak - _able(it.target, leaving)
        )
        loop += [*way(entry, detour.source), detour, *way(detour.target, entry)]
    # If it stays where it is, show that what each of them can do changes nothing.
    in_vain = {it.meaning.actors: it for it in reversed(leaving[entry]) if it.meaning.actors}
    return loop or list(reversed(in_vain.values()))
