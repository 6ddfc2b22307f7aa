"""Properties of a whole explored graph: no state is stuck, and no cycle does work for free."""

from collections import deque
from collections.abc import Iterable
from itertools import pairwise

from onceward.spec.declarations import Progress
from onceward.spec.graph import Graph
from onceward.spec.outcomes import Violation, row_of

Neighbours = list[list[int]]


def violation(graph: Graph, only: frozenset[str]) -> Violation | None:
    progress = graph.machine.spec.progress
    if progress is None:
        return None
    checks = ((progress.stuck_rule, _stuck_state), (progress.loop_rule, _free_cycle))
    return next(
        filter(None, (check(graph, progress) for rule, check in checks if rule in only or not only)), None
    )


def _stuck_state(graph: Graph, progress: Progress) -> Violation | None:
    scope, size = graph.machine.arguments, len(graph.states)
    quiescent = [at for at, state in enumerate(graph.states) if progress.is_quiescent(*scope, state)]
    leading_there = _reached(quiescent, _neighbours(size, ((b, a) for a, b in graph.progress_edges)))
    if (stuck := next((at for at in range(size) if at not in leading_there), None)) is None:
        return None
    why = "it is stuck: no progress leads from here to a state in which it may rest"
    return _violation(graph, progress.stuck_rule, graph.steps_to(stuck), why)


def _free_cycle(graph: Graph, progress: Progress) -> Violation | None:
    """What is spent is part of the state and never shrinks, so no cycle spends anything."""
    edges, size = graph.progress_edges + graph.setbacks, len(graph.states)
    successors = _neighbours(size, edges)
    component = _components(successors, _neighbours(size, ((b, a) for a, b in edges))) if graph.work else {}
    for source, target in graph.work:
        if component[source] == component[target]:
            parents, back = _reached([target], successors), [source]
            while back[-1] != target:
                back.append(parents[back[-1]])
            lead_in = graph.steps_to(source)
            cycle = [graph.step_between(*edge) for edge in pairwise([source, *reversed(back)])]
            why = f"it is back where it was before step {len(lead_in) + 1}, having worked and spent nothing"
            return _violation(graph, progress.loop_rule, lead_in + cycle, why)
    return None


def _violation(graph: Graph, rule: str, steps: list[object], why: str) -> Violation:
    rows, actions = [row_of(graph.machine, it) for it in steps], [it.action for it in steps]  # type: ignore[attr-defined]
    return Violation("model", [rule] if rule else [], rows, error=why, actions=actions)


def _neighbours(size: int, edges: Iterable[tuple[int, int]]) -> Neighbours:
    neighbours: Neighbours = [[] for _ in range(size)]
    for source, target in edges:
        neighbours[source].append(target)
    return neighbours


def _reached(starts: list[int], neighbours: Neighbours, taken: Iterable[int] = ()) -> dict[int, int]:
    """Breadth first, and never through what is `taken`: each node that is reached, with the one before it."""
    parents, frontier = {it: it for it in starts}, deque(starts)
    while frontier:
        for following in neighbours[at := frontier.popleft()]:
            if following not in parents and following not in taken:
                parents[following] = at
                frontier.append(following)
    return parents


def _components(successors: Neighbours, predecessors: Neighbours) -> dict[int, int]:
    """Kosaraju's strongly connected components, of a graph in which every node is reached from the first."""
    finished, seen, stack = [], {0}, [(0, iter(successors[0]))]
    while stack:
        if (following := next((it for it in stack[-1][1] if it not in seen), None)) is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    component: dict[int, int] = {}
    for root in reversed(finished):
        if root not in component:
            component.update(dict.fromkeys(_reached([root], predecessors, component), root))
    return component
