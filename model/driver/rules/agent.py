"""The rules of the agent's loop: its budgets, its gate and its context."""

from onceward.model.driver import actions as a
from onceward.model.driver.rules.book import BOOK, Step
from onceward.model.driver.state import Operation, Terminal

RUNS_UNASKED = {None: a.ALLOWED, "allow": (*a.ALLOWED, "asked", "garbled", "vetoed")}  # By patched policy.
STEPS_TO_A_REPLY = {"call_provider": 1, "request_approval": 3}  # Any other kind is two steps away.


@BOOK.rule(
    "the last reply asks for tools all the same",
    lambda step: step.committed and step.was.final and isinstance(step.action, a.Reply) and step.action.calls,
    on=a.INPUTS,
)
def one_last_reply(step: Step) -> bool:
    """SPEND-1: An exhausted budget buys exactly one more reply, with no tools, whichever path leads there.

    The agent gets to say what it has. One path that forgot to look would let it run without limit.
    """
    was, now, call = step.was, step.now, step.published("call_provider")
    if step.committed and was.final and isinstance(step.action, a.Reply):
        return now.terminal == Terminal("agent", was.final)
    if call is None:
        return True
    late = now.deadline is not None and now.clock >= now.deadline
    spent = late or now.turns >= now.config.max_turns or now.tokens >= now.config.max_tokens
    if spent or was.final or now.repeats >= now.config.stop_repeats:
        return not call.tools and now.final is not None and was.final in (None, now.final)
    return bool(call.tools) and now.final is None


@BOOK.rule(
    "a turn is counted though no tool ran",
    lambda step: step.now.turns > step.was.turns and isinstance(step.action, a.Reply),
    on=a.INPUTS,
)
def usage_is_counted(step: Step) -> bool:
    """SPEND-2: Each reply and result adds its tokens once, and each settled batch of host calls one turn.

    A batch counts whether it ran, failed or was denied; otherwise failing would be free.
    """
    action, was, now = step.action, step.was, step.now
    if not step.committed:
        return True
    tokens = action.tokens if isinstance(action, a.Reply | a.ToolResults) else 0
    began = isinstance(action, a.Reply) and not was.final and set(action.calls) & set(a.HOST_TOOLS)
    was_out, is_out = began or was.awaited(*a.BATCH_EFFECTS), now.awaited(*a.BATCH_EFFECTS)
    turns = 1 if was_out and not is_out and not now.terminal else 0
    return now.tokens == was.tokens + tokens and now.turns == was.turns + turns


@BOOK.rule(
    "the provider is called again with no turn counted",
    lambda step: (
        isinstance(step.action, a.Reply)
        and step.published("call_provider")
        and step.now.turns == step.was.turns
    ),
    on=(*a.RESOLUTIONS, a.ChildDone),
)
def every_loop_spends(step: Step) -> bool:
    """SPEND-3: Every loop spends a budget: tokens, overflow retries or a workflow's nodes.

    A result that spends none of them must bring the operation nearer to its next reply, which does.
    So no host, however obliging, can keep it going round for nothing.
    """

    def spent(op: Operation) -> tuple[int, int, int]:
        finished = op.first_node + len(op.nodes_that_are("completed", "failed", "skipped"))
        return op.tokens, op.overflows, finished

    def distance(op: Operation) -> int:
        return sum(STEPS_TO_A_REPLY.get(effect.kind, 2) for effect in op.pending)

    if not step.committed or step.now.terminal:
        return True
    return spent(step.now) > spent(step.was) or distance(step.now) < distance(step.was)


@BOOK.rule(
    "an approval lets one asked call through and not the other",
    lambda step: (
        isinstance(step.action, a.Approval)
        and step.action.approved == ("asked",)
        and "garbled" in step.was.held
        and step.published("execute_tools")
    ),
    on=a.INPUTS,
)
def the_gate_fails_closed(step: Step) -> bool:
    """GATE-1: A call runs only if it was offered, and allowed or approved. A syscall never runs as a tool.

    The model's output is not trusted. Whatever is odd about a call, it gets no further than a plain one.
    """
    action, was, batch = step.action, step.was, step.published("execute_tools")
    if asking := step.published("request_approval"):
        unasked = set(step.now.held) - set(asking.tools)  # These will run, whatever the answer.
        if not unasked <= set(RUNS_UNASKED.get(was.policy, ())):
            return False
    if batch is None:
        return True
    if isinstance(action, a.Reply):
        return all(tool in action.calls and tool in RUNS_UNASKED.get(was.policy, ()) for tool in batch.tools)
    request = was.awaited("request_approval")
    approved = set(action.approved) - set(action.denied) if isinstance(action, a.Approval) else set()
    return request is not None and all(
        tool in was.held and (tool in approved or tool not in request.tools) for tool in batch.tools
    )


@BOOK.rule(
    "the fuse stops an agent that keeps repeating itself",
    lambda step: step.now.final == "no_progress",
    on=(a.Reply,),
)
def repeats_blow_the_fuse(step: Step) -> bool:
    """GATE-2: The same host calls, made too often in a row, are denied and then end the run.

    An agent that is stuck would otherwise repeat a side effect until its turns ran out. One whose calls
    differ, however little, is not stuck.
    """
    assert isinstance(step.action, a.Reply)
    was, calls = step.was, tuple(tool for tool in step.action.calls if tool not in a.SYSCALLS)
    if not step.committed or was.final or not calls:
        return True
    if calls != was.batch:
        return step.now.repeats == 1
    if was.repeats + 1 >= was.config.stop_repeats and step.now.final != "no_progress":
        return False
    passed = step.published("execute_tools") or step.published("request_approval")
    return was.repeats + 1 < was.config.deny_repeats or not passed


@BOOK.rule(
    "the last reply tries a syscall",
    lambda step: step.was.final and step.answer.code == "invalid_authority",
    on=(a.Reply,),
)
def syscalls_need_an_offer(step: Step) -> bool:
    """GATE-3: A reply is refused whole if a syscall in it was not offered, or has a call id already used.

    Syscalls skip the fuse and governance, so the offer is their only authority, and it is good for one use.
    """
    assert isinstance(step.action, a.Reply)
    call = step.was.awaited("call_provider")
    offered = call.tools if call else ()
    allowed = set(offered) - {"once"} if step.was.once_used else set(offered)
    return not step.committed or all(tool in allowed for tool in step.action.calls if tool in a.SYSCALLS)


@BOOK.rule(
    "compaction removes a turn that has calls",
    lambda step: (
        isinstance(step.action, a.Compact | a.Overflow)
        and sum(turn.calls for turn in step.now.history) < sum(turn.calls for turn in step.was.history)
    ),
    on=a.INPUTS,
)
def calls_and_results_stay_paired(step: Step) -> bool:
    """CONTEXT-1: Each call has one result by the next provider call or the end, and they leave together.

    Providers reject a prompt with half a pair, and a reader of a cancelled run must see every call's fate.
    """
    history = step.now.history
    settled = history if step.now.terminal or step.now.awaited("call_provider") else history[:-1]
    return all(turn.results == turn.calls for turn in settled) and step.now.open_calls >= 0


@BOOK.rule(
    "the prompt overflows again after a compaction",
    lambda step: step.committed and step.was.overflows,
    on=(a.Overflow,),
)
def the_ladder_ends(step: Step) -> bool:
    """CONTEXT-2: An overflow is no failure. It buys a retry with less context, a bounded number of times.

    Asking again with the same prompt cannot help, so the operation then ends with `context_overflow`.
    """
    was, now = step.was, step.now
    if not step.committed:
        return True
    if now.terminal:
        return now.terminal == Terminal("agent", "context_overflow")
    has_shrunk = len(now.history) < len(was.history)
    return has_shrunk and was.overflows < now.overflows <= was.config.overflow_retries


@BOOK.rule(
    "a signal sends a finished agent round again",
    lambda step: (
        isinstance(step.action, a.Reply)
        and not step.action.calls
        and step.was.signal_queued
        and step.published("call_provider")
    ),
    on=(a.Reply, a.Signal),
)
def signals_are_heard(step: Step) -> bool:
    """CONTEXT-3: A signal never interrupts the agent's turn, and no reply completes the run over one.

    A call made at once would orphan the work in flight; finishing would drop what the sender said.
    Only passing the last milestone, or running out of budget, ends a run with a signal unseen.
    """
    if isinstance(step.action, a.Signal):
        return all(effect.kind == "preempt_tasks" for effect in step.effects)
    waiting = step.was.signal_queued or step.was.signal_unseen
    return not (step.committed and waiting and step.now.terminal == Terminal("agent", "completed"))


@BOOK.rule(
    "the last of several milestones is passed",
    lambda step: step.now.terminal == Terminal("agent", "completed") and step.now.milestones_passed > 1,
    on=(a.Reply, a.Verdict),
)
def completion_is_earned(step: Step) -> bool:
    """END-3: An agent completes only by passing its last milestone or, having none, after its self-check.

    `completed` is what a caller trusts; the agent's own word is not enough where more was asked for.
    """
    was, action = step.was, step.action
    if not step.committed or step.now.terminal != Terminal("agent", "completed"):
        return True
    if isinstance(action, a.Verdict):
        return action.passed and was.milestones_passed + 1 == was.config.milestones
    return not was.config.milestones and was.criteria_checked == was.config.criteria
