"""The gate between what a reply asks for and what the host is told to do."""

from onceward.model.driver import actions as a
from onceward.model.driver.state import Code, Operation
from onceward.model.driver.transitions.budgets import call_provider
from onceward.model.driver.transitions.context import admit_signals
from onceward.model.driver.transitions.effects import give_results, publish
from onceward.model.driver.transitions.workflow import add_nodes, has_room, is_sound, schedule

CONFIGURED_VERDICTS: dict[a.Tool, str] = {
    **dict.fromkeys(a.ALLOWED, "allow"),
    "asked": "ask_user",
    "garbled": "ask_user",
    "vetoed": "deny",
}


def verdict(op: Operation, tool: a.Tool) -> str:
    """A call that was not offered, or shares an id, is denied whatever the policy (GATE-1)."""
    return "deny" if tool in ("hidden", "twin") else op.policy or CONFIGURED_VERDICTS[tool]


def admit(op: Operation, calls: tuple[a.Tool, ...]) -> Operation:
    """Put host calls through the repeat fuse, then exposure and governance (GATE-1, GATE-2)."""
    op = op._replace(batch=calls, repeats=op.repeats + 1 if calls == op.batch else 1)
    if op.repeats >= op.config.stop_repeats:
        op = op._replace(final="no_progress")
    blown = op.repeats >= op.config.deny_repeats
    survivors = tuple(tool for tool in calls if not blown and verdict(op, tool) != "deny")
    op = give_results(op, len(calls) - len(survivors), error=True)
    asked = tuple(tool for tool in survivors if verdict(op, tool) == "ask_user")
    if asked:
        return publish(op._replace(held=survivors), "request_approval", asked)
    return run(op, survivors)


def release(op: Operation, asked: tuple[a.Tool, ...], approved: tuple[a.Tool, ...]) -> Operation:
    """Of the calls that were asked about, only those approved go on (GATE-1)."""
    survivors = tuple(tool for tool in op.held if tool in approved or tool not in asked)
    return run(give_results(op._replace(held=()), len(op.held) - len(survivors), error=True), survivors)


def run(op: Operation, survivors: tuple[a.Tool, ...]) -> Operation:
    return publish(op, "execute_tools", survivors) if survivors else settle(op)


def settle(op: Operation) -> Operation:
    """A batch is over: count its turn, and go back to the provider (SPEND-2)."""
    return call_provider(admit_signals(op._replace(turns=op.turns + 1)))


def unauthorised(op: Operation, reply: a.Reply, offered: tuple[a.Tool, ...]) -> Code | None:
    """Why a reply must be refused whole, if it must (GATE-3)."""
    if any(tool in a.SYSCALLS and tool not in offered for tool in reply.calls):
        return "invalid_authority"
    if "once" in reply.calls and op.once_used:
        return "invalid_authority"
    if "nest" in reply.calls and not op.nodes and not is_sound(reply.nodes):
        return "invalid_config"
    return None


def syscall(op: Operation, tool: a.Tool, graph: a.Graph) -> Operation:
    """A request that cannot be met is no fault: the model gets an error result."""
    if tool in ("plan", "once"):
        return give_results(op._replace(once_used=op.once_used or tool == "once"), 1)
    if tool == "recall":
        return publish(give_results(op, 1), "query_memory")
    if tool == "read" and op.external:
        return publish(give_results(op, 1), "load_payload")
    if (tool == "nest" or (tool == "append" and op.nodes)) and has_room(op, graph) and is_sound(graph):
        return schedule(add_nodes(give_results(op, 1), graph))
    return give_results(op, 1, error=True)
