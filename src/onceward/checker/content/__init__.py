"""The content of the driver's inputs and outputs, held against its model."""

from textwrap import shorten

from onceward.checker.content import scopes, sides
from onceward.checker.differences import show
from onceward.checker.layer import Layer
from onceward.model import content as model
from onceward.model.content import actions as a
from onceward.model.content.state import Run, Step


def describe(step: Step) -> tuple[str, str, str]:
    action, answer = step.action, step.answer
    who = (
        "provider"
        if isinstance(action, a.Reply | a.Overflow)
        else "child"
        if isinstance(action, a.ChildDone)
        else "host"
    )
    did = shorten(f"{type(action).__name__.lower()} {show(action).removesuffix('()')}", 100, placeholder=" …")
    if answer.code:
        return who, did, f"rejected: {answer.code}"
    return who, did, "ends" if answer.terminal else f"{len(answer.effects)} published"


def stored(run: Run) -> dict[str, object]:
    counted = {name: len(getattr(run, name)) for name in ("history", "inbox", "facts", "handles", "queued")}
    shown = {
        **counted,
        "size": run.size,
        "skills": run.skills,
        "pending": tuple(it.effect.kind for it in run.pending),
    }
    return {name: value for name, value in shown.items() if value}


LAYER = Layer(
    name="content",
    book=model.BOOK,
    initial=model.initial,
    actions=model.enabled,
    step=model.step,
    action_types=model.ACTIONS,
    scopes=scopes.SCOPES,
    deep_scopes=scopes.DEEP_SCOPES,
    fuzz_scopes=scopes.FUZZ_SCOPES,
    forkable=sides.Host,
    live=sides.on_sqlite,
    describe=describe,
    contract_modules=(),
    coverage={},
    stored=stored,
    optional_actions=(a.Failed, a.Signal, *a.CONTROLS),
    step_cost=10,
)
