"""The journal and its effects: what is never forgotten, and what may run again."""

from collections.abc import Iterator

from onceward.model.authority.actions import Issue, Wait
from onceward.model.authority.rules.step import CHANGES, WRITES, Step, rule
from onceward.model.authority.state import UNRESOLVED, Effect


@rule(
    "a failure is reported for an effect that is already completed",
    lambda step: any(step.old.status(effect.id) == "completed" for effect, _ in step.results("failed")),
    on=CHANGES,
)
def completed_is_absorbing(step: Step) -> bool:
    """JOURNAL-1: A completed effect stays completed, with the value that it had.

    Any other status is an invitation to run it again.
    """
    return all(
        step.new.status(effect_id) == "completed" and step.new.journal[effect_id].value == entry.value
        for effect_id, entry in step.old.journal.items()
        if entry.status == "completed"
    )


@rule(
    "a later effect is started in the write that records an earlier one",
    lambda step: step.started and step.results("done"),
    on=WRITES,
)
def started_before_it_runs(step: Step) -> bool:
    """JOURNAL-2: An effect's `started` entry is durable before the executor is called.

    After a crash, no entry must mean that nothing happened.
    """
    return all(
        step.new.status(effect.id) == "started" and step.new.journal[effect.id].runner == step.writer
        for effect in step.started
    )


@rule(
    "an effect id is used again for other work",
    lambda step: step.answer.code == "effect-id-conflict",
    on=(*CHANGES, Issue),
)
def writes_merge(step: Step) -> bool:
    """JOURNAL-3: Writes merge by effect id and never erase a peer's entry or ticket. One id means one
    node, kind, class and payload.

    An erased entry is an effect that will run again. A reused id is one that never runs.
    """
    for effect in step.operation.effects:
        old = step.old.journal.get(effect.id)
        asked = step.operation.node, effect.effect_class, effect.kind, effect.payload
        if step.went_ahead and old and (old.node, old.effect_class, *old.work) != asked:
            return False
    mine = [step.operation.effect_id, *(effect.id for effect in step.operation.effects)]
    for effect_id, entry in step.old.journal.items():
        if effect_id not in step.new.journal or (
            effect_id not in mine and step.new.journal[effect_id] != entry
        ):
            return False
    return all(
        new.ticket == old.ticket for _, old, new in step.nodes if old.ticket not in (None, step.writer)
    )


@rule(
    "a second writer meets a live ticket",
    lambda step: step.answer.code == "effect-in-flight" and step.standing == "fresh",
    on=(*WRITES, Issue, Wait),
)
def one_ticket_for_a_node(step: Step) -> bool:
    """JOURNAL-4: A node has at most one live ticket. Meanwhile only `stop`, `escalate` and
    `invalidate-node` may touch it, and a ticket never lets a stale revision win.

    The ticket keeps two writers from running the same effect. It is not a right to commit.
    """
    node = step.old.nodes.get(step.operation.node)
    is_holder = node is not None and node.ticket == step.writer
    a_ticket_ended = any(old.ticket and not new.ticket for _, old, new in step.nodes)
    if a_ticket_ended and not is_holder:
        return False
    if not (node and step.went_ahead):
        return True
    if step.started and step.new.nodes[step.operation.node].ticket != step.writer:
        return False
    if step.recorded:  # A run that is under way goes on.
        return is_holder and (step.standing == "fresh" or not step.answer.committed)
    return not node.ticket or step.operation.name in ("stop", "escalate", "invalidate-node")


@rule(
    "an effect in doubt runs again after a probe says that it did not happen",
    lambda step: step.started and any(report.kind == "not-happened" for _, report in step.recorded),
    on=CHANGES,
)
def never_twice(step: Step) -> bool:
    """EFFECT-1: A completed effect never runs again, and one in doubt runs again only as its class
    allows. A compensation runs once, after a confirmed failure.

    Pure and keyed effects are safe to repeat. A probeable one is asked about first. For the rest only a
    person can say, so they stay unknown until someone decides.
    """
    undone = [effect for verb, effect in step.answer.calls if verb == "compensate"]
    return (
        all(_may_start(step, effect) for effect in step.started)
        and all(effect in dict(step.results("failed")) for effect in undone)
        and _doubt_is_lifted_only_by_an_answer(step)
    )


def _may_start(step: Step, effect: Effect) -> bool:
    status = step.old.status(effect.id)
    if status in ("completed", "unknown") or any(it.id == effect.id for it, _ in step.results("done")):
        return False
    cleared = any(call.effect.id == effect.id and it.kind == "not-happened" for call, it in step.recorded)
    repeatable = effect.effect_class in ("pure", "idempotent-keyed") or cleared
    no_peer_is_on_it = step.old.nodes[step.operation.node].ticket in (None, step.writer)
    return status != "started" or (repeatable and no_peer_is_on_it)


def _doubt_is_lifted_only_by_an_answer(step: Step) -> bool:
    no_answer = ("raised", "no-usage", "cannot-tell")
    answered = [call.effect.id for call, it in step.recorded if it.kind not in no_answer]
    return all(
        step.new.status(effect_id) in UNRESOLVED or effect_id in (*answered, step.operation.effect_id)
        for effect_id, entry in step.old.journal.items()
        if entry.status in UNRESOLVED
    )


@rule(
    "a result arrives after the subject has ended",
    lambda step: step.old.ended and step.results("done"),
    on=WRITES,
)
def nothing_starts_after_the_end(step: Step) -> bool:
    """EFFECT-2: No effect is marked `started` after the subject ended or its node was invalidated. A
    result that arrives late is still recorded, once, and flagged if it contradicts a ruling.

    Stopping cannot recall work that is under way, but it must stop the next piece, and the record must
    say what really happened.
    """
    if step.started and (step.old.ended or step.old.nodes[step.operation.node].phase == "invalidated"):
        return False
    for effect, _ in step.results("done"):
        entry = step.new.journal[effect.id]
        late = step.old.nodes[entry.node].ticket != step.writer
        ruled_out = False in entry.decided
        if entry.status != "completed" or (late and ruled_out and not entry.flagged):
            return False
    return True


@rule(
    "`complete` meets a failure that was journalled but never committed",
    lambda step: step.operation.name == "complete" and step.answer.code == "effect-failed",
    on=CHANGES,
)
def failures_are_never_lost(step: Step) -> bool:
    """EFFECT-3: A failure is never lost. If its own commit lost the race, the next commit on that node
    applies it, with its cause.

    Otherwise a node could complete over work that is known to have failed.
    """
    for name, old, new in step.nodes:
        for causes in _failures_owed(step, name):
            if step.settles(name):
                applied = old.phase == "completed" or new.phase in ("failed", "invalidated")
                if not (applied and causes <= new.causes):
                    return False
            elif not (new.failure and causes <= new.failure.causes):
                return False
    return True


def _failures_owed(step: Step, node: str) -> Iterator[frozenset[str]]:
    """The causes of the failure that was waiting, and of each that is reported now and still matters."""
    if waiting := step.old.nodes[node].failure:
        yield waiting.causes
    for effect, report in step.results("failed"):
        entry = step.old.journal[effect.id]
        if entry.node == node and entry.runner == step.writer and entry.status != "completed":
            yield frozenset([report.cause] if report.cause else [])


@rule(
    "a probe has let an effect run again, and a permit to clear its earlier run is still of this revision",
    lambda step: step.answer.code == "stale-ruling" and step.standing == "fresh",
    on=WRITES,
)
def a_ruling_clears_one_run(step: Step) -> bool:
    """EFFECT-4: A ruling that an effect did not happen clears only the run that was in doubt when its
    permit was issued.

    A probe can start a new run with no commit, so the revision does not tell. That run may have acted, and
    nobody has looked. A ruling that the effect happened is true whichever run it was.
    """
    if step.answer.committed and step.permit and step.permit.overtaken:
        return False
    if not step.started:
        return True
    started = [effect.id for effect in step.started]
    return all(
        permit.overtaken
        for permit, _ in step.after.writers.values()
        if permit and permit.standing != "spent" and permit.operation.clears in started
    )
