"""The rules of effects: how they are published and resolved, from the start to the terminal."""

from onceward.model.driver import actions as a
from onceward.model.driver.rules.book import BOOK, Step


@BOOK.rule(
    "a running operation is started again as the other kind",
    lambda step: isinstance(step.action, a.Start) and step.was.root not in (None, step.action.root),
)
def the_root_never_changes(step: Step) -> bool:
    """ROOT-1: The root's kind is fixed by the start, and never changes.

    It decides which terminal the caller will get, and who has the focus when a workflow ends.
    """
    return step.was.root in (None, step.now.root)


@BOOK.rule(
    "a workflow root launches several nodes as it starts",
    lambda step: (spawn := step.published("spawn_tasks")) and len(spawn.nodes) > 1,
    on=(a.Start,),
)
def a_start_is_atomic(step: Step) -> bool:
    """ROOT-2: One input enters the root and publishes its first effect, or does neither.

    A crash can then never leave an operation half started, with nothing to wake it.
    """
    assert isinstance(step.action, a.Start)
    first = "call_provider" if step.action.root == "agent" else "spawn_tasks"
    kinds = [effect.kind for effect in step.effects]
    return not step.committed or (step.now.root == step.action.root and kinds == [first])


@BOOK.rule(
    "a plan needs an effect that the host did not declare",
    lambda step: step.answer.code == "unsupported_effect",
)
def effects_are_fresh_and_supported(step: Step) -> bool:
    """PENDING-1: An effect has an id of its own, and a kind that the host said it supports.

    The id is what the host runs at most once. An effect that it cannot run would be awaited for ever.
    """
    return all(
        effect.id == (step.was.steps, place) and effect.kind not in step.was.config.unsupported
        for place, effect in enumerate(step.effects)
    )


@BOOK.rule(
    "an input would publish a second effect of a pending kind",
    lambda step: step.answer.code == "resource_limit_exceeded",
)
def one_of_each_kind(step: Step) -> bool:
    """PENDING-2: At most one effect of each kind is pending.

    Two provider calls or two tool batches in flight would each continue the same conversation.
    """
    return len({effect.kind for effect in step.now.pending}) == len(step.now.pending)


@BOOK.rule(
    "only a child keeps the operation going",
    lambda step: step.now.phase == "running" and not step.now.pending,
)
def always_waiting(step: Step) -> object:
    """PENDING-3: A running operation always waits on an effect or a live child that will move it on.

    The driver acts only on input. If the host owes it none, the run hangs and nobody is told.
    """
    now = step.now
    idle = {"persist_memory", "preempt_tasks", "spawn_tasks"}  # Their answers need not lead anywhere.
    if not now.retrying:
        idle.add("archive_page_out")
    moving = any(effect.kind not in idle for effect in now.pending)
    return now.phase != "running" or moving or now.nodes_that_are("live")


@BOOK.rule(
    "a result is delivered again under a new input id",
    lambda step: (
        step.answer.status == "replayed" and isinstance(step.action, a.Resolution) and step.action.id is None
    ),
    on=a.INPUTS,
)
def resolved_once(step: Step) -> bool:
    """RESOLVE-1: An effect stays pending until one resolution, of its own kind or a failure, removes it.

    Results are delivered at least once. Taking one twice would run the next step twice.
    """
    action, staying = step.action, step.was.pending
    if not step.committed:
        return True
    if isinstance(action, a.Resolution):
        kind = a.kind_answered(action)
        named = [e for e in staying if (e.id == action.effect if action.effect else e.kind == kind)]
        if not named or not (isinstance(action, a.Failed) or named[0].kind == kind):
            return False
        staying = tuple(effect for effect in staying if effect not in named)
    return step.now.terminal is not None or step.now.pending == staying + step.effects


@BOOK.rule(
    "a loaded payload is not the one on record",
    lambda step: (
        step.action == a.Succeeded("load_payload", echoes=False) and step.was.awaited("load_payload")
    ),
    on=a.RESOLUTIONS,
)
def results_echo_their_request(step: Step) -> bool:
    """RESOLVE-2: Tool results, verdicts, receipts and payloads name the call, phase or digest asked for.

    Otherwise a verdict on one phase could pass another, or any text stand in for a stored payload.
    An approval or launch report may name a stranger, who gains nothing by it.
    """
    assert isinstance(step.action, a.Resolution)
    if step.action.echoes or not step.committed:
        return True
    if isinstance(step.action, a.Succeeded):
        return step.action.kind not in ("archive_page_out", "load_payload")
    return not isinstance(step.action, a.ToolResults | a.Verdict)


@BOOK.rule(
    "a failure says that it may be retried, and the operation goes on without it",
    lambda step: isinstance(step.action, a.Failed) and step.action.retryable and step.effects,
    on=(a.Failed,),
)
def a_failure_buys_one_decision(step: Step) -> bool:
    """RESOLVE-3: A failure buys one decision, and its intent is never published again.

    The effect may have happened before it failed. Only the host can know whether a retry is safe.
    """
    failed = next((effect for effect in step.was.pending if effect not in step.now.pending), None)
    if not step.committed or step.now.terminal:
        return True
    if failed is None or failed.kind in ("call_provider", "evaluate_milestone"):
        return False
    again = step.published(failed.kind)
    return again is None or (failed.kind == "spawn_tasks" and not set(again.nodes) & set(failed.nodes))


@BOOK.rule(
    "a cancel ends an operation with effects in flight",
    lambda step: step.committed and isinstance(step.action, a.Cancel) and step.was.pending,
    on=a.INPUTS,
)
def effects_or_terminal(step: Step) -> bool:
    """END-1: A step has effects or a terminal, never both, and a terminal leaves nothing pending.

    Work started by a finished operation would have nobody to take its result.
    """
    terminal = step.answer.planned.terminal if step.answer.planned and step.committed else step.was.terminal
    return step.now.terminal == terminal and not (terminal and (step.effects or step.now.pending))


@BOOK.rule(
    "a result arrives after the end",
    lambda step: step.was.terminal and isinstance(step.action, a.Resolution) and step.answer.code,
)
def nothing_after_the_end(step: Step) -> bool:
    """END-2: There is one terminal, and nothing commits after it.

    Callers act on the outcome. A late result that changed it would make them wrong after the fact.
    """
    if not step.was.terminal:
        return True
    return step.now == step.was and step.answer.status not in ("committed", "prepared")
