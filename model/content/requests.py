"""What the model asks of the kernel through a syscall, and a child of its parent."""

from attrs import asdict, evolve

from onceward.model.content import actions as a
from onceward.model.content import workflow
from onceward.model.content.context import annotate, fail_calls, observe, publish, say, stated
from onceward.model.content.prompt import PARAMETERS
from onceward.model.content.state import BOOK, Json, Lease, Run, Shape, Step, Turn, naming

MESSAGING = ("send_message", "publish_channel", "receive_mailbox", "receive_channel", "read_object")
SYSCALLS = (*PARAMETERS, *MESSAGING)
GRAPHS = ("start_workflow", "submit_workflow_nodes")
KINDS = ("project", "user")  # Of the memories that are asked for. The first is that of those written.
AS_A_CHILD = {
    "start_workflow": "submit_workflow",
    "submit_workflow_nodes": "append_workflow_nodes",
    "skill": "activate_skill",
    "update_plan": "update_task",
    "memory": "request_memory_query",
    "remember": "request_memory_write",
    "read_result": "page_in",
}


def addressed(run: Run, calls: tuple[a.Call, ...]) -> list[a.Call]:
    """With the ids and handles that were left empty filled in."""
    oldest = run.handles[0].handle_id if run.handles else "no-such-handle"
    return [
        evolve(
            call,
            call_id=call.call_id or f"call-{run.steps}-{place}",
            text=call.text or (oldest if call.name == "read_result" else ""),
        )
        for place, call in enumerate(calls)
    ]


def kinds(query: a.Call) -> tuple[str, ...]:
    return KINDS if query.text else ()


def on_the_wire(call: a.Call) -> Shape:
    """A model may add an argument of its own, such as `why`, to any call but a plan or a graph."""
    named: dict[str, dict[str, object]] = {
        "skill": {"name": call.text, "lease_turns": call.count},
        "memory": {"query": call.text, "kinds": kinds(call), "top_k": call.count},
        "read_result": {"call_id": call.text},
    }
    given = named.get(call.name, {"text": call.text}) | {"why": "because"}
    arguments = {name: value for name, value in given.items() if value not in (None, "", ())}
    if call.name in GRAPHS:
        arguments = {"nodes": [asdict(node) for node in call.nodes]}
    if call.name == "update_plan":
        arguments = stated(call.notes)
    return Shape(call_id=call.call_id, name=call.name, arguments=Json.of("{" if call.garbled else arguments))


def obstacle(run: Run, call: a.Call) -> list[str] | None:
    """What to name in declining a request, or None if it is to be granted (ASK-1)."""
    settings, room = run.settings, run.settings.max_workflow_nodes
    if call.name in MESSAGING:
        return [call.name]
    if call.garbled or (call.name == "skill" and not call.text):
        return ["object" if call.garbled else "name"]
    if call.name == "submit_workflow_nodes" and not run.workflow_id:
        return ["workflow"]
    if call.name in GRAPHS:
        crowded = room is not None and len(run.children) + len(call.nodes) > room
        flaws = workflow.unsound(run, call.nodes) if call.nodes else ["nodes"]
        return flaws or (["max_workflow_nodes"] if crowded else None)
    if call.name in ("memory", "remember"):
        right = "read" if call.name == "memory" else "write"
        return None if right in (settings.rights or ()) else [right]
    known = {
        "skill": [it.name for it in settings.skills],
        "read_result": [it.handle_id for it in run.handles],
    }
    return [call.text] if call.name in known and call.text not in known[call.name] else None


def switch(run: Run, name: str, *leases: Lease) -> Run:
    return run._replace(skills=(*(it for it in run.skills if it.name != name), *leases))


def grant(run: Run, call: a.Call) -> Run:
    """Enforces ASK-2."""
    rights, top_k = run.settings.rights or (), run.settings.top_k
    binding = Shape(binding_id="binding", capabilities=Shape(read="read" in rights, write="write" in rights))
    match call.name:
        case "skill":
            return switch(
                run, call.text, Lease(call.text, None if call.count is None else run.turns + call.count)
            )
        case "update_plan":
            return annotate(run, call.notes)
        case "memory":
            query = Shape(text=call.text, kinds=kinds(call), limit=call.count)
            count = top_k if call.count is None else sorted((1, call.count, top_k))[1]
            return publish(run, "query_memory", binding=binding, query=query, requested_k=count)
        case "remember":
            memory = Shape(name="note", kind=KINDS[0], content=call.text)
            return publish(run, "persist_memory", binding=binding, memory=memory)
        case "read_result":
            (handle,) = (it for it in run.handles if it.handle_id == call.text)
            return publish(run, "load_payload", handle_id=call.text, payload_ref=handle.payload_ref)
    return workflow.add_nodes(run, call.nodes)


def syscall(run: Run, call: a.Call) -> Run:
    """Enforces ASK-1."""
    if (cause := obstacle(run, call)) is not None:
        run = observe(run, "request_refused", call.name, *cause)
        return fail_calls(run, [on_the_wire(call)], naming(*cause))
    run = say(grant(run, call), Turn("tool", naming(), None, call.call_id))
    return workflow.run_pass(run) if call.name in GRAPHS else run


def child_done(run: Run, done: a.ChildDone) -> Run:
    """Its requests come first, and one that is declined is skipped (ASK-1)."""
    child = run.live[done.place]
    for call in addressed(run, done.requests):
        cause = obstacle(run, call)
        run = (
            grant(run, call)
            if cause is None
            else observe(run, "request_refused", AS_A_CHILD[call.name], *cause)
        )
    if done.status == "completed":
        return workflow.schedule(workflow.mark(run, [child.number], "completed", done.text))
    return workflow.schedule(workflow.mark(run, [child.number], "failed", done.text or done.status))


def _asked(step: Step) -> tuple[a.Call, ...]:
    return tuple(step.action.calls if isinstance(step.action, a.Reply) else step.action.requests)


@BOOK.rule(
    "a child may read memory but not write it",
    lambda step: step.observed("request_refused") and step.published("query_memory"),
    on=(a.Reply, a.ChildDone),
    answers_for=("invalid_authority",),
)
def a_request_needs_its_right(step: Step) -> bool:
    """ASK-1: A request without its right, skill, body or room does nothing, and the refusal says why.

    It comes from a model, so it is no fault of the host's, and the input still commits.
    """
    now, rights = step.after, step.after.settings.rights or ()
    room = now.settings.max_workflow_nodes
    return (
        ("read" in rights or not step.published("query_memory"))
        and ("write" in rights or not step.published("persist_memory"))
        and {it.name for it in now.skills} <= {it.name for it in now.settings.skills}
        and (room is None or len(now.children) <= max(room, len(step.before.children)))
        and all(len(words) > 1 for words in step.observed("request_refused"))
    )


@BOOK.rule(
    "more memories are asked for than may be",
    lambda step: (query := step.published("query_memory")) and (query.query.limit or 0) > query.requested_k,
    on=(a.Reply, a.ChildDone),
    answers_for=("query", "requested_k", "binding", "memory", "payload_ref"),
)
def a_request_goes_out_as_made(step: Step) -> bool:
    """ASK-2: A granted request reaches the host as it was made, with its count of memories kept in bounds.

    The host has only the effect to go by, and the bound keeps a recall from flooding the context.
    """
    texts = {(call.name, call.text) for call in _asked(step)}
    query, write = step.published("query_memory"), step.published("persist_memory")
    if write and ("remember", write.memory.content) not in texts:
        return False
    return not query or (
        ("memory", query.query.text) in texts and 1 <= query.requested_k <= step.after.settings.top_k
    )
