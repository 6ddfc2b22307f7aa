"""When a workflow is scheduled, and what its end means for the root."""

from onceward.kernel.driver import scheduler
from onceward.kernel.driver.context import memory
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.reduce import turns
from onceward.kernel.driver.task_table import number_of
from onceward.kernel.driver.wire.outcomes import AttemptFailed, TasksSpawned
from onceward.kernel.driver.wire.steps import PreemptTasks, SpawnTasks, WorkflowTerminal


def schedule(draft: Draft) -> None:
    """Run a pass. If that ends a nested workflow, the agent goes on."""
    if run_pass(draft):
        turns.call_provider(draft)


def run_pass(draft: Draft) -> bool:
    """True if the pass ended the workflow."""
    scheduler.run_pass(draft)
    if draft.tasks.live:
        return False
    _finish(draft, abandoned=False)
    return True


def settle_launches(draft: Draft, effect: SpawnTasks, result: TasksSpawned | None) -> None:
    """With no result, every launch failed. A child that has already finished keeps its own outcome."""
    launched = {(launch.task_id, launch.attempt_id) for launch in effect.tasks}
    failed = launched
    if result is not None:
        failed = launched & {
            (report.task_id, report.attempt_id)
            for report in result.attempts
            if isinstance(report.outcome, AttemptFailed)
        }
    for task_id, _ in sorted(failed):
        if (number := draft.tasks.live_number(task_id)) is not None:
            scheduler.fail_node(draft, number, "the launch failed")
    if draft.progress.workflow_id is not None and not draft.tasks.live:
        schedule(draft)


def settle_preemption(draft: Draft, effect: PreemptTasks) -> None:
    """Abandon the workflow whose children were preempted, unless it has ended by itself meanwhile."""
    number = number_of(effect.attempts[0].task_id)
    if number is not None and number in draft.tasks.nodes:
        _finish(draft, abandoned=True)
        turns.call_provider(draft)


def _finish(draft: Draft, *, abandoned: bool) -> None:
    tasks, workflow_id = draft.tasks, draft.progress.workflow_id
    assert workflow_id is not None
    outcome = scheduler.close_workflow(draft, workflow_id, abandoned=abandoned)
    if draft.root_kind == "workflow":
        turns.end(draft, WorkflowTerminal(outcome, draft.usage()))
        return
    lines = [f"[Workflow {outcome.status}]"]
    for number in sorted(tasks.rows):
        row = tasks.rows[number]
        status = row.status if row.status in ("completed", "failed", "skipped") else "unfinished"
        lines.append(f"{tasks.nodes[number].spec.node_id} ({status}): {row.output or ''}")
    memory.tell(draft, "\n".join(lines))
