"""Preflight, which both issuing a permit and running it call: it refuses just what the model refuses."""

from typing import Literal

from icontract import ensure, require
from msgspec.structs import replace

from onceward.contracts.authority.subjects import EFFECT, EFFECTS, NODE, SIBLING, Move, Name, entry, subject
from onceward.contracts.registry import contract
from onceward.kernel.authority import journal, preflight
from onceward.kernel.authority.records import Snapshot
from onceward.kernel.authority.requests import RepairScope, Request, ranked
from onceward.kernel.authority.state import Ledger, Node, Refusal, Subject
from onceward.model.authority import state as model
from onceward.model.authority.transitions import lifecycle, permits
from onceward.model.authority.values import EMPTY, Amounts, Table

Obstacle = Literal["nothing", "the end", "a ticket", "started", "unknown", "a failure", "a breach"]
WORK = replace(EFFECTS["irreversible"].work, id="a new effect")


def _kernel(before: Subject, name: str, reserve: dict[str, int] | None = None) -> str | None:
    """Asks for what `lifecycle.plainest` does."""
    request = Request(
        name,
        "" if name in lifecycle.ON_THE_SUBJECT else NODE,
        (replace(WORK, reserve=reserve or {}),) if name in ("perform", "repair") else (),
        scope=RepairScope((NODE,)) if name == "repair" else None,
        effect_id=EFFECT,
    )
    refusal = preflight.refusal(journal.open_draft(Snapshot(before)), request)
    return refusal.code if refusal else None


def _model(before: model.Subject, operation: model.Operation) -> str | None:
    refusal = permits.preflight(before, operation)
    return refusal.code if refusal else None


def _in_the_model(
    node: model.Node, name: str, status: model.Status | None = None, ended: bool = False
) -> str | None:
    entries = Table({EFFECT: model.Entry(NODE, "irreversible", ("work", ""), status)} if status else {})
    before = model.Subject(Table({NODE: node}), EMPTY, journal=entries, ended=ended)
    return _model(before, lifecycle.plainest(name, NODE, EFFECT))


def _a_phase_for(name: str) -> model.Phase:
    return lifecycle.MOVES[name][0][0] if name in lifecycle.MOVES else "started"


def _obstacle_in_the_model(name: str, obstacle: Obstacle) -> str | None:
    node = model.Node(
        EMPTY,
        phase=_a_phase_for(name),
        ticket="a peer" if obstacle == "a ticket" else None,
        breached=obstacle in ("a breach", "a failure"),
        failure=model.Failure(model.Refusal("effect-failed")) if obstacle == "a failure" else None,
    )
    status = obstacle if obstacle in ("started", "unknown") else None
    return _in_the_model(node, name, status, ended=obstacle == "the end")


@contract("PERMIT-5", "JOURNAL-4", "EFFECT-1", "EFFECT-3", "LIFE-1", "LIFE-3")
@ensure(lambda name, obstacle, result: result == _obstacle_in_the_model(name, obstacle))
def each_obstacle_stops_what_the_model_says(name: Name, obstacle: Obstacle) -> str | None:
    """Each operation, in a phase that allows it, against each thing that can stand in its way."""
    failure = Refusal("effect-failed", "") if obstacle == "a failure" else None
    before = subject(
        node=Node(_a_phase_for(name)),
        ledgers={NODE: Ledger(breached=obstacle in ("a breach", "a failure"), failure=failure)},
        journal={EFFECT: entry(obstacle)} if obstacle in ("started", "unknown") else {},
        tickets={NODE: 0} if obstacle == "a ticket" else {},
        ended="stop" if obstacle == "the end" else None,
    )
    return _kernel(before, name)


@contract("LIFE-5")
@ensure(lambda name, phase, result: result == _in_the_model(model.Node(EMPTY, phase=phase), name))
def each_phase_allows_what_the_model_says(name: Move, phase: model.Phase) -> str | None:
    return _kernel(subject(node=Node(phase)), name)


def _present(has_cause: tuple[bool, ...]) -> list[str]:
    return [cause for cause, is_present in zip(lifecycle.ALLOWLIST, has_cause, strict=True) if is_present]


@contract("LIFE-2")
@require(lambda has_cause: len(has_cause) == len(lifecycle.ALLOWLIST))
@ensure(lambda has_cause, result: result == set(lifecycle.recoveries(frozenset(_present(has_cause)))))
def any_causes_allow_what_the_model_says(has_cause: tuple[bool, ...]) -> set[str]:
    before = subject(node=Node("failed", ranked(_present(has_cause))))
    return {name for name in lifecycle.RECOVERIES if _kernel(before, name) is None}


def _budget_in_the_model(
    name: str, dimension: str, charged: int, carry: int, own: int, peers: int, reserve: int, limit: int
) -> str | None:
    limits, on_node = model.Limits({dimension: limit}), dimension == "commands"
    spent = Amounts({dimension: charged}), Amounts({dimension: carry})
    node = model.Node(
        limits if on_node else EMPTY, None, _a_phase_for(name), charged=spent[0], carry=spent[1]
    )
    entries = {
        "own": model.Entry(NODE, "pure", ("", ""), "completed", hold=Amounts({dimension: own})),
        "peer's": model.Entry(SIBLING, "pure", ("", ""), "started", "a peer", Amounts({dimension: peers})),
    }
    nodes = Table({NODE: node, SIBLING: model.Node(EMPTY, ticket="a peer")})
    before = model.Subject(nodes, EMPTY if on_node else limits, journal=Table(entries))
    effects = (model.Effect(WORK.id, reserve=Amounts({dimension: reserve})),) if name == "perform" else ()
    return _model(before, model.Operation(name, NODE, effects))


@contract("BUDGET-1", "BUDGET-5", "CARRY-1", "CARRY-2", "LIFE-3")
@require(lambda charged, carry, limit: charged >= 0 and carry >= 0 and limit >= 0)
@require(lambda own_hold, peers_hold, reserve: own_hold >= 0 and peers_hold >= 0 and reserve >= 0)
@ensure(
    lambda name, dimension, charged, carry, own_hold, peers_hold, reserve, limit, result: (
        result == _budget_in_the_model(name, dimension, charged, carry, own_hold, peers_hold, reserve, limit)
    )
)
def a_budget_allows_what_the_model_says(
    name: Literal["start", "perform", "complete"],
    dimension: Literal["commands", "tokens"],
    charged: int,
    carry: int,
    own_hold: int,
    peers_hold: int,
    reserve: int,
    limit: int,
) -> str | None:
    """A node's budget and the subject's, with carry-over, a hold that stands and one that a live peer has."""
    limits: dict[str, int] = {dimension: limit}
    on_node = dimension == "commands"
    peers_effect = replace(entry("started", fence=0, hold={dimension: peers_hold}), node=SIBLING)
    before = subject(
        node=Node(_a_phase_for(name), charged={dimension: charged}),
        ledgers={NODE: Ledger({dimension: own_hold}, carry={dimension: carry})},
        journal={EFFECT: peers_effect},
        tickets={SIBLING: 0},
        node_limits=limits if on_node else {},
        limits={} if on_node else limits,
        used={dimension: charged + carry},
        held={dimension: own_hold + peers_hold},
    )
    return _kernel(before, name, {dimension: reserve})
