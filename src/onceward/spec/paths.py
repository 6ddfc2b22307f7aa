"""Searches of a graph whose nodes are numbers."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable

Neighbours = defaultdict[int, list[int]]


def neighbours(edges: Iterable[tuple[int, int]]) -> Neighbours:
    found: Neighbours = defaultdict(list)
    for source, target in edges:
        found[source].append(target)
    return found


def reached(
    starts: Iterable[int], successors: Neighbours, may_enter: Callable[[int], bool] | None = None
) -> dict[int, int]:
    """Nearest first: each node that is reached, with the one before it."""
    parents = {it: it for it in starts}
    frontier = deque(parents)
    while frontier:
        for following in successors.get(at := frontier.popleft(), ()):
            if following not in parents and (may_enter is None or may_enter(following)):
                parents[following] = at
                frontier.append(following)
    return parents


def way_to(node: int, parents: dict[int, int]) -> list[int]:
    """From the start that reached it, with both ends."""
    way = [node]
    while parents[way[-1]] != way[-1]:
        way.append(parents[way[-1]])
    return way[::-1]


def components(nodes: Iterable[int], edges: Collection[tuple[int, int]]) -> dict[int, int]:
    """Kosaraju's strongly connected components: each node, with one that stands for its component."""
    successors, finished, seen = neighbours(edges), [], set()
    for root in nodes:
        stack = [] if root in seen else [(root, iter(successors[root]))]
        seen.add(root)
        while stack:
            if (following := next((it for it in stack[-1][1] if it not in seen), None)) is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(following)
                stack.append((following, iter(successors[following])))
    predecessors, component = neighbours((b, a) for a, b in edges), dict[int, int]()
    for root in reversed(finished):
        if root not in component:
            members = reached([root], predecessors, lambda it: it not in component)
            component.update(dict.fromkeys(members, root))
    return component
