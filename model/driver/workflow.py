"""The task table: a graph of nodes, each run by one child."""

from graphlib import CycleError, TopologicalSorter

from onceward.model.driver.actions import INPUTS, ChildDone, Graph
from onceward.model.driver.budgets import call_provider
from onceward.model.driver.effects import end, publish
from onceward.model.driver.state import BOOK, Code, Effect, Focus, Node, Operation, Status, Step, Terminal


def is_sound(graph: Graph) -> bool:
    try:
        return set(TopologicalSorter(dict(enumerate(graph))).static_order()) == set(range(len(graph)))
    except CycleError:
        return False


def has_room(op: Operation, graph: Graph) -> bool:
    return 0 < len(graph) <= op.config.max_nodes - len(op.nodes)


def add_nodes(op: Operation, graph: Graph) -> Operation:
    """Extend the live workflow, or open one and move the focus to it (FOCUS-2)."""
    if not op.nodes:
        op = op._replace(focus=Focus("workflow", op.steps, nested=op.root == "agent"))
    offset = op.first_node + len(op.nodes)
    return op._replace(nodes=(*op.nodes, *(Node(tuple(offset + n for n in needs)) for needs in graph)))


def mark(op: Operation, numbers: tuple[int, ...], status: Status) -> Operation:
    """Set these nodes' status, then skip whatever can no longer run."""
    nodes = dict(enumerate(op.nodes, op.first_node))
    op = op._replace(nodes=tuple(Node(v.needs, status) if n in numbers else v for n, v in nodes.items()))
    lost = set(op.nodes_that_are("failed", "skipped"))
    doomed = tuple(n for n in op.nodes_that_are("waiting") if lost & set(nodes[n].needs))
    return mark(op, doomed, "skipped") if doomed else op


def schedule(op: Operation) -> Operation:
    """Launch what is ready and fits. With no child left live, the workflow is over (TASK-1, PENDING-3)."""
    config, done = op.config, set(op.nodes_that_are("completed"))
    ready = [n for n in op.nodes_that_are("waiting") if done >= set(op.nodes[n - op.first_node].needs)]
    launched: list[int] = []
    for number in sorted(ready, key=lambda n: (*config.prefer, n).index(n)):  # The preferred ones first.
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


@BOOK.rule(
    "a ready node waits for a slot, and then gets it",
    lambda step: (
        (spawn := step.published("spawn_tasks"))
        and isinstance(step.action, ChildDone)
        and not step.action.request
        and not step.now.nodes[spawn.nodes[0] - step.now.first_node].needs
    ),
    on=INPUTS,
    answers_for=("nodes", "needs", "first_node", "launches"),
)
def nodes_launch_once(step: Step) -> bool:
    """TASK-1: A node launches once, after all that it needs has completed, and within the quotas.

    A child is an agent with effects of its own: a second launch would repeat them all.
    """
    was, now, spawn = step.was, step.now, step.published("spawn_tasks")
    if spawn is None:
        return not step.committed or now.launches == was.launches
    done, live = set(now.nodes_that_are("completed")), now.nodes_that_are("live")
    used = {*range(was.first_node), *was.nodes_that_are("live", "completed", "failed", "skipped")}
    return (
        all(
            n not in used and n in live and done >= set(now.nodes[n - now.first_node].needs)
            for n in spawn.nodes
        )
        and len(live) <= now.config.max_live
        and was.launches + len(spawn.nodes) == now.launches <= now.config.max_launches
    )


def launched(op: Operation, failed: tuple[int, ...]) -> Operation:
    """A child may have finished before its launch is answered; what it reported stands."""
    op = mark(op, tuple(n for n in op.nodes_that_are("live") if n in failed), "failed")
    return schedule(op) if op.nodes and not op.nodes_that_are("live") else op


def preempted(op: Operation, effect: Effect) -> Operation:
    """Abandon the workflow, unless it has already ended by itself."""
    return close(op, "cancelled") if effect.nodes[0] >= op.first_node else op


def child_done(op: Operation, child: ChildDone) -> Operation | Code:
    """Take a live child's report and its request, then launch what that made ready (TASK-2)."""
    if child.node not in op.nodes_that_are("live") or child.attempt != 1:
        return "invalid_authority"
    op = mark(op, (child.node,), child.status)
    if child.request == "append" and has_room(op, ((),)):
        op = add_nodes(op, ((),))
    elif child.request == "recall":
        op = publish(op, "query_memory")
    elif child.request == "remember":
        op = publish(op, "persist_memory")
    return schedule(op)


@BOOK.rule(
    "a child reports twice",
    lambda step: (
        isinstance(step.action, ChildDone) and step.action.node in step.was.nodes_that_are("completed")
    ),
    on=(ChildDone,),
    answers_for=("invalid_authority",),
)
def only_live_children_report(step: Step) -> bool:
    """TASK-2: Only a live attempt can complete, and then it is live no more.

    A report releases dependants and carries requests. A stale or invented one must do neither.
    """
    assert isinstance(step.action, ChildDone)
    node = step.action.node
    was_live = node in step.was.nodes_that_are("live") and step.action.attempt == 1
    return not step.committed or (was_live and node not in step.now.nodes_that_are("live", "waiting"))


@BOOK.rule(
    "a second nested workflow starts",
    lambda step: step.published("spawn_tasks") and not step.was.nodes and step.was.first_node,
    on=INPUTS,
    answers_for=("on", "since", "nested"),
)
def focus_follows_the_workflow(step: Step) -> bool:
    """FOCUS-2: The focus is on the live workflow if there is one, and never more than one level deep.

    A workflow started during another merges into it, so there is never a stack to unwind.
    """
    was, now = step.was, step.now
    if not step.committed or now.phase != "running":
        return was.focus in (None, now.focus)
    if not now.nodes:
        return now.focus == Focus("agent")
    return now.focus == (was.focus if was.nodes else Focus("workflow", was.steps, now.root == "agent"))
