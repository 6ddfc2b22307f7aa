"""The root start: one input seeds the context, enters the root and publishes its first effect."""

from msgspec.structs import replace

from onceward.kernel.driver import scheduler
from onceward.kernel.driver.context import memory
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.graph import InvalidGraph
from onceward.kernel.driver.reduce import turns
from onceward.kernel.driver.wire.envelope import AgentEntry, StartOperation
from onceward.kernel.driver.wire.work import RunSpec, Turn, WorkflowSpec


def start(draft: Draft, request: StartOperation) -> None:
    """The only place that sets the root's kind (ROOT-1, ROOT-2)."""
    for message in request.initial_context.messages:
        memory.append(draft, Turn(message.role, message.content, message.tokens, message.tool_call_id))
    memory.add_knowledge(draft, request.initial_context.knowledge)
    if isinstance(request.entry, AgentEntry):
        _start_agent(draft, request.entry)
    else:
        _start_workflow(draft, request.entry.spec)


def _start_agent(draft: Draft, entry: AgentEntry) -> None:
    run = entry.run_spec or RunSpec(entry.task.goal)
    _check_contract(draft, run)
    draft.root_kind = "agent"
    draft.brief = replace(
        draft.brief,
        goal=entry.task.goal,
        criteria=entry.task.criteria,
        exposure_baseline=run.exposure_baseline,
        contract_id=run.verification_contract_id,
        attachment=entry.attachment,
    )
    memory.append(draft, Turn("user", entry.task.goal, attachment=entry.attachment))
    # The first effect is the provider call, so pressure is first relieved before the second.
    draft.progress = replace(draft.progress, tokens_after_compaction=draft.progress.context_tokens)
    turns.call_provider(draft)
    draft.progress = replace(draft.progress, tokens_after_compaction=0)


def _start_workflow(draft: Draft, spec: WorkflowSpec) -> None:
    if not spec.nodes:
        raise Rejection("invalid_config", "a workflow root needs at least one node")
    draft.root_kind = "workflow"
    try:
        scheduler.add_nodes(draft, scheduler.number_nodes(draft, spec.nodes))
    except InvalidGraph as error:
        raise Rejection("invalid_config", str(error)) from None
    scheduler.run_pass(draft)
    if not draft.effects:
        raise Rejection("invalid_lifecycle", "resource_quota lets the workflow root launch no node")


def _check_contract(draft: Draft, run: RunSpec) -> None:
    known = [None, *(contract.contract_id for contract in draft.config.verification_contracts)]
    if run.verification_contract_id not in known:
        raise Rejection("invalid_config", f"verification_contracts lacks {run.verification_contract_id!r}")
