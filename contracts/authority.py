"""The authority kernel's pure decisions: what each must satisfy, and that it equals the model's.

Each function calls the kernel, and its conditions call the model. Finite choices are passed as indexes
into the model's own tables, so that a new operation, phase or cause is covered without an edit here.
"""

from typing import Any, get_args

from icontract import ensure, require

from onceward.contracts.registry import contract
from onceward.kernel.authority import budgets, dimensions, journal, lifecycle, permits, steps
from onceward.kernel.authority.requests import ranked
from onceward.kernel.authority.state import Ledger, Node, Refusal
from onceward.model.authority import state as model
from onceward.model.authority.transitions import budgets as model_budgets
from onceward.model.authority.transitions import journal as model_journal
from onceward.model.authority.transitions import lifecycle as model_lifecycle
from onceward.model.authority.transitions import permits as model_permits
from onceward.model.authority.values import EMPTY, Amounts

PHASES, STATUSES, CLASSES = get_args(model.Phase), get_args(model.Status), get_args(model.EffectClass)
MOVES, CAUSES = tuple(model_lifecycle.MOVES), tuple(model_lifecycle.ALLOWLIST)
RECOVERIES = model_lifecycle.RECOVERIES


def _pick(choices: tuple[Any, ...], index: int) -> Any:
    """Every index picks something. The loop gives the solver one branch for each choice."""
    for position, choice in enumerate(choices[:-1]):
        if index == position:
            return choice
    return choices[-1]


def _subset(bits: tuple[bool, ...]) -> list[str]:
    return [cause for cause, present in zip(CAUSES, bits, strict=True) if present]


def _code(refusal: Refusal | model.Refusal | model.Answer | None) -> str | None:
    return refusal.code if refusal else None


def _permit(*, consumed: bool, current: bool) -> model.Permit:
    standing: Any = "spent" if consumed else "fresh" if current else "stale"
    return model.Permit(0, model.Operation("stop"), standing, model.Answer("terminal") if consumed else None)


# Permits and compare-and-swap.


def _model_credentials(present: bool, authentic: bool) -> str | None:
    return None if present and authentic else model_permits.REFUSED["forged" if present else "none"]


@contract("PERMIT-2")
@ensure(lambda present, authentic, result: result == _model_credentials(present, authentic))
def credentials_equal_the_model(present: bool, authentic: bool) -> str | None:
    return _code(permits.credentials_refusal(present=present, authentic=authentic))


def _model_admission(bound: bool, consumed: bool, current: bool) -> str | None:
    if not bound:
        return model_permits.REFUSED["other-arguments"]
    answer = model_permits.admit(_permit(consumed=consumed, current=current))
    return "admit" if answer is None else "replay" if answer.receipt == "first" else answer.code


@contract("PERMIT-1", "PERMIT-3", "PERMIT-4")
@ensure(lambda bound, consumed, current, result: result == _model_admission(bound, consumed, current))
@ensure(lambda bound, consumed, current, result: (result == "admit") == (bound and current and not consumed))
def admission_equals_the_model(bound: bool, consumed: bool, current: bool) -> str:
    return permits.admission(bound=bound, consumed=consumed, current=current)


def _model_swap(current: bool, holds_ticket: bool) -> str | None:
    return _code(model_permits.compare(_permit(consumed=False, current=current), holds_ticket=holds_ticket))


@contract("CAS-1", "JOURNAL-4")
@ensure(
    lambda expected, current, holds_ticket, result: result == _model_swap(expected == current, holds_ticket)
)
@ensure(lambda expected, current, result: result is not None or expected == current)
def swap_equals_the_model(expected: int, current: int, holds_ticket: bool) -> str | None:
    """Revisions are only ever compared, so integers stand for them."""
    return steps.swap_refusal(expected, current, holds_ticket=holds_ticket)  # type: ignore[arg-type]


# The journal.


@contract("JOURNAL-1")
@ensure(lambda old, new, result: result == model_journal.merge(_pick(STATUSES, old), _pick(STATUSES, new)))
@ensure(lambda old, result: result == "completed" or _pick(STATUSES, old) != "completed")
def merge_equals_the_model(old: int, new: int) -> str:
    return journal.merge_status(_pick(STATUSES, old), _pick(STATUSES, new))


@contract("EFFECT-1")
@ensure(lambda kind, result: (result == "unknown") == (_pick(CLASSES, kind) in model_journal.NEEDS_A_PERSON))
def doubt_equals_the_model(kind: int) -> str:
    return journal.status_in_doubt(_pick(CLASSES, kind))


# Budgets.


@contract("BUDGET-1")
@ensure(lambda used, limit, result: result == model_budgets.is_exhausted(used, limit))
@ensure(lambda used, limit, result: result or used + 1 <= limit)
def exhaustion_equals_the_model(used: int, limit: int) -> bool:
    return budgets.is_exhausted(used, limit)


@contract("BUDGET-1", "LIFE-3")
@ensure(lambda used, limit, result: result == model_budgets.is_overdrawn(used, limit))
@ensure(lambda used, limit, result: not result or (budgets.is_exhausted(used, limit) and used != limit))
def overdraft_equals_the_model(used: int, limit: int) -> bool:
    return budgets.is_overdrawn(used, limit)


@contract("BUDGET-5")
@require(lambda live: live >= 0)
@ensure(
    lambda used, standing, live, reserve, limit, result: (
        result == model_budgets.fit(used, standing, live, reserve, limit)
    )
)
def fit_equals_the_model(used: int, standing: int, live: int, reserve: int, limit: int) -> str | None:
    return budgets.fit(used + standing + live + reserve, live, limit)


@contract("BUDGET-2", "BUDGET-3")
@require(lambda spent, other, more: spent >= 0 and other >= 0 and more >= 0)
@ensure(lambda spent, other, more, result: result == (spent + more, other))
@ensure(
    lambda spent, more, result: result[0] == (Amounts(tokens=spent) + Amounts(tokens=more))["tokens"] >= spent
)
def charging_adds_to_one_dimension(spent: int, other: int, more: int) -> tuple[int, int]:
    total = dimensions.add({"tokens": spent, "turns": other}, {"tokens": more})
    return total.get("tokens", 0), total.get("turns", 0)


@contract("BUDGET-5")
@ensure(lambda held, result: result == held)
def a_released_hold_leaves_nothing(held: int, reserve: int) -> int:
    hold = {"tokens": reserve}
    return dimensions.add(dimensions.add({"tokens": held}, hold), hold, -1).get("tokens", 0)


def _model_zero_delta(move: int, all_pure: bool, changed: bool, advanced: bool) -> bool:
    return model_budgets.is_zero_delta(
        _pick(MOVES, move), impure=not all_pure, changed=changed, advanced=advanced
    )


@contract("BUDGET-4")
@ensure(
    lambda move, all_pure, changed, advanced, result: (
        result == _model_zero_delta(move, all_pure, changed, advanced)
    )
)
def zero_delta_equals_the_model(move: int, all_pure: bool, changed: bool, advanced: bool) -> bool:
    return budgets.is_zero_delta(_pick(MOVES, move), all_pure=all_pure, changed=changed, advanced=advanced)


@contract("BUDGET-4", "LIFE-4")
@ensure(lambda unanswered, result: result == model_budgets.is_wasted_redispatch(min(unanswered, 2)))
def redispatch_equals_the_model(unanswered: int) -> bool:
    return budgets.redispatch_is_wasted(unanswered)


# Carry-over.


def _model_charged(charged: int, carry: int) -> tuple[int, int]:
    node = model_lifecycle.settled(
        model.Node(EMPTY, charged=Amounts(tokens=charged), carry=Amounts(tokens=carry))
    )
    return node.charged["tokens"], node.carry["tokens"]


@contract("CARRY-1")
@ensure(lambda charged, carry, result: result == _model_charged(charged, carry) == (charged + carry, 0))
def settling_equals_the_model(charged: int, carry: int) -> tuple[int, int]:
    node, ledger = budgets.settle(Node(charged={"tokens": charged}), Ledger(carry={"tokens": carry}))
    return node.charged.get("tokens", 0), ledger.carry.get("tokens", 0)


@contract("CARRY-1", "BUDGET-5")
@ensure(lambda charged, carry, held, result: result == (charged + carry, held))
def settling_twice_charges_once_and_no_hold(charged: int, carry: int, held: int) -> tuple[int, int]:
    ledger = Ledger(held={"tokens": held}, carry={"tokens": carry})
    node, ledger = budgets.settle(*budgets.settle(Node(charged={"tokens": charged}), ledger))
    return node.charged.get("tokens", 0), ledger.held.get("tokens", 0)


def _model_failure(phase: int, cause: int) -> tuple[str, frozenset[str], bool]:
    failure = model.Failure(model.Refusal("effect-failed"), frozenset([_pick(CAUSES, cause)]))
    node = model_lifecycle.settled(model.Node(EMPTY, phase=_pick(PHASES, phase), failure=failure))
    return node.phase, node.causes, node.failure is None


@contract("EFFECT-3")
@ensure(lambda phase, cause, result: result == _model_failure(phase, cause))
def a_waiting_failure_equals_the_model(phase: int, cause: int) -> tuple[str, frozenset[str], bool]:
    waiting = Ledger(failure=Refusal("effect-failed", ""), causes=(_pick(CAUSES, cause),))
    node, ledger = budgets.settle(Node(_pick(PHASES, phase)), waiting)
    return node.phase, frozenset(node.causes), ledger.failure is None


# The lifecycle.


def _model_move(phase: int, move: int) -> str | None:
    name = _pick(MOVES, move)
    refused = model_lifecycle.check_move(model.Node(EMPTY, phase=_pick(PHASES, phase)), name)
    return None if refused else model_lifecycle.MOVES[name][1]


@contract("LIFE-5")
@ensure(lambda phase, move, result: result == _model_move(phase, move))
def transitions_equal_the_model(phase: int, move: int) -> str | None:
    return lifecycle.next_phase(_pick(PHASES, phase), _pick(MOVES, move))


@contract("LIFE-2")
@require(lambda causes: len(causes) == len(CAUSES))
@ensure(lambda causes, result: result == set(model_lifecycle.recoveries(frozenset(_subset(causes)))))
def allowlist_equals_the_model(causes: tuple[bool, ...]) -> set[str]:
    present = ranked(_subset(causes))
    return {name for name in RECOVERIES if lifecycle.may_recover(name, present)}
