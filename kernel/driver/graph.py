"""Checks a batch of workflow nodes, and works out the facts that order them."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from onceward.kernel.driver.faults import Declined
from onceward.kernel.driver.wire.scalars import Shape
from onceward.kernel.driver.wire.work import NodeSpec


class InvalidGraph(Declined):
    """The nodes do not form a DAG with unique ids."""


class Node(Shape, frozen=True, array_like=True):
    """What never changes about a node. A batch depends only on itself, so later ones alter none of this."""

    spec: NodeSpec
    needs: tuple[int, ...]
    dependents: tuple[int, ...]
    longest_chain: int
    descendants: int


def build_nodes(specs: Sequence[NodeSpec], first: int) -> dict[int, Node]:
    """Number the nodes from `first` on, in the order declared."""
    needs = _dependencies(specs)
    dependents: list[list[int]] = [[] for _ in specs]
    for index, needed in enumerate(needs):
        for other in needed:
            dependents[other].append(index)
    try:
        leaves_first = list(TopologicalSorter(dict(enumerate(dependents))).static_order())
    except CycleError as error:
        cycle = " -> ".join(specs[index].node_id for index in error.args[1])
        raise InvalidGraph(f"the nodes form a cycle: {cycle}") from None

    nodes: dict[int, Node] = {}
    reach: dict[int, int] = {}  # Bit sets, each dropped once every node that it needs has read it.
    readers = [len(needed) for needed in needs]
    for position, index in enumerate(leaves_first):
        below, chain = 0, 0
        for other in dependents[index]:
            readers[other] -= 1
            below |= reach[other] if readers[other] else reach.pop(other)
            chain = max(chain, nodes[first + other].longest_chain)
        if needs[index]:
            reach[index] = below | 1 << position
        nodes[first + index] = Node(
            specs[index],
            tuple(first + other for other in needs[index]),
            tuple(first + other for other in dependents[index]),
            chain + 1,
            below.bit_count(),
        )
    return nodes


def _dependencies(specs: Sequence[NodeSpec]) -> list[list[int]]:
    index_of: dict[str, int] = {}
    for index, spec in enumerate(specs):
        if index_of.setdefault(spec.node_id, index) != index:
            raise InvalidGraph(f"node id {spec.node_id!r} is used twice")
    for spec in specs:
        for name in spec.depends_on:
            if name not in index_of:
                raise InvalidGraph(f"node {spec.node_id!r} depends on {name!r}, which is not in its batch")
    return [[index_of[name] for name in dict.fromkeys(spec.depends_on)] for spec in specs]
