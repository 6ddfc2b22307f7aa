"""The rules that decide each refusal. A report names them if only one of model and kernel gives it."""

from attrs import evolve

from onceward.model import authority as model
from onceward.spec import RuleBook

CODES = {
    "adapter-claim-override-rejected": ("CANON-2",),
    "authoritative-snapshot-required": ("CAS-4",),
    "authority-commit-incomplete": ("CAS-3",),
    "authority-head-not-found": ("CAS-4",),
    "authority-store-required": ("CAS-4",),
    "auto-mint-disabled": ("PERMIT-2",),
    "budget-exhausted": ("BUDGET-1",),
    "budget-held": ("BUDGET-5",),
    "cas-conflict": ("CAS-1",),
    "effect-failed": ("EFFECT-3",),
    "effect-id-conflict": ("JOURNAL-3",),
    "effect-in-doubt": ("LIFE-5",),
    "effect-in-flight": ("JOURNAL-4",),
    "execution-usage-required": ("BUDGET-3",),
    "graph-ir-override-rejected": ("CANON-1",),
    "graph-ir-unreconciled": ("CANON-1",),
    "invalid-argument": ("LIFE-5",),
    "invalid-transition": ("LIFE-5",),
    "irreversible-ambiguous": ("EFFECT-1",),
    "limit-exceeded": ("INPUT-1",),
    "limit-lowered": ("BUDGET-6",),
    "missing-openspec-authority": ("CANON-1",),
    "missing-structured-authority-field": ("CANON-3",),
    "node-exists": ("LIFE-5",),
    "not-json": ("INPUT-1",),
    "permit-mismatch": ("PERMIT-3",),
    "permit-not-runtime-issued": ("PERMIT-2",),
    "reconciliation-required": ("EFFECT-1",),
    "record-corrupted": ("CAS-1",),
    "repair-scope-violation": ("BUDGET-1",),
    "stale-revision": ("CAS-1", "PERMIT-3"),
    "stale-ruling": ("EFFECT-4",),
    "subject-ended": ("LIFE-1",),
    "subject-exists": ("CAS-4",),
    "subject-not-found": ("CAS-4",),
    "ticket-lost": ("JOURNAL-4",),
    "unallowlisted-recovery-transition": ("LIFE-2",),
    "unknown-dimension": ("INPUT-1",),
    "unknown-node": ("LIFE-5",),
}


def _answers_for(rule_id: str) -> tuple[str, ...]:
    return tuple(code for code, rules in CODES.items() if rule_id in rules)


BOOK = RuleBook({name: evolve(it, answers_for=_answers_for(name)) for name, it in model.BOOK.rules.items()})
