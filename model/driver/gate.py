"""The gate between what a reply asks for and what the host is told to do."""

from typing import get_args

from onceward.model.driver.actions import INPUTS, Approval, Graph, Reply, Syscall, Tool
from onceward.model.driver.budgets import call_provider
from onceward.model.driver.context import admit_signals, give_results
from onceward.model.driver.effects import publish
from onceward.model.driver.state import BOOK, Code, Operation, Step
from onceward.model.driver.workflow import add_nodes, has_room, is_sound, schedule

SYSCALLS = get_args(Syscall)
CONFIGURED_VERDICTS = {"allowed": "allow", "asked": "ask_user", "garbled": "ask_user", "vetoed": "deny"}


def verdict(op: Operation, tool: Tool) -> str:
    """A call that was not offered, or shares an id, is denied whatever the policy (GATE-1)."""
    return "deny" if tool in ("hidden", "twin") else op.policy or CONFIGURED_VERDICTS[tool]


def admit(op: Operation, calls: tuple[Tool, ...]) -> Operation:
    """Put host calls through the repeat fuse, then exposure and governance (GATE-1, GATE-2)."""
    op = op._replace(batch=calls, repeats=op.repeats + 1 if calls == op.batch else 1)
    if op.repeats >= op.config.stop_repeats:
        op = op._replace(final="no_progress")
    blown = op.repeats >= op.config.deny_repeats
    survivors = tuple(tool for tool in calls if not blown and verdict(op, tool) != "deny")
    op = give_results(op, len(calls) - len(survivors), error=True)
    asked = tuple(tool for tool in survivors if verdict(op, tool) == "ask_user")
    return publish(op._replace(held=survivors), "request_approval", asked) if asked else run(op, survivors)


def release(op: Operation, asked: tuple[Tool, ...], approved: tuple[Tool, ...]) -> Operation:
    """Of the calls that were asked about, only those approved go on (GATE-1)."""
    survivors = tuple(tool for tool in op.held if tool in approved or tool not in asked)
    return run(give_results(op._replace(held=()), len(op.held) - len(survivors), error=True), survivors)


def run(op: Operation, survivors: tuple[Tool, ...]) -> Operation:
    return publish(op, "execute_tools", survivors) if survivors else settle(op)


def settle(op: Operation) -> Operation:
    """A batch is over: count its turn, and go back to the provider (SPEND-2)."""
    return call_provider(admit_signals(op._replace(turns=op.turns + 1)))


@BOOK.rule(
    "an approval lets one asked call through and not the other",
    lambda step: (
        isinstance(step.action, Approval)
        and step.action.approved == ("asked",)
        and "garbled" in step.was.held
        and step.published("execute_tools")
    ),
    on=INPUTS,
    answers_for=("tools", "held", "policy", "revision"),
)
def the_gate_fails_closed(step: Step) -> bool:
    """GATE-1: A call runs only if it was offered, and allowed or approved. A syscall never runs as a tool.

    The model's output is not trusted. Whatever is odd about a call, it gets no further than a plain one.
    """
    action, was, batch = step.action, step.was, step.published("execute_tools")
    if batch is None:
        return True
    if isinstance(action, Reply):
        free = {None: {"allowed"}, "allow": {"allowed", "asked", "garbled", "vetoed"}}.get(was.policy, set())
        return set(batch.tools) <= free & set(action.calls)
    request = was.awaited("request_approval")
    approved = set(action.approved) - set(action.denied) if isinstance(action, Approval) else set()
    return request is not None and set(batch.tools) <= set(was.held) - (set(request.tools) - approved)


@BOOK.rule(
    "the fuse stops an agent that keeps repeating itself",
    lambda step: step.now.final == "no_progress",
    on=(Reply,),
    answers_for=("batch", "repeats"),
)
def repeats_blow_the_fuse(step: Step) -> bool:
    """GATE-2: The same host calls, made too often in a row, are denied and then end the run.

    An agent that is stuck would otherwise repeat a side effect until its turns ran out.
    """
    assert isinstance(step.action, Reply)
    was, calls = step.was, tuple(tool for tool in step.action.calls if tool not in SYSCALLS)
    if not step.committed or was.final or calls != was.batch or not calls:
        return True
    passed = step.published("execute_tools") or step.published("request_approval")
    stopped = was.repeats + 1 < was.config.stop_repeats or step.now.final == "no_progress"
    return stopped and not (passed and was.repeats + 1 >= was.config.deny_repeats)


def unauthorised(op: Operation, reply: Reply, offered: tuple[Tool, ...]) -> Code | None:
    """Why a reply must be refused whole, if it must (GATE-3)."""
    if any(tool in SYSCALLS and tool not in offered for tool in reply.calls):
        return "invalid_authority"
    if "once" in reply.calls and op.once_used:
        return "invalid_authority"
    if "nest" in reply.calls and not op.nodes and has_room(op, reply.nodes) and not is_sound(reply.nodes):
        return "invalid_config"
    return None


def syscall(op: Operation, tool: Tool, graph: Graph) -> Operation:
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


@BOOK.rule(
    "the last reply tries a syscall",
    lambda step: step.was.final and step.answer.code == "invalid_authority",
    on=(Reply,),
    answers_for=("invalid_authority",),
)
def syscalls_need_an_offer(step: Step) -> bool:
    """GATE-3: A reply is refused whole if a syscall in it was not offered, or has a call id already used.

    Syscalls skip the fuse and governance, so the offer is their only authority, and it is good for one use.
    """
    assert isinstance(step.action, Reply)
    call = step.was.awaited("call_provider")
    offered = call.tools if call else ()
    allowed = set(offered) - {"once"} if step.was.once_used else set(offered)
    return not step.committed or all(tool in allowed for tool in step.action.calls if tool in SYSCALLS)
