"""Publishing effects, and the end of an operation."""

from onceward.model.driver.actions import INPUTS, Cancel, Kind, Resolution, Tool
from onceward.model.driver.state import BOOK, Code, Effect, Operation, Step, Terminal


def publish(
    op: Operation, kind: Kind, tools: tuple[Tool, ...] = (), nodes: tuple[int, ...] = ()
) -> Operation:
    """An effect's id is its step and its place in that step (PENDING-1)."""
    place = sum(effect.id[0] == op.steps for effect in op.pending)
    return op._replace(pending=(*op.pending, Effect((op.steps, place), kind, tools, nodes)))


def unpublishable(op: Operation) -> Code | None:
    """Why a finished plan must be refused after all (PENDING-1, PENDING-2)."""
    kinds = [effect.kind for effect in op.pending]
    if any(kind in op.config.unsupported for kind in kinds):
        return "unsupported_effect"
    if len(set(kinds)) < len(kinds):
        return "resource_limit_exceeded"
    return None


@BOOK.rule(
    "a plan needs an effect that the host did not declare",
    lambda step: step.answer.code == "unsupported_effect",
    on=INPUTS,
    answers_for=("unsupported_effect",),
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
    on=INPUTS,
    answers_for=("resource_limit_exceeded",),
)
def one_of_each_kind(step: Step) -> bool:
    """PENDING-2: At most one effect of each kind is pending.

    Two provider calls or two tool batches in flight would each continue the same conversation.
    """
    return len({effect.kind for effect in step.now.pending}) == len(step.now.pending)


@BOOK.rule(
    "only a child keeps the operation going",
    lambda step: step.now.phase == "running" and not step.now.pending,
    on=INPUTS,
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


def end(op: Operation, terminal: Terminal) -> Operation:
    """Nothing stays pending, and each call still open gets an error for its result (END-1, CONTEXT-1)."""
    history = tuple(
        t if t.results == t.calls else t._replace(results=t.calls, errors=True) for t in op.history
    )
    return op._replace(phase="ended", terminal=terminal, pending=(), held=(), history=history)


@BOOK.rule(
    "a cancel ends an operation with effects in flight",
    lambda step: step.committed and isinstance(step.action, Cancel) and step.was.pending,
    on=INPUTS,
)
def effects_or_terminal(step: Step) -> bool:
    """END-1: A step has effects or a terminal, never both, and a terminal leaves nothing pending.

    Work started by a finished operation would have nobody to take its result.
    """
    terminal = step.answer.planned.terminal if step.answer.planned and step.committed else step.was.terminal
    return step.now.terminal == terminal and not (terminal and (step.effects or step.now.pending))


@BOOK.rule(
    "a result arrives after the end",
    lambda step: step.was.terminal and isinstance(step.action, Resolution) and step.answer.code,
    answers_for=("invalid_lifecycle", "terminal", "phase"),
)
def nothing_after_the_end(step: Step) -> bool:
    """END-2: There is one terminal, and nothing commits after it.

    Callers act on the outcome. A late result that changed it would make them wrong after the fact.
    """
    return not step.was.terminal or (
        step.now == step.was and step.answer.status not in ("committed", "prepared")
    )
