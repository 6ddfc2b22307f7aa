"""The worlds in which the driver is explored: each is narrow, so that it can be deep."""

from typing import Any, Literal, get_args

from attrs import evolve

from onceward.model.driver import Config, Scope
from onceward.model.driver.actions import (
    Abort,
    Action,
    Append,
    Approval,
    Cancel,
    Cause,
    Checkpoint,
    ChildDone,
    Commit,
    Compact,
    Configure,
    Discard,
    Failed,
    Input,
    Kind,
    Launched,
    NoteCommitted,
    Overflow,
    PatchPolicy,
    Reply,
    Restart,
    SetDeadline,
    Signal,
    Start,
    Succeeded,
    ToolResults,
    Verdict,
)
from onceward.model.driver.state import Operation


def kernel_pick(op: Operation) -> list[int]:
    """The kernel spares errors and its last two units. A body just shown to the model is one of those."""
    units: list[list[int]] = []
    for place, turn in enumerate(op.history):
        answers_results = place and op.history[place - 1].calls and not (turn.calls or turn.after_load)
        if not answers_results:
            units.append([])
        units[-1].append(place)
    old = [
        unit
        for unit in units[: -1 if op.loaded == "shown" else -2]
        if not any(op.history[it].errors for it in unit)
    ]
    return [place for unit in old for place in unit]


def scope(name: str, config: Config, max_steps: int, *inputs: Input, **more: Any) -> Scope:
    """The kernel launches by score, and these graphs are numbered so that it is by number as well."""
    configure = Configure(via=inputs[0].via)
    return Scope(name, config, kernel_pick, max_steps, (configure, *inputs), **more)


def sent_by(via: Literal["prepare", "plan"], *inputs: Input) -> tuple[Input, ...]:
    return tuple(evolve(sent, via=via) for sent in inputs)


def children(count: int, **fields: Any) -> tuple[Input, ...]:
    return tuple(ChildDone(node, **fields) for node in range(count))


FAILURES = tuple(Failed(kind, retryable=True) for kind in get_args(Kind))
EVERY_FAILURE = tuple(
    Failed(kind, cause, retryable)
    for kind in get_args(Kind)
    for cause in get_args(Cause)
    for retryable in (False, True)
)
THERE_AND_BACK = (Start(), Reply(("nest",)), ChildDone(0), Launched(), Reply(), Cancel())
TWO_PHASE = (
    Append(),
    Commit(),
    Commit("token"),
    Commit("digest"),
    Abort(),
    Abort(forged=True),
    Cancel(via="plan"),
)
REBUILDS: tuple[Action, ...] = (Checkpoint(), Restart("journal"))
MISTAKES = (
    Configure(),
    Configure(valid=False),
    Start("workflow", ((),)),
    Reply(effect=(1, 0)),
    ToolResults(effect=(1, 0)),
    Failed("execute_tools", effect=(2, 0)),
    ChildDone(0),
    Signal(),
    Compact(),
    Cancel(),
    Cancel("deadline"),
    Cancel(at=0),
    Cancel(flaw="foreign"),
    Cancel(flaw="malformed"),
)
PREEMPTION = (Signal("critical"), Succeeded("preempt_tasks"))
RECALL = (ChildDone(0, request="recall"), Succeeded("query_memory"))

SCOPES = (
    scope(
        "the bare driver",
        Config(),
        6,
        *sent_by("plan", *THERE_AND_BACK, Start("workflow", ((),))),
        anytime=(NoteCommitted(), NoteCommitted("digest"), Discard(), Cancel(via="plan")),
    ),
    scope(
        "a host that cannot spawn or archive",
        Config(unsupported=("spawn_tasks", "preempt_tasks", "archive_page_out"), overflow_retries=2),
        9,
        *(Start(), Start("workflow", ((),)), Reply(("nest",)), Reply(("plan",)), Overflow()),
        anytime=REBUILDS,
    ),
    scope(
        "unsound graphs and no quota",
        Config(max_launches=0, max_nodes=2),
        4,
        *(Start(), Start("workflow"), *(Start("workflow", it) for it in (((),), ((1,), (0,)), ((1,),)))),
        *(Reply(("nest",), nodes=graph) for graph in ((), ((),), ((0,),), ((), (), ()), ((), (), (2,)))),
        *(Reply(("nest", "allowed")), Reply(("append",)), ToolResults()),
    ),
    scope(
        "prepare, append, commit, crash",
        Config(max_tail=3),
        5,
        *sent_by("prepare", *THERE_AND_BACK),
        anytime=(*TWO_PHASE, *REBUILDS, Restart(), Cancel(via="prepare")),
        follows_restarts=True,
    ),
    scope(
        "resends and mistakes",
        Config(max_tail=3),
        5,
        *(Start(at=1), Reply(("allowed",)), ToolResults(), Failed("execute_tools"), Reply()),
        anytime=(*MISTAKES, Checkpoint(), Restart("inputs")),
        remembers=6,
    ),
    scope(
        "a syscall's id, used again",
        Config(max_tail=2),
        5,
        *(Start(), Reply(("once",)), Reply(("plan",))),
        anytime=(*REBUILDS, Restart()),
        follows_restarts=True,
    ),
    scope(
        "every failure of a call or a child",
        Config(milestones=1, max_tokens=1),
        5,
        *(Start(), Reply(), Reply(("asked",)), Reply(("nest",)), Approval(("asked",)), Signal("critical")),
        *(ChildDone(0, request="remember"), ChildDone(0, request="recall"), *EVERY_FAILURE),
    ),
    scope(
        "every failure of storage, and a deadline that passes meanwhile",
        Config(max_wall=5, max_turns=2),
        7,
        *(Start(), Reply(("allowed",)), ToolResults(external=True), Reply(("read",)), Reply(("plan",))),
        *(Overflow(), Succeeded("archive_page_out", at=5), Succeeded("load_payload", at=5)),
        *(it for it in EVERY_FAILURE if it.kind in ("archive_page_out", "load_payload")),
    ),
    scope(
        "the repeat fuse",
        Config(deny_repeats=2, stop_repeats=3),
        8,
        *(Start(), Reply(("allowed",)), Reply(("vetoed",)), Reply(("plan",)), ToolResults()),
        anytime=REBUILDS,
    ),
    scope(
        "calls that are nearly the same",
        Config(deny_repeats=2),
        6,
        *(Start(), Reply(("long",)), Reply(("alike",)), ToolResults()),
    ),
    scope(
        "signals and self-checks",
        Config(criteria=True, max_tokens=3),
        7,
        *(Start(), Reply(), Reply(("allowed",)), Reply(truncated=True), ToolResults()),
        *(Signal(), Signal("critical")),
        anytime=REBUILDS,
    ),
    scope(
        "milestones and deadlines",
        Config(max_tokens=3, max_wall=2, milestones=2),
        7,
        *(Start(at=1), Reply(), Reply(truncated=True), Reply(("plan",)), Reply(at=3), SetDeadline()),
        *(SetDeadline(4), Verdict(), Verdict(False), Verdict(echoes=False), *FAILURES),
    ),
    scope(
        "every path to the provider",
        Config(max_tokens=1, criteria=True),
        6,
        *(Start(), Reply(), Reply(truncated=True)),
        *(Reply((tool,)) for tool in ("allowed", "asked", "vetoed", "plan", "recall", "read", "nest")),
        *(Reply(("recall", "allowed")), Approval(), ToolResults(tokens=1), Succeeded("query_memory")),
        *(Launched(), ChildDone(0), *PREEMPTION, *FAILURES),
        remembers=1,
    ),
    scope(
        "the gate",
        Config(max_turns=2),
        8,
        *(
            Start(),
            Reply(("asked", "garbled", "allowed")),
            Reply(("vetoed", "hidden")),
            Reply(("garbled", "twin")),
        ),
        *(
            Reply(("plan", "allowed")),
            Approval(),
            Approval(("asked",)),
            Approval(("asked", "garbled"), denied=("asked",), echoes=False),
        ),
        *(ToolResults(), ToolResults(echoes=False), *FAILURES, PatchPolicy("allow"), Cancel()),
        anytime=(Checkpoint(),),
    ),
    scope(
        "a workflow root",
        Config(max_live=2, max_launches=3, max_nodes=4),
        7,
        *(Start("workflow", ((), (), (), (0, 1))), Start("workflow", ((), (2,), (0,)))),
        *(Launched(), Launched((0,)), *children(4), ChildDone(0, "failed"), ChildDone(1, request="append")),
        *(ChildDone(2, request="remember"), Succeeded("persist_memory"), *RECALL, *PREEMPTION, *FAILURES),
        anytime=(ChildDone(0), ChildDone(1, attempt=2), Checkpoint()),
    ),
    scope(
        "nested workflows",
        Config(max_nodes=2),
        8,
        *(Start(), Reply(), Reply(("nest",)), Reply(("nest", "allowed")), Reply(("append",))),
        *(ToolResults(), Launched(), *children(2), *RECALL, *PREEMPTION),
    ),
    scope(
        "overflow and page-out",
        Config(max_tokens=5),
        10,
        *(Start(), Reply(("plan",)), Reply(("hidden",)), Overflow(), Compact()),
        *(Succeeded("archive_page_out"), Succeeded("archive_page_out", echoes=False)),
        Failed("archive_page_out"),
        anytime=(Checkpoint(),),
    ),
    scope(
        "external payloads",
        Config(max_tokens=5),
        12,
        *(Start(), Reply(("allowed",)), ToolResults(external=True), Reply(("read",)), Overflow()),
        *(Succeeded("load_payload"), Succeeded("load_payload", echoes=False), Failed("load_payload")),
        Succeeded("archive_page_out"),
        anytime=REBUILDS,
    ),
)

DEEP_SCOPES = tuple(
    evolve(
        it, name=f"{it.name}, deeper", max_steps=it.max_steps + 2, remembers=it.remembers and it.remembers + 2
    )
    for it in SCOPES[3:]
)
