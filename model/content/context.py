"""Writing to the context: the conversation, standing facts and the task's notes, and what they weigh."""

import json
from collections.abc import Iterable

from attrs import asdict, evolve

from onceward.model.content import actions as a
from onceward.model.content.state import BOOK, Fact, Json, Run, Shape, Step, Turn, Words, naming


def estimate(text: str | Words) -> int:
    """A quarter of its bytes (SIZE-1). The kernel's own words are few, and the model does not weigh them."""
    return 0 if isinstance(text, Words) else len(text.encode()) // 4 or 1


def weight(turn: Turn) -> int:
    if turn.tokens is not None:
        return turn.tokens
    calls = [{**call, "arguments": json.loads(call.arguments)} for call in turn.tool_calls]
    return estimate(turn.content) + (estimate(Json.of(calls)) if calls else 0)


def weighed(run: Run) -> Run:
    """Enforces SIZE-1."""
    facts = sum(estimate(fact.text) if fact.tokens is None else fact.tokens for fact in run.facts)
    return run._replace(size=facts + sum(map(weight, run.history)))


@BOOK.rule(
    "a fact is replaced by a lighter one",
    lambda step: step.after.size < step.before.size and len(step.after.facts) == len(step.before.facts),
    on=(a.Seed, a.Revise, a.Mount),
    answers_for=("size", "tokens"),
)
def sizes_add_up(step: Step) -> bool:
    """SIZE-1: The context weighs what its parts do: each its stated tokens, or else a quarter of its bytes.

    Compaction goes by this figure. If it drifted, the prompt would overflow, or be cut for nothing.
    """

    def total(facts: Iterable[Fact]) -> int:
        texts = [(fact.tokens, fact.text) for fact in facts if isinstance(fact.text, str)]
        return sum(max(1, len(text.encode()) >> 2) if tokens is None else tokens for tokens, text in texts)

    return step.after.size - step.before.size == total(step.after.facts) - total(step.before.facts)


def say(run: Run, *turns: Turn) -> Run:
    """Enforces PROMPT-1."""
    return run._replace(history=(*run.history, *turns))


def fail_calls(run: Run, calls: Iterable[Shape], why: Words) -> Run:
    return say(run, *(Turn("tool", why, None, call.call_id, is_error=True) for call in calls))


def tell(run: Run, *notes: Words) -> Run:
    """A note waits for the next prompt. A workflow root has none (PROMPT-1)."""
    told = [Turn("user", note) for note in notes if run.root == "agent"]
    return run._replace(inbox=(*run.inbox, *told))


def observe(run: Run, kind: str, *about: object) -> Run:
    return run._replace(observations=(*run.observations, Shape(kind=kind, detail=naming(*about))))


def publish(run: Run, kind: str, **body: object) -> Run:
    cause = f"input-{run.steps}"
    place = sum(it.causation_input_id == cause for it in run.pending)
    effect = Shape(kind=kind, **body)
    published = Shape(effect_id=run.scoped(f"effect:{place}"), causation_input_id=cause, effect=effect)
    return run._replace(pending=(*run.pending, published))


def forget(run: Run, *keys: tuple[str, ...]) -> Run:
    return run._replace(facts=tuple(fact for fact in run.facts if fact.key not in keys))


def learn(run: Run, facts: Iterable[Fact]) -> Run:
    """A fact takes the place of one with the same key, and is then the newest (PROMPT-2)."""
    for fact in facts:
        run = forget(run, fact.key) if fact.key else run
        run = run._replace(facts=(*run.facts, fact))
    return run


def known(entry: a.Knowledge) -> Fact:
    return Fact(None if entry.key is None else (entry.key,), entry.content, entry.tokens, entry.pinned)


def mounted(it: a.Capability) -> Fact:
    return Fact((it.kind, it.id), naming(it.kind, it.id, it.description))


def stated(notes: a.Notes) -> dict[str, object]:
    return asdict(notes, recurse=False, filter=lambda _, value: value is not None)


def annotate(run: Run, notes: a.Notes) -> Run:
    """What an update leaves out stays as it was (PROMPT-3)."""
    return run._replace(notes=evolve(run.notes, **stated(notes)))  # type: ignore[arg-type]
