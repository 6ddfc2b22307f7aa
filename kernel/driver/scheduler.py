"""The task table's moves: adding nodes, launching the ready ones, and settling those that finish."""

from collections.abc import Sequence

from msgspec.structs import replace

from onceward.kernel.driver.decisions import launch_verdict, node_score
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.graph import InvalidGraph, Node, build_nodes
from onceward.kernel.driver.task_table import Row, attempt_of
from onceward.kernel.driver.wire.steps import (
    ChildSpec,
    Launch,
    PreemptTasks,
    SpawnBudget,
    SpawnTasks,
    WorkflowOutcome,
)
from onceward.kernel.driver.wire.work import NodeSpec, RunSpec


def number_nodes(draft: Draft, specs: Sequence[NodeSpec]) -> dict[int, Node]:
    """Check a batch. Numbers run on from one workflow to the next, so no task id ever names two nodes."""
    for spec in specs:
        if spec.node_id in draft.tasks.node_ids:
            raise InvalidGraph(f"the workflow already has a node {spec.node_id!r}")
    return build_nodes(specs, draft.progress.next_node)


def add_nodes(draft: Draft, nodes: dict[int, Node]) -> None:
    """Start a workflow, or add to the live one."""
    progress = draft.progress
    workflow_id = progress.workflow_id or f"{draft.operation_id}:workflow:{draft.step_seq}"
    draft.progress = replace(progress, workflow_id=workflow_id, next_node=progress.next_node + len(nodes))
    draft.add_nodes(nodes)
    for number, node in nodes.items():
        _wait_for(draft, number, len(node.needs))
    if progress.workflow_id is not None:
        # Appending counts as a pass: the new nodes go ahead of those that the same completion releases.
        draft.progress = replace(draft.progress, passes=progress.passes + 1)


def run_pass(draft: Draft) -> None:
    """Launch the ready nodes that the quotas allow (TASK-1)."""
    quota, launches = draft.config.resource_quota, list[Launch]()
    while (number := draft.tasks.next_ready()) is not None:
        launched = draft.progress.launched + len(launches)
        verdict = launch_verdict(
            len(draft.tasks.live), quota.max_concurrent_subagents, launched, quota.max_total_subagents
        )
        if verdict == "wait":
            break
        if verdict == "fail":
            fail_node(draft, number, "max_total_subagents was reached")
        else:
            draft.set_row(number, Row("live"))
            launches.append(_launch(draft, number))
    progress = draft.progress
    draft.progress = replace(progress, passes=progress.passes + 1, launched=progress.launched + len(launches))
    if launches:
        tokens_left = max(int(draft.config.execution_policy.max_total_tokens) - progress.tokens, 0)
        draft.effects.append(SpawnTasks(tuple(launches), SpawnBudget(str(tokens_left))))


def complete_node(draft: Draft, number: int, output: str | None) -> None:
    draft.set_row(number, Row("completed", output=output))
    for dependent in draft.tasks.nodes[number].dependents:
        row = draft.tasks.rows[dependent]
        if row.status == "waiting":
            _wait_for(draft, dependent, row.unmet - 1)


def fail_node(draft: Draft, number: int, error: str | None) -> None:
    draft.set_row(number, Row("failed", output=error))
    doomed = list(draft.tasks.nodes[number].dependents)
    while doomed:
        dependent = doomed.pop()
        if draft.tasks.rows[dependent].status == "waiting":
            draft.set_row(dependent, Row("skipped"))
            doomed += draft.tasks.nodes[dependent].dependents


def preempt_all(draft: Draft, reason: str) -> None:
    draft.effects.append(PreemptTasks(tuple(map(attempt_of, sorted(draft.tasks.live))), reason))


def close_workflow(draft: Draft, workflow_id: str, *, abandoned: bool) -> WorkflowOutcome:
    completed, failed = list[str](), list[str]()
    for number in sorted(draft.tasks.rows):
        done = draft.tasks.rows[number].status == "completed"
        (completed if done else failed).append(draft.tasks.nodes[number].spec.node_id)
    draft.clear_tasks()
    draft.progress = replace(draft.progress, workflow_id=None, passes=0)
    outcome = WorkflowOutcome(
        workflow_id, "failed" if failed else "completed", tuple(completed), tuple(failed)
    )
    return replace(outcome, status="cancelled") if abandoned else outcome


def _wait_for(draft: Draft, number: int, unmet: int) -> None:
    if unmet:
        draft.set_row(number, Row("waiting", unmet))
    else:
        node = draft.tasks.nodes[number]
        score = node_score(node.longest_chain, node.descendants, draft.progress.passes)
        draft.set_row(number, Row("ready", score=score))


def _launch(draft: Draft, number: int) -> Launch:
    tasks, attempt = draft.tasks, attempt_of(number)
    spec = tasks.nodes[number].spec
    run = spec.run_spec or RunSpec(spec.task.goal)
    outputs = {
        tasks.nodes[needed].spec.node_id: output
        for needed in tasks.nodes[number].needs
        if (output := tasks.rows[needed].output) is not None
    }
    child = ChildSpec(
        run.goal, spec.task.criteria, run.exposure_baseline, run.verification_contract_id, outputs or None
    )
    token = draft.scoped_id(f"launch:{attempt.task_id}")
    return Launch(attempt.task_id, attempt.attempt_id, token, spec.node_id, child)
