"""From one input to one step. It follows the driver's flow only as far as is needed to place the content."""

from typing import Any

from onceward.model.content import actions as a
from onceward.model.content import calls, context, requests, signals, workflow
from onceward.model.content.compaction import page_out
from onceward.model.content.context import observe, say, tell
from onceward.model.content.endings import end, end_agent
from onceward.model.content.patches import patch
from onceward.model.content.prompt import call_provider, prompt
from onceward.model.content.scope import Scope
from onceward.model.content.state import (
    BOOK,
    NEXT_LINE,
    Answer,
    Lease,
    Run,
    Shape,
    Step,
    Turn,
    Words,
    naming,
    refusal,
)

FAILURE = "storage_unavailable"  # The kind of every failure.


def initial(scope: Scope) -> Run:
    return Run(scope.settings)


def step(scope: Scope, run: Run, action: Any) -> Step:
    """Enforces WHY-1."""
    kind = a.kind_answered(action)
    rest = run._replace(pending=tuple(it for it in run.pending if it.effect.kind != kind), observations=())
    after = resolve(rest, run.awaited(kind), action) if kind else take(rest, action)
    if isinstance(after, Answer):
        return Step(run, action, after, run)
    kinds = [it.effect.kind for it in after.pending]
    if twice := [it for it in kinds if kinds.count(it) > 1]:
        return Step(run, action, refusal("resource_limit_exceeded", twice[0]), run)
    answer = Answer(None, None, after.pending[len(rest.pending) :], after.terminal, after.observations)
    return Step(run, action, answer, context.weighed(after)._replace(steps=run.steps + 1, observations=()))


def take(run: Run, action: Any) -> Run | Answer:
    match action:
        case a.Start():
            return start(run, action)
        case a.ChildDone():
            return requests.child_done(run, action)
        case a.Signal():
            return signals.deliver(run, action)
        case a.Cancel():
            return end(run, "cancelled", reason=action.reason)
        case a.Compact():
            return page_out(run)
        case a.Seed():
            return context.learn(run, map(context.known, action.entries))
        case a.Revise():
            run = context.learn(run, map(context.known, action.upsert))
            return context.forget(run, *((key,) for key in action.remove))
        case a.Mount():
            run = context.learn(run, map(context.mounted, action.mount))
            return context.forget(run, *((it.kind, it.id) for it in action.unmount))
        case a.Annotate():
            return context.annotate(run, action.notes)
        case a.Switch():
            return switch_skills(run, action)
    return patch(run, action)


def switch_skills(run: Run, switch: a.Switch) -> Run | Answer:
    for name in switch.activate:
        if requests.obstacle(run, a.Call("skill", name)):
            return refusal("invalid_config", name)
        run = requests.switch(run, name, Lease(name, None))
    return run._replace(skills=tuple(it for it in run.skills if it.name not in switch.deactivate))


def start(run: Run, entry: a.Start) -> Run | Answer:
    """The first prompt is shown whole, however large."""
    run = say(run, *(Turn(it.role, it.content, it.tokens, it.tool_call_id) for it in entry.messages))
    run = context.learn(run, map(context.known, entry.knowledge))
    if entry.task is None:
        if flaws := workflow.unsound(run, entry.nodes):
            return refusal("invalid_config", *flaws)
        return workflow.run_pass(workflow.add_nodes(run._replace(root="workflow"), entry.nodes))
    spec = entry.run_spec or run.spec
    if spec.verification_contract_id not in (None, "contract" if run.settings.phases else None):
        return refusal("invalid_config", spec.verification_contract_id)
    return prompt(say(run._replace(root="agent", task=entry.task, spec=spec), Turn("user", entry.task.goal)))


def resolve(run: Run, effect: Shape, outcome: Any) -> Run | Answer:
    match outcome:
        case a.Reply():
            return take_reply(run, outcome, [tool.name for tool in effect.tools])
        case a.Overflow():
            return overflow(run)
        case a.Approve():
            return calls.release(run, effect, outcome.tools)
        case a.Results():
            return calls.take_results(run, effect, outcome)
        case a.Recalled():
            recalls = [Words((it.name, it.kind, it.content), opens_a_unit=True) for it in outcome.memories]
            return resume(tell(run, *recalls))
        case a.Archived(wrong=None):
            return after_archive(calls.take_receipt(run, effect))
        case a.Loaded(wrong=None):
            return resume(calls.take_body(run, effect))
        case a.Archived() | a.Loaded():
            return refusal("unexpected_effect_outcome", "digest")
        case a.Judged():
            return take_verdict(run, outcome)
        case a.Launched():
            return workflow.launched(run, [it.node_id for it in effect.tasks if it.node_id in outcome.failed])
        case a.Preempted():
            return workflow.preempted(run, effect)
        case a.Failed():
            return take_failure(run, effect, (effect.kind, FAILURE, outcome.message))
    return run


def resume(run: Run) -> Run:
    return run if run.awaited("call_provider") else call_provider(run)


def after_archive(run: Run) -> Run:
    return call_provider(run._replace(retrying=False)) if run.retrying else run


def overflow(run: Run) -> Run:
    smaller = page_out(run)
    if run.overflows >= run.settings.provider_recovery_attempts or smaller.history == run.history:
        return end_agent(run, "context_overflow")
    return call_provider(smaller._replace(overflows=run.overflows + 1, retrying=run.settings.archives))


def take_reply(run: Run, reply: a.Reply, offered: list[str]) -> Run | Answer:
    """It costs at least one token. The history keeps no call that is not going to get a result."""
    made = requests.addressed(run, reply.calls)
    syscalls = [call for call in made if call.name in requests.SYSCALLS]
    for call in syscalls:
        if call.name not in offered:
            return refusal("invalid_authority", call.name)
        if call.name == "start_workflow" and not run.workflow_id and workflow.unsound(run, call.nodes):
            return refusal("invalid_config", *workflow.unsound(run, call.nodes))
    turn = Turn("assistant", reply.content, reply.tokens, None, tuple(map(requests.on_the_wire, made)))
    run = run._replace(tokens=run.tokens + (context.weight(turn) or 1), overflows=0)
    run = signals.enter_queued(run._replace(truncations=run.truncations * reply.truncated))
    if run.closing:
        return end_agent(say(run, turn._replace(tool_calls=())), run.closing, turn.tool_calls)
    run, pending = say(run, turn), run.pending
    if not made:
        return try_to_finish(run, reply)
    for call in syscalls:
        run = requests.syscall(run, call)
    if made != syscalls:
        return calls.screen(run, [call for call in made if call not in syscalls], offered)
    return call_provider(run) if run.pending == pending else run


def open_phases(run: Run) -> tuple[str, ...]:
    return run.settings.phases[run.phases_passed :] if run.spec.verification_contract_id else ()


def try_to_finish(run: Run, reply: a.Reply) -> Run:
    if reply.truncated and run.truncations < run.settings.output_recovery_attempts:
        return call_provider(tell(run._replace(truncations=run.truncations + 1), naming()))
    if phases := open_phases(run):
        return context.publish(
            run, "evaluate_milestone", request=Shape(contract_id="contract", phase_id=phases[0])
        )
    if run.task.criteria and run.settings.criteria_gate and not run.checked:
        return call_provider(tell(run._replace(checked=True), naming()))
    return call_provider(run) if run.signal_unseen else end_agent(run, "completed")


def take_verdict(run: Run, verdict: a.Judged) -> Run:
    """The agent hears which phase is next, or what was wrong with this one (WHY-1)."""
    phases = open_phases(run)
    if not verdict.passed:
        findings = [word for it in (*verdict.failed_criteria, verdict.notes) for word in (NEXT_LINE, it)]
        return call_provider(tell(run, naming(phases[0], *findings)))
    run = run._replace(phases_passed=run.phases_passed + 1)
    return call_provider(tell(run, naming(*phases[:2]))) if phases[1:] else end_agent(run, "completed")


def take_failure(run: Run, effect: Shape, cause: tuple[str, ...]) -> Run:
    """Enforces WHY-1."""
    run = observe(run, "effect_failed", *cause)
    match effect.kind:
        case "call_provider" | "evaluate_milestone":
            return end(run, "failed", failure=Shape(code="host_effect_failed", message=naming(*cause)))
        case "execute_tools":
            return calls.settle(context.fail_calls(run, effect.calls, naming(*cause)))
        case "request_approval":
            return calls.release(run, effect, approved=())
        case "spawn_tasks":
            return workflow.launched(run, [task.node_id for task in effect.tasks])
        case "archive_page_out":
            return after_archive(run)
        case "query_memory" | "load_payload":
            return resume(tell(run, naming(*cause)))
    return run


@BOOK.rule(
    "the agent is told why its tools failed",
    lambda step: step.action == a.Failed("execute_tools", "disk full") and step.published("call_provider"),
    answers_for=("message", "observations", "detail", "failure"),
)
def every_setback_says_why(step: Step) -> bool:
    """WHY-1: A refusal names its cause. A failure is noted, and told to whoever was waiting for the result.

    Neither a host nor a model can mend what it cannot name.
    """
    answer, action = step.answer, step.action
    if answer.code or not isinstance(action, a.Failed):
        return not answer.code or bool(answer.message and answer.message.words)
    cause = naming(action.kind, FAILURE, action.message)
    told = [turn.content for turn in step.after.history + step.after.inbox]
    told += [answer.terminal.failure.message] if answer.terminal and answer.terminal.kind == "failed" else []
    waited = action.kind in (
        "call_provider",
        "evaluate_milestone",
        "execute_tools",
        "query_memory",
        "load_payload",
    )
    return cause.words in step.observed("effect_failed") and (
        cause in told or not waited or step.after.root == "workflow"
    )
