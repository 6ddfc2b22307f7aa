"""Shares a large level of a search of the model alone among processes.

Each copy of this process visits a part of the level, and says which steps led it to new states. A state need
not pickle, so those steps are taken again here, in order. The graph is the one that a lone process finds.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise

from onceward.spec.forks import CAN_FORK, forked
from onceward.spec.sweep import Batch, Sweep

FEWEST_STATES = 4096  # In a level. A fork takes as long as a few hundred do.
MERGING = (
    0.25  # What it costs to take in another's batch, beside visiting it. So more than 4 copies would wait.
)


def visit(sweep: Sweep, level: range, spare_cores: int) -> Iterator[Batch]:
    """What a copy leaves undone, because a step failed or it died, is done here."""
    visited, copies = level.start, min(spare_cores, int(1 / MERGING))
    if CAN_FORK and copies > 0 and len(level) >= FEWEST_STATES:
        each = int(len(level) / (copies + 1 - copies * MERGING))  # So that all end together.
        cuts, known = range(level.stop - copies * each, level.stop + 1, each), len(sweep.graph.states)
        with ExitStack() as stack:
            parts = [stack.enter_context(forked(sweep.visit(*it))) for it in pairwise(cuts)]
            yield from sweep.visit(visited, visited := cuts[0])
            for part, stop in zip(parts, cuts[1:], strict=True):
                for batch in _merged(sweep, part, known):
                    visited = batch.stop
                    yield batch
                if visited < stop:
                    break
    yield from sweep.visit(visited, level.stop)


def _merged(sweep: Sweep, part: Iterator[Batch], known: int) -> Iterator[Batch]:
    """The copy numbered the states that it found from `known` on."""
    graph, numbers = sweep.graph, list[int]()
    for batch in part:
        if len(graph.states) + sum(map(len, batch.ways.values())) > sweep.max_states:
            return
        numbers += sweep.retrace(batch.ways)
        for ours, theirs in zip(graph.edges, batch.edges, strict=True):
            ours += [(source, it if it < known else numbers[it - known]) for source, it in theirs]
        yield batch
