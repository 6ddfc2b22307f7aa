"""The task table: a graph of nodes, each run by one child."""

from graphlib import CycleError, TopologicalSorter

from onceward.model.driver import actions as a
from onceward.model.driver.state import Code, Effect, Focus, Node, Operation, Status, Terminal
from onceward.model.driver.transitions.budgets import call_provider
from onceward.model.driver.transitions.effects import end, publish


def is_sound(graph: a.Graph) -> bool:
    try:
        return set(TopologicalSorter(dict(enumerate(graph))).static_order()) == set(range(len(graph)))
    except CycleError:
        return False


def has_room(op: Operation, graph: a.Graph) -> bool:
    return 0 < len(graph) <= op.config.max_nodes - len(op.nodes)


def add_nodes(op: Operation, graph: a.Graph) -> Operation:
    """Extend the live workflow, or open one and move the focus to it (FOCUS-2)."""
    if not op.nodes:
        op = op._replace(focus=Focus("workflow", op.steps, nested=op.root == "agent"))
    offset = op.first_node + len(op.nodes)
    return op._replace(nodes=(*op.nodes, *(Node(tuple(offset + n for n in needs)) for needs in graph)))


def mark(op: Operation, numbers: tuple[int, ...], status: Status) -> Operation:
    """Set these nodes' status, then skip whatever can no longer run."""
    numbered = enumerate(op.nodes, op.first_node)
    op = op._replace(nodes=tuple(Node(it.needs, status) if n in numbers else it for n, it in numbered))
    lost = set(op.nodes_that_are("failed", "skipped"))
    doomed = tuple(n for n in op.nodes_that_are("waiting") if lost & set(op.node(n).needs))
    return mark(op, doomed, "skipped") if doomed else op


def schedule(op: Operation) -> Operation:
    """Launch what is ready and fits. With no child left live, the workflow is over (TASK-1, PENDING-3)."""
    config, done = op.config, set(op.nodes_that_are("completed"))
    ready = [n for n in op.nodes_that_are("waiting") if done >= set(op.node(n).needs)]
    preferred = [n for n in dict.fromkeys(config.prefer) if n in ready]
    launched: list[int] = []
    for number in preferred + [n for n in ready if n not in preferred]:
        if len(op.nodes_that_are("live")) >= config.max_live:
            break
        if op.launches >= config.max_launches:
            op = mark(op, (number,), "failed")
        else:
            op = mark(op._replace(launches=op.launches + 1), (number,), "live")
            launched.append(number)
    if launched:
        return publish(op, "spawn_tasks", nodes=tuple(sorted(launched)))
    if op.nodes_that_are("live"):
        return op
    return close(op, "failed" if op.nodes_that_are("failed", "skipped") else "completed")


def close(op: Operation, status: str) -> Operation:
    """A root workflow ends the operation. A nested one hands the focus back (FOCUS-2)."""
    op = op._replace(nodes=(), first_node=op.first_node + len(op.nodes))
    if op.root == "workflow":
        return end(op, Terminal("workflow", status))
    return call_provider(op._replace(focus=Focus("agent")))


def launched(op: Operation, failed: tuple[int, ...]) -> Operation:
    """A child may have finished before its launch is answered; what it reported stands."""
    op = mark(op, tuple(n for n in op.nodes_that_are("live") if n in failed), "failed")
    return schedule(op) if op.nodes and not op.nodes_that_are("live") else op


def preempted(op: Operation, effect: Effect) -> Operation:
    """Abandon the workflow, unless it has already ended by itself."""
    return close(op, "cancelled") if effect.nodes[0] >= op.first_node else op


def child_done(op: Operation, child: a.ChildDone) -> Operation | Code:
    """Take a live child's report and its request, then launch what that made ready (TASK-2)."""
    if child.node not in op.nodes_that_are("live") or child.attempt != 1:
        return "invalid_authority"
    op = mark(op, (child.node,), child.status)
    if child.request == "append" and has_room(op, a.ONE_NODE):
        op = add_nodes(op, a.ONE_NODE)
    elif child.request == "recall":
        op = publish(op, "query_memory")
    elif child.request == "remember":
        op = publish(op, "persist_memory")
    return schedule(op)
