"""Hosts workflows. A child is a driver operation of its own, in the same log and on the same budget."""

import json
from collections.abc import Collection, Iterator

from onceward.agent.definition import Definition, agent_of
from onceward.agent.hosts.pending import Pending
from onceward.agent.log import attachments, batches
from onceward.agent.log.notes import CallRef, Outputs
from onceward.agent.log.transaction import ROOT, RunTransaction, child_id, insist
from onceward.agent.outcomes import ending, outputs_key, rows_of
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
from onceward.kernel.driver.wire.events import ChildCompleted, ChildResult
from onceward.kernel.driver.wire.work import Attachment
from onceward.runner.transaction import SUBJECT

_MAX_TOLD = 300  # Characters, of each call's arguments and of its result.
_MAX_CALLS_TOLD = 1000


def start(
    run: RunTransaction, operation_id: str, definition: Definition, prompt: str, images: Attachment | None
) -> Fault | None:
    return run.submit(operation_id, ConfigureOperation(definition.configuration())) or run.submit(
        operation_id, StartOperation(definition.entry(prompt, images), InitialContext())
    )


def host_spawn(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.SpawnTasks)
    names = [agent_of(pending.state.tasks.nodes[_number(it.task_id)].spec) for it in effect.tasks]
    if missing := [it for it in names if it not in pending.definition.agents]:
        pending.lacks(f"the agent {missing[0]}")
    elif pending.settle_locally():
        reports = [_launch(pending, *it) for it in zip(effect.tasks, names, strict=True)]
        insist(pending.resolve(outcomes.TasksSpawned(tuple(reports))))
        _keep_outputs(pending.run, pending.operation_id, pending.state, {}, {})


def _launch(pending: Pending, launch: steps.Launch, agent: str) -> outcomes.LaunchReport:
    given = [
        f"[Result of {name}]\n{output}" for name, output in (launch.spec.dependency_outputs or {}).items()
    ]
    child, prompt = child_id(pending.operation_id, _number(launch.task_id)), [launch.spec.goal, *given]
    images = attachments.of_the_prompt(pending.run) if _passes_the_prompt_on(pending) else None
    fault = start(pending.run, child, pending.definition.agents[agent], "\n\n".join(prompt), images)
    failure = fault and outcomes.AttemptFailed(outcomes.AttemptFailure("protocol_error", fault.message))
    return outcomes.LaunchReport(launch.task_id, launch.attempt_id, failure or outcomes.Started())


def _passes_the_prompt_on(pending: Pending) -> bool:
    """A `Workflow` does. An agent gives its sub-agents only the goals that it writes."""
    above = (pending.root.descendant(pending.path[:depth]) for depth in range(len(pending.path) + 1))
    return all(it and it.nodes for it in above)


def is_stopping_its_children(state: OperationState) -> bool:
    return any(isinstance(it.effect, steps.PreemptTasks) for it in state.head.pending)


def host_preempt(pending: Pending) -> None:
    """The children start nothing more. They end once none of their calls is in doubt (RUN-1)."""
    effect, run = pending.published.effect, pending.run
    assert isinstance(effect, steps.PreemptTasks)
    stopped = {child_id(pending.operation_id, number): number for number in pending.state.tasks.live}
    is_in_doubt = any(
        entry.unresolved and _is_a_call_below(stopped, effect_id, entry.effect_class)
        for effect_id, entry in run.subject.open.items()
    )
    if is_in_doubt or not pending.settle_locally():
        return
    for child in stopped:
        cancel(run, child)
    if done := list(calls_made(run, stopped)):
        lead = f"The sub-agents were stopped. They had made {len(done)} calls that cannot be taken back:"
        pending.tell("\n".join([lead, *done[-_MAX_CALLS_TOLD:]]))
    reports = [
        outcomes.PreemptReport(it.task_id, it.attempt_id, outcomes.Preempted()) for it in effect.attempts
    ]
    insist(pending.resolve(outcomes.TasksPreempted(tuple(reports))))


def _is_a_call_below(operations: Collection[str], effect_id: str, effect_class: str) -> bool:
    operation, _, label = effect_id.split(":")
    is_below = any(f"{operation}.".startswith(f"{it}.") for it in operations)
    return is_below and label.startswith("call") and effect_class != "pure"


def calls_made(run: RunTransaction, operations: Collection[str]) -> Iterator[str]:
    """From the log, since a child's history may have been compacted, and its own children are gone."""
    arguments: dict[str, str] = {}
    for _, change in run.authority.history(SUBJECT):
        for effect_id, entry in change.entries.items():
            if not _is_a_call_below(operations, effect_id, entry.effect_class):
                continue
            if entry.status == "started":
                arguments[effect_id] = json.dumps(batches.stored_arguments(entry), ensure_ascii=False)
            elif entry.status == "completed" and effect_id in arguments:
                result, _ = batches.result_of(run, effect_id)
                yield f"{entry.kind} {arguments.pop(effect_id)[:_MAX_TOLD]}: {result[:_MAX_TOLD]}"


def cancel(run: RunTransaction, operation_id: str = ROOT) -> list[CallRef]:
    """End an operation and all below it. Returns the calls that this interrupts."""
    interrupted: list[CallRef] = []
    for running_id, agent, state in list(run.running(operation_id)):
        for published in state.head.pending:
            interrupted += batches.open_calls(published, agent) + batches.held_calls(state, published, agent)
            if isinstance(published.effect, steps.ExecuteTools):
                batches.resolve_batch(run, running_id, published)
        insist(run.submit(running_id, HostControl(Cancel("user"))))
    return interrupted


def report_end(run: RunTransaction, parent_id: str, number: int) -> None:
    """Tell a parent that its child has ended, unless it must first hear about an effect of its own."""
    state, operation_id = run.state(parent_id), child_id(parent_id, number)
    if any(isinstance(it.effect, steps.SpawnTasks) for it in state.head.pending):
        return
    end, attempt = ending(run, operation_id), attempt_of(number)
    result = ChildResult("completed", end.text)
    if end.code:  # Whatever comes after it must not take work that was cut short as done.
        last_words = f". Its last words: {end.text}" if end.text else ""
        result = ChildResult("failed", error=f"{end.code}: {end.detail}{last_words}")
    event = ChildCompleted(attempt.task_id, attempt.attempt_id, result)
    if fault := run.submit(parent_id, DeliverExternalEvent(event)):
        result = ChildResult("failed", error=fault.message)
        event = ChildCompleted(attempt.task_id, attempt.attempt_id, result)
        insist(run.submit(parent_id, DeliverExternalEvent(event)))
    node = state.tasks.nodes[number].spec.node_id
    answered = {node: result.output or ""} if result.error is None else {}
    _keep_outputs(run, parent_id, state, answered, {node: result.error} if result.error else {})
    run.drop(operation_id)


def _keep_outputs(
    run: RunTransaction,
    operation_id: str,
    before: OperationState,
    answered: dict[str, str],
    failed: dict[str, str],
) -> None:
    """If that step ended a workflow. Its own answer is that of the nodes which no other comes after."""
    if run.state(operation_id).head.terminal is None:
        return
    nodes = [node for _, node in sorted(before.tasks.nodes.items())]
    answers = rows_of(before, "completed") | answered
    finals = [answers[it.spec.node_id] for it in nodes if it.spec.node_id in answers and not it.dependents]
    outputs = Outputs("\n\n".join(finals), answers, rows_of(before, "failed") | failed)
    run.note(outputs, [outputs_key(operation_id)])


def _number(task_id: str) -> int:
    number = number_of(task_id)
    assert number is not None
    return number
