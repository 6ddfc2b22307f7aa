"""The core's proof can fail, and is claimed only when it has been made."""

import inspect

import pytest

from checker.planting import plant_here
from onceward.contracts import core as proof
from onceward.contracts import induction
from onceward.contracts.registry import CONTRACTS, OBLIGATIONS
from onceward.model import core
from onceward.tooling import prove
from onceward.tooling.mutants.catalogue import Edit, Mutant, listed
from onceward.tooling.specs import HEADLINES

FAULTS = [it for it in listed(in_model=True) if it.is_in_core]
PROOFS = {CONTRACTS[it][0]: it for it in OBLIGATIONS}


def in_the_core(old, new):
    return Mutant("", (Edit("model/core.py", old, new),))


def test_each_rule_has_a_proof_and_a_weakening():
    assert list(core.RULES) == list(HEADLINES)
    assert set(PROOFS) == {it.rule for it in FAULTS} == set(core.RULES | core.CONSEQUENCES)


def test_every_function_of_the_core_is_a_rule_or_a_step_that_is_proved():
    steps = [it for state in (core.Subject, core.Effect, core.Driver) for it in induction.steps_of(state)]
    functions = [
        it for it in vars(core).values() if inspect.isfunction(it) and it.__module__ == core.__name__
    ]
    assert {*steps, *core.RULES.values(), *core.CONSEQUENCES.values()} == set(functions)


@pytest.mark.filterwarnings("ignore:::inspect")  # CrossHair looks at every name of every loaded library.
@pytest.mark.parametrize("fault", FAULTS, ids=lambda it: f"{it.rule} {it.title}")
def test_a_fault_in_the_core_is_refuted(monkeypatch, fault):
    plant_here(monkeypatch, fault)
    violation = prove.prove("", PROOFS[fault.rule]).violation
    assert (violation.culprit, violation.rules) == ("model", [fault.rule])
    assert violation.error.endswith("` breaks the invariant")
    assert [line.split()[0] for line in violation.note.splitlines()] == ["from", "call", "changes"]


@pytest.mark.parametrize(
    ("invariant", "error"),
    [
        (lambda it: True, "the invariant does not imply the rule"),
        (lambda it: False, "the invariant does not hold at the start"),
        (core.single_winner, "`commit` breaks the invariant"),
    ],
    ids=["too weak", "too strong", "the rule alone"],
)
def test_a_wrong_invariant_proves_nothing(monkeypatch, invariant, error):
    obligations = induction.obligations(invariant, proof.any_subject, core.single_winner)
    monkeypatch.setitem(OBLIGATIONS, PROOFS["CAS-1"], obligations)
    assert prove.prove("", PROOFS["CAS-1"]).violation.error == error


@pytest.mark.parametrize(
    ("contract", "old", "new"),
    [
        (proof.one_revision_stands_for_all, "if planned_from != it.revision:", "if planned_from != 1:"),
        (proof.one_revision_stands_for_all, "if with_permit and it", "if it.winners or with_permit and it"),
        (proof.two_runs_stand_for_all, "and not it.repeatable:", "and not it.repeatable and not it.cleared:"),
    ],
    ids=["a revision number", "the subject's history", "the effect's history"],
)
def test_a_core_that_decides_by_what_the_models_lack_is_refuted(monkeypatch, contract, old, new):
    plant_here(monkeypatch, in_the_core(old, new))
    assert prove.prove("", contract).proof == "refuted"


def test_a_fault_at_commit_1000_is_shown_with_its_numbers(onceward):
    ran = onceward.planted(FAULTS[0])("prove", "--rule=CAS-1", "--jobs=1")
    assert ran.status == 1
    assert "revision: 999 -> 0" in ran.out
    assert "any size" not in ran.out


def test_any_size_is_claimed_only_of_a_proof_that_was_made_in_this_run(onceward):
    rule = ("--rule=FOCUS-1", "--jobs=1")
    assert "proved for any size" in onceward("prove", *rule).out
    gullible = onceward.edited(("contracts/canary.py", "result != 31_337", "True"))
    assert "any size" not in gullible("prove", *rule).out
    assert "any size" not in onceward("check", *rule, "--model-only", "--scope=the bare driver").out
