"""What only a whole graph shows: a stuck state, a cycle that works for free, and a lasso."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from onceward.spec import leads_to, paths, scenario
from onceward.spec.declarations import Progress, Spec
from onceward.spec.graph import Graph
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch, explain
from onceward.spec.outcomes import Violation, row_of
from onceward.spec.rules import Rule
from onceward.spec.scenario import Ending, ScenarioError

STUCK = "From here it is stuck: no progress leads to a state in which it may rest."
FREE = "It is back where it was before step {}, having worked and spent nothing."
MOST_STATES_AHEAD = 2_000_000  # Of the end of a trace that is said to be stuck.


def leads_to_rules(spec: Spec[Any], only: frozenset[str] = frozenset()) -> list[Rule[Any]]:
    return [it for it in spec.book.ordered if it.leads_to and (it.id in only or not only)]


def rules_of(spec: Spec[Any], only: frozenset[str] = frozenset()) -> list[str]:
    """Every rule that is judged here."""
    named = [spec.progress.stuck_rule, spec.progress.loop_rule] if spec.progress else []
    chosen = [it for it in named if it and (it in only or not only)]
    return [*chosen, *(it.id for it in leads_to_rules(spec, only))]


def violation(
    graph: Graph, only: frozenset[str], go_on: Callable[[], bool], max_states: int
) -> Violation | None:
    """Raises `leads_to.CutShortError` and `Mismatch`."""
    machine, progress = graph.machine, graph.machine.spec.progress

    def is_chosen(rule: str) -> bool:
        return rule in only or not only

    if progress and is_chosen(progress.stuck_rule) and (stuck := _stuck_state(graph, progress)) is not None:
        return _violation(machine, graph.steps_to(stuck), Ending(progress.stuck_rule), STUCK)
    if progress and is_chosen(progress.loop_rule) and (cycle := _free_cycle(graph, progress)):
        steps, start = cycle
        return _violation(machine, steps, Ending(progress.loop_rule, start + 1), FREE.format(start + 1))
    rules = leads_to_rules(machine.spec, only)
    try:
        lasso = leads_to.find_lasso(machine, rules, go_on, max_states) if rules else None
    except leads_to.RuleFailedError as error:
        ending = Ending(error.rule.id, len(error.steps) + 1)
        return _violation(machine, error.steps, ending, error=explain(error.__cause__ or error))
    if lasso is None:
        return None
    why = leads_to.why_it_breaks(machine, lasso, lasso.steps[-1].after)
    assert why, "the search and the judge of a lasso disagree"
    return _violation(machine, lasso.steps, Ending(lasso.rule.id, lasso.loop_start + 1), why)


def shown_by(machine: Machine, steps: Sequence[Any], ending: Ending) -> Violation | None:
    """Whether a history still ends as its trace says. Raises `ScenarioError` and `Mismatch`."""
    end, progress = steps[-1].after if steps else machine.initial(), machine.spec.progress
    if ending.loop_from is None:
        assert progress is not None
        return None if _can_rest(machine, progress, end) else _violation(machine, steps, ending, STUCK)
    start, why = ending.loop_from - 1, None
    if steps[start:] and not machine.is_same(steps[start].before, end):
        return None
    if (rule := machine.spec.book.rules.get(ending.rule)) and rule.leads_to:
        try:
            why = leads_to.why_it_breaks(machine, leads_to.Lasso(rule, list(steps), start), end)
        except leads_to.RuleFailedError as error:
            return _violation(machine, steps, ending, error=explain(error.__cause__ or error))
    is_the_loop_rule = progress and progress.loop_rule == ending.rule
    if not why and progress and is_the_loop_rule and any(map(progress.is_work, steps[start:])):
        why = FREE.format(start + 1)
    return _violation(machine, steps, ending, why) if why else None


def _stuck_state(graph: Graph, progress: Progress) -> int | None:
    """The nearest in which it has come to a halt, and not one from which it is only bound to."""
    scope = graph.machine.arguments
    quiescent = [at for at, state in enumerate(graph.states) if progress.is_quiescent(*scope, state)]
    leading_there = paths.reached(quiescent, paths.neighbours((b, a) for a, b in graph.progress_edges))
    doomed = [at for at in range(len(graph.states)) if at not in leading_there]
    edges = [it for it in graph.progress_edges if it[0] not in leading_there]
    component = paths.components(doomed, edges)
    with_a_way_on = {component[a] for a, b in edges if component[a] != component[b]}
    return next((at for at in doomed if component[at] not in with_a_way_on), None)


def _can_rest(machine: Machine, progress: Progress, start: Any) -> bool:
    states, seen = [start], {machine.key(start)}
    for state in states:  # The list grows as it is walked.
        if progress.is_quiescent(*machine.arguments, state):
            return True
        if len(states) > MOST_STATES_AHEAD:
            raise ScenarioError(f"more than {MOST_STATES_AHEAD:,} states follow it, so it cannot be judged")
        for step in (machine.step(state, it) for it in machine.enabled(state)):
            if progress.is_progress(step) and (key := machine.key(step.after)) not in seen:
                seen.add(key)
                states.append(step.after)
    return False


def _free_cycle(graph: Graph, progress: Progress) -> tuple[list[Any], int] | None:
    """The steps, and how many come before the cycle. What is spent never shrinks, so no cycle spends."""
    edges = graph.progress_edges + graph.setbacks
    component = paths.components([0], edges) if graph.work else {}
    for source, target in graph.work:
        if component[source] == component[target]:
            back = paths.way_to(source, paths.reached([target], paths.neighbours(edges)))
            return _round_and_round(graph, progress, [source, *back])
    return None


def _round_and_round(graph: Graph, progress: Progress, cycle: list[int]) -> tuple[list[Any], int]:
    """Under symmetry one lap may end with the writers swapped, so it goes on until the very state is back."""
    machine, steps, state = graph.machine, graph.steps_to(cycle[0]), graph.states[cycle[0]]
    laps: dict[Any, int] = {}
    while (exact := machine.exact_key(state)) not in laps:
        laps[exact] = len(steps)
        for number, (_, target) in enumerate(pairwise(cycle)):
            for step in (machine.step(state, it) for it in machine.enabled(state)):
                if graph.number_of(step.after) == target and (number or progress.is_work(step)):
                    break
            else:
                why = "a cycle works for free, but no history goes round it: `symmetry` joins unlike states"
                raise Mismatch("model", [], error=why)
            steps.append(step)
            state = step.after
    return steps, laps[exact]


def _violation(
    machine: Machine, steps: Sequence[Any], ending: Ending, why: str | None = None, error: str | None = None
) -> Violation:
    title = f"Counterexample to {ending.rule}" if ending.rule else "Counterexample"
    lines = [scenario.Line(it.action) for it in steps]
    trace = scenario.dump(scenario.Scenario(title, machine, lines, ending=ending))
    rows, actions = [row_of(machine, it) for it in steps], [it.action for it in steps]
    rules = [ending.rule] if ending.rule else []
    why, error = (why, error) if rules else (None, why)
    return Violation("model", rules, rows, error=error, trace=trace, actions=actions, note=why)
