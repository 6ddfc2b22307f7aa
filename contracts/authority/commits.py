"""A commit, from the permit that is presented to the subject that the write leaves."""

from typing import Any, Literal, NamedTuple

from icontract import ensure, require

from onceward.contracts.authority.subjects import (
    AS_STORED,
    EFFECT,
    EFFECTS,
    NEW_RESULT,
    NODE,
    PERFORM,
    PERMIT,
    SIBLING,
    Move,
    attempt,
    entry,
    subject,
    take,
)
from onceward.contracts.registry import contract
from onceward.kernel.authority import records
from onceward.kernel.authority.records import Change, Commit
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import CLEAN, Cause, Head, Ledger, Node, Refusal, Subject
from onceward.kernel.authority.steps import AttemptStep
from onceward.model import core
from onceward.model.authority import state as model
from onceward.model.authority.transitions import lifecycle
from onceward.model.authority.values import EMPTY, Table

ADOPTING: dict[str, dict[str, Any]] = {
    "perform": {"effects": [EFFECTS["irreversible"]]},
    "repair": {"effects": [EFFECTS["irreversible"]], "scope": {"node_ids": [NODE]}},
}
MOVES = {name: Operation(name, node=NODE, **ADOPTING.get(name, {})) for name in lifecycle.MOVES}
OPERATIONS = {**MOVES, "stop": Operation("stop")}
FIRST_COMMIT = Change(1, b"", commit=Commit(PERMIT, "stop", "terminal"), head=Head(1, "first"))


class Seen(NamedTuple):
    """What a step answered, and the subject afterwards."""

    answer: str | None
    commits: int
    node: tuple[int, int]  # Charged, and carried over.
    sibling: tuple[int, int]
    used: int


def _started(commits: int, charged: int, carry: int, siblings_carry: int, **rest: Any) -> Subject:
    ledgers = {NODE: Ledger(carry={"tokens": carry}), SIBLING: Ledger(carry={"tokens": siblings_carry})}
    used = {"tokens": charged + carry + siblings_carry}
    return subject(commits, Node("started", charged={"tokens": charged}), ledgers, used=used, **rest)


def _seen(step: AttemptStep, after: Subject) -> Seen:
    def charges(name: str) -> tuple[int, int]:
        charged, carry = after.nodes[name].charged, after.ledgers.get(name, CLEAN).carry
        return charged.get("tokens", 0), carry.get("tokens", 0)

    return Seen(
        _answer(step, after), after.head.commits, charges(NODE), charges(SIBLING), after.used["tokens"]
    )


def _answer(step: AttemptStep, after: Subject) -> str | None:
    assert step.result is not None
    receipt, revision = step.result.operation_receipt, after.head.revision
    if receipt is None:
        return step.result.code
    if step.change is None:
        return f"the {receipt.revision} receipt"
    is_spent = records.permit_key(PERMIT) in records.keys(step.change)
    is_new = after.head.commits in revision.parts  # type: ignore[attr-defined]
    return "committed" if is_spent and is_new and receipt.revision is revision else "half a commit"


def _in_the_core(node: core.Subject, sibling: core.Subject, refusal: str, ends: bool = False) -> Seen:
    assert node.permit is not None
    won = core.commit(node, node.permit, with_permit=True, settles=True)
    sibling = core.commit(sibling, node.permit, with_permit=False, settles=ends) or sibling
    node = won or node
    used = node.charged + node.carry + sibling.charged + sibling.carry
    answer = "committed" if won else refusal
    return Seen(answer, node.revision, (node.charged, node.carry), (sibling.charged, sibling.carry), used)


@contract("CAS-1", "CAS-2", "CAS-3", "PERMIT-1", "PERMIT-4", "CARRY-1", "CARRY-2")
@require(lambda commits, permitted_at, is_spent: not is_spent or permitted_at < commits)
@require(lambda charged, carry, siblings_carry: charged >= 0 and carry >= 0 and siblings_carry > 0)
@ensure(
    lambda operation, commits, permitted_at, is_spent, charged, carry, siblings_carry, result: (
        result
        == _in_the_core(
            core.Subject(commits, permitted_at, charged, carry),
            core.Subject(commits, carry=siblings_carry),
            "the first receipt" if is_spent else "stale-revision",
            ends=operation == "stop",
        )
    )
)
def a_commit_is_the_cores(
    operation: Literal["complete", "stop"],
    commits: int,
    permitted_at: int,
    is_spent: bool,
    charged: int,
    carry: int,
    siblings_carry: int,
) -> Seen:
    """A permit that is presented commits, replays or is refused, and charges, just as in the core."""
    before = _started(commits, charged, carry, siblings_carry)
    run = attempt(OPERATIONS[operation], permitted_at)
    return _seen(*take(run, before, spent_by=FIRST_COMMIT if is_spent else None))


def _race_in_the_core(node: core.Subject, usage: int, holds_ticket: bool) -> Seen:
    node, sibling = core.spend(node, usage) or node, core.Subject(node.revision, carry=1)
    if holds_ticket or node.permit != node.revision:
        return _in_the_core(node, sibling, "cas-conflict")
    return Seen(
        "ticket-lost", node.revision, (node.charged, node.carry), (0, 1), node.charged + node.carry + 1
    )


@contract("CAS-1", "CAS-3", "JOURNAL-4", "CARRY-1", "CARRY-2", "BUDGET-2", "BUDGET-3")
@require(lambda charged, carry, usage: charged >= 0 and carry >= 0 and usage >= 0)
@ensure(
    lambda commits, permitted_at, fence, ticket, charged, carry, usage, result: (
        result
        == _race_in_the_core(core.Subject(commits, permitted_at, charged, carry), usage, ticket == fence)
    )
)
def a_race_is_won_and_charged_as_in_the_core(
    commits: int, permitted_at: int, fence: int, ticket: int | None, charged: int, carry: int, usage: int
) -> Seen:
    """A run that reports its result commits only if it has won. Either way its usage counts, once."""
    journal = {EFFECT: entry("started", fence=fence)}
    tickets = {} if ticket is None else {NODE: ticket}
    before = _started(commits, charged, carry, 1, journal=journal, tickets=tickets)
    report = Report(EFFECT, "done", usage={"tokens": usage}, value=AS_STORED[NEW_RESULT])
    return _seen(
        *take(attempt(PERFORM["irreversible"], permitted_at, fence=fence, reports=(report,)), before)
    )


def _causes(name: str, phase: str) -> tuple[Cause, ...]:
    """Of the failure that the node has been through. Only one with none can simply `recover`."""
    return ("code_defect",) if phase == "failed" and name != "recover" else ()


def _move_in_the_model(name: str, phase: model.Phase, failure_waits: bool) -> tuple[object, ...]:
    failure = model.Failure(model.Refusal("effect-failed"), frozenset(["validation_gap"]))
    causes = frozenset(_causes(name, phase))
    node = model.Node(EMPTY, None, phase, causes, failure=failure if failure_waits else None)
    before = model.Subject(Table({NODE: node, SIBLING: model.Node(EMPTY)}), EMPTY)
    after, answer = lifecycle.commit(before, model.Operation(name, NODE))
    node = after.nodes[NODE]
    return answer.code, node.phase, node.causes, node.charged, node.failure is None


@contract("LIFE-4", "LIFE-5", "EFFECT-3")
@require(lambda name, phase: phase in lifecycle.MOVES[name][0])
@ensure(lambda name, phase, failure_waits, result: result == _move_in_the_model(name, phase, failure_waits))
def a_commit_moves_its_node_as_the_model_says(
    name: Move, phase: model.Phase, failure_waits: bool
) -> tuple[object, ...]:
    """A failure that lost its own race takes the place of any operation that would carry on regardless."""
    waiting = Ledger(failure=Refusal("effect-failed", ""), causes=("validation_gap",))
    node = Node(phase, _causes(name, phase))
    before = subject(node=node, ledgers={NODE: waiting} if failure_waits else {})
    step, after = take(attempt(OPERATIONS[name]), before, {EFFECT: entry("completed")})
    assert step.result is not None
    node, is_settled = after.nodes[NODE], NODE not in after.ledgers
    return step.result.code, node.phase, frozenset(node.causes), node.charged, is_settled
