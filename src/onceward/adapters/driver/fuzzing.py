"""Worlds too wide to explore, and the hard places that `fuzz` seeks and counts its visits to."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import get_args

from onceward.adapters.driver.live import SCOPE_ON
from onceward.adapters.driver.scopes import FAILURES, MISTAKES, TWO_PHASE, children, scope, sent_by
from onceward.model.driver import Config, Step
from onceward.model.driver import actions as a

FAULT_ACTIONS = (
    *(a.Failed, a.Signal, a.Cancel, a.Compact, a.SetDeadline, a.PatchPolicy),
    *(a.Commit, a.Abort, a.Checkpoint, a.Restart),
)

_LONE_CALLS = tuple(a.Reply((tool,)) for tool in get_args(a.Tool) if tool != "twin")
_REPLIES = (
    *_LONE_CALLS,
    a.Reply(("allowed", "asked", "garbled", "vetoed"), tokens=3),
    a.Reply(("asked", "twin", "plan")),
    a.Reply(("recall", "allowed")),
    a.Reply(("nest", "allowed"), nodes=((), (), ())),
    a.Reply(("read", "asked")),
    a.Reply(truncated=True),
    a.Reply(),
    a.Overflow(),
)
_RESULTS = (
    *(a.Approval(approved) for approved in ((), ("asked",), ("asked", "garbled"))),
    *(a.ToolResults(tokens=2), a.ToolResults(external=True), a.ToolResults(echoes=False)),
    *(a.Launched(), a.Launched((0, 2, 5)), a.Verdict(), a.Verdict(False), a.Verdict(False, echoes=False)),
    *(a.Succeeded(kind, echoes=echoes) for kind in get_args(a.Plain) for echoes in (True, False)),
    *FAILURES[1:-1],  # The first and the last end the run.
)
_CHILDREN = tuple(
    child
    for fields in ({}, {"status": "failed"}, *({"request": it} for it in ("append", "recall", "remember")))
    for child in children(40, **fields)
)
_CONTROLS = (
    *(a.Signal(urgency) for urgency in ("normal", "high", "critical")),
    *(a.PatchPolicy("allow", 0), a.PatchPolicy("deny", 1), a.PatchPolicy("ask_user", 2)),
    *(a.Compact(), a.SetDeadline(90), a.SetDeadline(), a.Signal(at=50), a.Signal(at=100)),
)
_EVERYTHING = (*_REPLIES, *_RESULTS, *_CHILDREN, *_CONTROLS)
_RESTARTS = (a.Checkpoint(), a.Restart(), a.Restart("journal"), a.Restart("inputs"))
_DIAMONDS: a.Graph = ((), (0,), (0,), (1, 2), (), (4, 7), (3, 5), ())

FUZZ_SCOPES = (
    scope(
        "a long agent run",
        Config(max_turns=60, overflow_retries=2, milestones=12, max_live=2, max_launches=30, max_nodes=5),
        400,
        a.Start(),
        *_EVERYTHING,
        anytime=_RESTARTS,
        remembers=3,
    ),
    scope(
        SCOPE_ON["file"],
        Config(max_nodes=30),
        200,
        a.Start("workflow", _DIAMONDS),
        *_EVERYTHING,
        anytime=(*_RESTARTS, a.ChildDone(3)),
        remembers=3,
    ),
    scope(
        "a clumsy host",
        Config(max_turns=6, max_wall=80, criteria=True, deny_repeats=2, stop_repeats=3, max_nodes=5),
        60,
        a.Start(),
        *_EVERYTHING,
        *FAILURES,
        anytime=(*_RESTARTS, *MISTAKES),
        remembers=60,
    ),
    scope(
        "a host that crashes mid-commit",
        Config(max_nodes=5, max_tail=12),
        60,
        *sent_by("prepare", a.Start(), *_EVERYTHING),
        anytime=(*TWO_PHASE, *_RESTARTS),
        follows_restarts=True,
    ),
    scope(
        SCOPE_ON["memory"],
        Config(
            max_turns=12,
            max_tokens=40,
            max_wall=60,
            truncation_retries=2,
            deny_repeats=2,
            stop_repeats=4,
            criteria=True,
            milestones=2,
            max_launches=6,
            max_nodes=4,
            max_tail=6,
        ),
        80,
        a.Start(),
        *_EVERYTHING,
        anytime=_RESTARTS,
        remembers=3,
    ),
)


def situations(step: Step) -> Iterator[Hashable]:
    """What the decisions turn on, without counts or ids. All that follows the end is one situation."""
    now, action, did = step.now, step.action, type(step.action).__name__
    if step.was.terminal:
        return
    pending = frozenset(it.kind for it in now.pending)
    yield "waiting", pending, now.focus and now.focus.nested, bool(now.final), now.signal_queued
    yield "context", bool(now.external), now.loaded, now.paged_out, now.retrying, min(len(now.history), 4)
    yield "nodes", frozenset(it.status for it in now.nodes), now.policy
    if not isinstance(action, a.Input):
        moves_focus = step.before.staged and step.before.staged.operation.focus != step.was.focus
        yield "transaction", did, step.answer.code, moves_focus
        yield "interrupted", did, pending
    elif step.answer.status in ("committed", "prepared"):
        kind = a.kind_answered(action) if isinstance(action, a.Resolution) else None
        published = frozenset(it.kind for it in now.published_by(now.steps - 1))
        yield "input", did, kind, published, now.terminal, step.was.final
        for tool in action.calls if isinstance(action, a.Reply) else ():
            yield "call", tool, step.was.batch == ("long",), min(now.repeats, 3)


def _restarted(step: Step) -> bool:
    return isinstance(step.action, a.Restart)


COVERAGE: Mapping[str, Callable[[Step], object]] = {
    "a crash between prepare and append": lambda step: (
        _restarted(step) and step.before.staged and step.before.stored == step.before.live
    ),
    "a crash between append and commit": lambda step: (
        _restarted(step) and step.before.stored != step.before.live
    ),
    "a rebuild after poison": lambda step: _restarted(step) and step.before.poisoned,
    "a restart with an approval pending": lambda step: _restarted(step) and step.was.held,
    "a restart with children live": lambda step: _restarted(step) and step.was.nodes,
    "an aborted prepare": lambda step: isinstance(step.action, a.Abort) and not step.answer.code,
    "a result delivered twice": lambda step: (
        isinstance(step.action, a.Resolution) and step.answer.status == "replayed"
    ),
    "a result after the end": lambda step: (
        isinstance(step.action, a.Resolution) and step.was.terminal and step.answer.code
    ),
    "a child that finishes before its launch is answered": lambda step: (
        isinstance(step.action, a.ChildDone) and step.committed and step.was.awaited("spawn_tasks")
    ),
    "a page-out": lambda step: step.published("archive_page_out"),
}
