"""Properties of a whole explored graph: no state is stuck, and no cycle does work for free."""

from itertools import pairwise
from typing import Any

from onceward.checker.graph import Graph
from onceward.checker.layer import Progress
from onceward.checker.outcomes import Violation, row_of


def violation(graph: Graph, only: frozenset[str]) -> Violation | None:
    progress = graph.layer.progress
    if progress is None:
        return None
    checks = ((progress.stuck_rule, _stuck_state), (progress.loop_rule, _free_cycle))
    return next(
        filter(None, (check(graph, progress) for rule, check in checks if rule in only or not only)), None
    )


def _digraph(size: int, edges: list[tuple[int, int]]) -> Any:
    import rustworkx  # With numpy, it is slow to load, and a fault found on the way makes it needless.

    digraph: Any = rustworkx.PyDiGraph()
    digraph.add_nodes_from(range(size))
    digraph.extend_from_edge_list(edges)
    return digraph


def _stuck_state(graph: Graph, progress: Progress) -> Violation | None:
    from rustworkx import ancestors

    rest = len(graph.states)  # An extra node, which every state that may rest leads to.
    resting = [(at, rest) for at, state in enumerate(graph.states) if progress.may_rest(graph.scope, state)]
    stuck = set(range(rest)) - ancestors(_digraph(rest + 1, graph.ways_on + resting), rest)
    if not stuck:
        return None
    rows = [row_of(graph.layer, step) for step in graph.steps_to(min(stuck))]
    why = "it is stuck: nothing but a crash leads from here to a state in which it may rest"
    return Violation("model", [progress.stuck_rule], rows, error=why)


def _free_cycle(graph: Graph, progress: Progress) -> Violation | None:
    """What is spent is part of the state and never shrinks, so no cycle spends anything."""
    from rustworkx import digraph_dijkstra_shortest_paths, strongly_connected_components

    digraph = _digraph(len(graph.states), graph.ways_on + graph.setbacks)
    component = {
        at: number for number, members in enumerate(strongly_connected_components(digraph)) for at in members
    }
    for source, target in graph.work:
        if component[source] == component[target]:
            back = (
                digraph_dijkstra_shortest_paths(digraph, target, source)[source]
                if source != target
                else [source]
            )
            lead_in = graph.steps_to(source)
            cycle = [graph.step_between(*edge) for edge in pairwise([source, *back])]
            why = f"it is back where it was before step {len(lead_in) + 1}, having worked and spent nothing"
            return Violation(
                "model", [progress.loop_rule], [row_of(graph.layer, it) for it in lead_in + cycle], error=why
            )
    return None
