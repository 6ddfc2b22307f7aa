"""The jobs of a process that serves customers, looks for them, or erases them."""

import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from onceward.agent.agent import Agent
from onceward.agent.models import Reply, Request, ToolCall
from onceward.agent.runs import Runs
from onceward.agent.tools.tool import Tool
from onceward.guard.guard import Guard
from onceward.kernel.errors import Refused
from onceward.kernel.sizes import SIZES
from onceward.runner.functions import ToolContext, ToolError
from onceward.runner.listing import Age
from onceward.stores.backend import Backend
from onceward.tooling.simulation.inside import system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME

_A_YEAR = timedelta(days=365)
_STATES = {
    False: ("waiting", "blocked", "ready", "running", "completed", "cancelled"),
    True: ("waiting", "unknown", "ready", "running", "completed", "failed"),
}


class Matter(NamedTuple):
    """A run, or a guarded call. The customer's address is its id or its key, and is in all that it stores."""

    address: str
    is_guarded: bool
    is_gated: bool
    has_a_note: bool
    is_delegated: bool = False  # To a sub-agent, whose memory is another.
    is_keyed: bool = False
    effect_class: str = "irreversible"


class Seen(NamedTuple):
    state: str  # Or the code of a refusal.
    call: str | None = None  # That waits for a person.


def _store() -> Backend:
    SIZES.packed_from = sys.maxsize  # So that any piece of a record that is left in a file can be found.
    return system.kept("backend", system.open_store)


def _guard() -> Guard:
    return system.kept("guard", lambda: Guard(_store()))


def pay(to: str, context: ToolContext) -> str:
    part = RUNTIME.ask("entered", context.idempotency_key)
    with work.attempting(part.number, work.ending(part)):
        work.act(part)
        if part.conduct == "refuse":
            raise ToolError("It is declined.")
        return f"Paid {to}."


def _model(matter: Matter, request: Request) -> Reply:
    note = [ToolCall("n", "remember", {"name": matter.address, "content": "Pay."})] * matter.has_a_note
    turns = [*note, ToolCall("p", "pay", {"to": matter.address})]
    RUNTIME.pause("model")
    if (turn := sum(it.role == "assistant" for it in request.messages)) < len(turns):
        return Reply(tool_calls=[turns[turn]], tokens=1)
    RUNTIME.ask("answered")
    return Reply("Done.", tokens=1)


def _delegating(matter: Matter, request: Request) -> Reply:
    nodes = [{"node_id": "a", "agent": "clerk", "task": {"goal": matter.address}}]
    has_started = any(it.role == "assistant" for it in request.messages)
    return Reply("Done.", [ToolCall("w", "start_workflow", {"nodes": nodes})] * (not has_started), tokens=1)


def _cannot_tell(to: str, context: ToolContext) -> None: ...


def _options(matter: Matter) -> dict[str, Any]:
    probe = _cannot_tell if matter.effect_class == "probeable" else None
    return {"approval": matter.is_gated, "effect_class": matter.effect_class, "probe": probe}


def _agent(matter: Matter) -> Agent:
    tools = [Tool(pay, key=(lambda to: to) if matter.is_keyed else None, **_options(matter))]
    options: dict[str, Any] = {"store": _store(), "parallel_calls": 1, "patience": 0}
    clerk = Agent(partial(_model, matter), tools, memory="all", **options)
    if not matter.is_delegated:
        return clerk
    return Agent(partial(_delegating, matter), agents={"clerk": clerk}, memory="the lead's", **options)


def _guarded(matter: Matter) -> Callable[..., str]:
    return _guard().once(pay, **_options(matter))


def _id(matter: Matter) -> str:
    return _guard().id_of(_guarded(matter), matter.address) if matter.is_guarded else matter.address


def serve(matter: Matter, run_id: str = "") -> str:
    """What it came to."""
    try:
        if matter.is_guarded:
            return _guarded(matter)(matter.address) and "completed"
        metadata = {"of": matter.address, "shop": "ours"}
        return _agent(matter).run(matter.address, run_id=run_id or matter.address, metadata=metadata).state
    except Refused as refused:
        return refused.code
    except ToolError:
        return "refused"
    except (OSError, SystemExit):  # The guarded function's own.
        return "raised"


def look(matter: Matter) -> Seen:
    try:
        if matter.is_guarded:
            return Seen((call := _guard().status(_id(matter))).state, call.id)
        outcome = Runs(_store()).status(matter.address)
        return Seen(outcome.state, next((it.id for it in outcome.waiting + outcome.unknown), None))
    except Refused as refused:
        return Seen(refused.code)


def search(matters: Sequence[Matter]) -> list[tuple[str, list[str]] | None]:
    """For each that has not moved meanwhile: its state, and the states under which it was found."""
    runs, store = Runs(_store()), _store()

    def standing(matter: Matter) -> tuple[Seen, object]:
        seen, log = look(matter), ("guard/" if matter.is_guarded else "run/") + _id(matter)
        return seen, seen.state in _STATES[matter.is_guarded] and len(store.read(log, 0, 999) or ())

    def found_under(matter: Matter, state: Any) -> bool:
        if matter.is_guarded:
            return any(it.id.startswith(_id(matter)) for it in _guard().calls(state))
        return matter.address in runs.ids(
            state=state, metadata={"of": matter.address} if by_metadata else None
        )

    found: list[tuple[str, list[str]] | None] = []
    for matter in matters:
        before, by_metadata = standing(matter), system.Program.random.random() < 0.3
        states = [it for it in _STATES[matter.is_guarded] if found_under(matter, it)]
        is_still = standing(matter) == before
        found.append(
            (before[0].state if before[1] else "nothing", states or ["nothing"]) if is_still else None
        )
    return found


def answer(matter: Matter, call: str, happened: bool | None) -> None:
    """An approval, or else a ruling."""
    if matter.is_guarded and happened is None:
        _guard().approve(call)
    elif matter.is_guarded:
        _guard().resolve(call, happened=bool(happened), result="Paid." if happened else None)
    elif happened is None:
        Runs(_store()).approve(matter.address, call)
    else:
        Runs(_store()).resolve(matter.address, call, happened=happened)


def delete(*matters: Matter) -> None:
    (_guard() if matters[0].is_guarded else Runs(_store())).delete(*map(_id, matters))


def prune(matter: Matter) -> bool:
    """Whether it was among those to go. No other guarded call is in the store."""
    if matter.is_guarded:
        return bool(_guard().prune(0, dry_run=False).ids)
    return bool(Runs(_store()).prune(0, metadata={"of": matter.address}, with_memory=True, dry_run=False).ids)


def prune_nothing(matter: Matter, busy_at: float | None) -> None:
    """Each of these falls short of it in one way. `busy_at` is a time at which it had not finished."""
    too_old: list[Age] = [_A_YEAR] if busy_at is None else [RUNTIME.now - busy_at + 0.01, _A_YEAR]
    if matter.is_guarded:
        _guard().prune(0)
        for it in too_old:
            _guard().prune(it, dry_run=False)
        return
    own = {"of": matter.address}
    prune = partial(Runs(_store()).prune, metadata=own, with_memory=True, dry_run=False)
    for it in too_old:
        prune(it)
    prune(0, dry_run=True)
    prune(0, state="failed")
    prune(0, metadata=own | {"shop": "another"})
    if matter.has_a_note:
        prune(0, with_memory=False)
