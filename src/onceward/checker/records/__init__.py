"""The driver's records and checkpoints, held against their model."""

from contextlib import nullcontext

from onceward.checker.differences import show
from onceward.checker.layer import Layer
from onceward.checker.records.sides import Host
from onceward.model import records as model
from onceward.model.records import Scope
from onceward.model.records.state import State, Step

SCOPES = (
    Scope("harm and forgery", ("reply", "signal", "cancel"), 4, harms=True),
    Scope("old prompts", ("reply", "signal"), 4, soft_records=2, hard_records=3),
    Scope("heavy records", ("heavy",), 5, soft_weight=2, hard_weight=2),
    Scope("advice at once", ("cancel",), 3, soft_records=0),
)
DEEP_SCOPES = (
    Scope("a longer journal, harmed", ("reply", "signal", "cancel"), 6, harms=True),
    Scope("every bound", ("reply", "signal", "heavy", "cancel"), 6, 3, 4, 2, 2),
)
FUZZ_SCOPES = (Scope("a long journal", ("reply", "signal", "heavy"), 30, 3, 6, 2, 3),)


def describe(step: Step) -> tuple[str, str, str]:
    did = f"{type(step.action).__name__.lower()} {show(step.action).removesuffix('()')}".strip()
    return "host", did, f"refused: {step.answer.code}" if step.answer.code else ""


def stored(state: State) -> dict[str, object]:
    return {name: value for name, value in state._asdict().items() if value and name != "scope"}


LAYER = Layer(
    name="records",
    book=model.BOOK,
    initial=model.initial,
    actions=model.enabled,
    step=model.step,
    action_types=model.ACTIONS,
    scopes=SCOPES,
    deep_scopes=DEEP_SCOPES,
    fuzz_scopes=FUZZ_SCOPES,
    forkable=Host,
    live=lambda scope: nullcontext(Host(scope)),  # The driver's layer keeps a journal on a real store.
    describe=describe,
    contract_modules=(),
    coverage={},
    stored=stored,
    step_cost=10,
)
