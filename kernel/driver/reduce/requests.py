"""What the model asks through a syscall tool and a child asks of its parent: one set of requests."""

from collections.abc import Sequence

from onceward.kernel.driver import gate, scheduler
from onceward.kernel.driver.context import memory, payloads
from onceward.kernel.driver.decisions import recall_count
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Declined, Rejection
from onceward.kernel.driver.graph import InvalidGraph
from onceward.kernel.driver.reduce import workflows
from onceward.kernel.driver.syscall_tools import request_of
from onceward.kernel.driver.wire.events import (
    ActivateSkill,
    AppendWorkflowNodes,
    PageIn,
    Request,
    RequestMemoryQuery,
    RequestMemoryWrite,
    SubmitWorkflow,
    UpdateTask,
)
from onceward.kernel.driver.wire.steps import PersistMemory, QueryMemory
from onceward.kernel.driver.wire.work import NodeSpec, ToolCall


def run_syscall(draft: Draft, call: ToolCall) -> None:
    starts_workflow = call.name == "start_workflow" and draft.progress.workflow_id is None
    try:
        request = request_of(call)
        grant(draft, request)
    except Declined as refusal:
        if starts_workflow and isinstance(refusal, InvalidGraph):
            raise Rejection("invalid_config", f"start_workflow: {refusal}") from None
        memory.answer(draft, call.call_id, f"Refused: {refusal}.", is_error=True)
        draft.observe("request_refused", f"{call.name}: {refusal}")
        return
    memory.answer(draft, call.call_id, "Accepted.", is_error=False)
    if isinstance(request, SubmitWorkflow | AppendWorkflowNodes):
        workflows.run_pass(draft)


def grant(draft: Draft, request: Request) -> None:
    """Raises `Declined` before it has changed anything."""
    match request:
        case SubmitWorkflow():
            _add_nodes(draft, request.spec.nodes)
        case AppendWorkflowNodes():
            if draft.progress.workflow_id is None:
                raise Declined("no workflow is running")
            _add_nodes(draft, request.nodes)
        case ActivateSkill():
            gate.activate_skill(draft, request.name, request.lease_turns)
        case UpdateTask():
            memory.update_task(draft, request.update)
        case RequestMemoryQuery():
            count = recall_count(request.query.limit, draft.config.memory_policy.retrieval_top_k)
            draft.effects.append(QueryMemory(gate.memory_binding(draft, write=False), request.query, count))
        case RequestMemoryWrite():
            draft.effects.append(PersistMemory(gate.memory_binding(draft, write=True), request.proposal))
        case PageIn():
            payloads.request_load(draft, request.handle_id)


def _add_nodes(draft: Draft, specs: Sequence[NodeSpec]) -> None:
    if not specs:
        raise Declined("there are no nodes")
    nodes = scheduler.number_nodes(draft, specs)
    gate.check_node_quota(draft, len(nodes))
    scheduler.add_nodes(draft, nodes)
