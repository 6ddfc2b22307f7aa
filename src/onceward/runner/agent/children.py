"""Hosts workflows. A child is a driver operation of its own, in the same log and on the same budget."""

from msgspec.structs import replace

from onceward.kernel.driver import Fault, OperationState
from onceward.kernel.driver.task_table import attempt_of, number_of
from onceward.kernel.driver.wire import outcomes, steps
from onceward.kernel.driver.wire.commands import Cancel
from onceward.kernel.driver.wire.envelope import (
    ConfigureOperation,
    DeliverExternalEvent,
    HostControl,
    InitialContext,
    StartOperation,
)
from onceward.kernel.driver.wire.events import ChildCompleted, ChildResult, RequestMemoryWrite
from onceward.kernel.driver.wire.work import MemoryProposal
from onceward.runner.agent import calls
from onceward.runner.agent.books import ROOT, Books, child_id, insist
from onceward.runner.agent.definition import Definition
from onceward.runner.agent.hosting import Pending
from onceward.runner.agent.notes import CallRef, Outputs
from onceward.runner.agent.outcomes import ending, outputs_key


def start(books: Books, operation_id: str, definition: Definition, prompt: str) -> Fault | None:
    return books.submit(operation_id, ConfigureOperation(definition.configuration())) or books.submit(
        operation_id, StartOperation(definition.entry(prompt), InitialContext())
    )


def host_spawn(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.SpawnTasks)
    if pending.settle_locally():
        insist(pending.resolve(outcomes.TasksSpawned(tuple(_launch(pending, it) for it in effect.tasks))))


def _launch(pending: Pending, launch: steps.Launch) -> outcomes.LaunchReport:
    number = _number(launch.task_id)
    given = [
        f"[Result of {name}]\n{output}" for name, output in (launch.spec.dependency_outputs or {}).items()
    ]
    agent = pending.definition.agent_of(pending.state.tasks.nodes[number].spec)
    fault = start(
        pending.books, child_id(pending.operation_id, number), agent, "\n\n".join([launch.spec.goal, *given])
    )
    failure = fault and outcomes.AttemptFailed(outcomes.AttemptFailure("protocol_error", fault.message))
    return outcomes.LaunchReport(launch.task_id, launch.attempt_id, failure or outcomes.Started())


def host_preempt(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.PreemptTasks)
    if pending.settle_locally():
        for number in pending.state.tasks.live:
            cancel(pending.books, child_id(pending.operation_id, number))
        reports = [
            outcomes.PreemptReport(it.task_id, it.attempt_id, outcomes.Preempted()) for it in effect.attempts
        ]
        insist(pending.resolve(outcomes.TasksPreempted(tuple(reports))))


def cancel(books: Books, operation_id: str = ROOT) -> list[CallRef]:
    """End an operation and all below it. Returns the calls that this interrupts."""
    interrupted: list[CallRef] = []
    for running_id, agent, state in list(books.running(operation_id)):
        for published in state.head.pending:
            interrupted += (open_calls := calls.open_calls(published, agent))
            if isinstance(published.effect, steps.ExecuteTools):
                calls.resolve_batch(books, running_id, published, [books.entry(it.id) for it in open_calls])
        insist(books.submit(running_id, HostControl(Cancel("user"))))
    return interrupted


def report_end(books: Books, parent_id: str, parent: Definition, number: int) -> None:
    """Tell a parent that its child has ended, unless it must first hear about an effect of its own."""
    state, operation_id = books.state(parent_id), child_id(parent_id, number)
    if any(isinstance(it.effect, steps.SpawnTasks | steps.PersistMemory) for it in state.head.pending):
        return
    end, attempt = ending(books, operation_id), attempt_of(number)
    event = ChildCompleted(attempt.task_id, attempt.attempt_id, ChildResult(end.state, end.text, end.detail))
    if parent.memory is not None and end.state == "completed":
        proposal = MemoryProposal(state.tasks.nodes[number].spec.node_id, "reference", end.text or "")
        event = replace(event, parent_requests=(RequestMemoryWrite(proposal),))
    if fault := books.submit(parent_id, DeliverExternalEvent(event)):
        event = ChildCompleted(
            attempt.task_id, attempt.attempt_id, ChildResult("failed", error=fault.message)
        )
        insist(books.submit(parent_id, DeliverExternalEvent(event)))
    if books.state(parent_id).head.terminal is not None:
        books.note(_outputs(state, number, event.result), [outputs_key(parent_id)])
    books.drop(operation_id)


def _outputs(before: OperationState, last: int, result: ChildResult) -> Outputs:
    """A workflow's own answer is that of the nodes which no other comes after."""
    tasks = before.tasks
    answers = {number: row.output or "" for number, row in tasks.rows.items() if row.status == "completed"}
    if result.status == "completed":
        answers[last] = result.output or ""
    finals = [answers[number] for number in sorted(answers) if not tasks.nodes[number].dependents]
    return Outputs("\n\n".join(finals), {tasks.nodes[it].spec.node_id: answers[it] for it in sorted(answers)})


def _number(task_id: str) -> int:
    number = number_of(task_id)
    assert number is not None
    return number
