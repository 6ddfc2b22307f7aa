"""What the driver's adapter holds the kernel to, beyond the fields that the model has."""

from types import SimpleNamespace

import pytest
from attrs import evolve
from msgspec.structs import replace

from onceward.adapters.driver import PAIR, SPEC, answers, observe
from onceward.kernel.driver import Fault, KernelTransaction, Rejected, admission
from onceward.model.driver import state
from onceward.spec import explore

SCOPES = {scope.name: scope for scope in SPEC.scopes}


def violation_in(name):
    return explore(evolve(SPEC, scopes=[SCOPES[name]]), PAIR.adapter).violation


def change_the_goal(transaction):
    held = transaction.state
    transaction.driver.state = replace(held, brief=replace(held.brief, goal="another"))


def test_a_refusal_may_not_change_what_the_model_leaves_out(monkeypatch):
    def prepare(transaction, raw, prepare=KernelTransaction.prepare):
        if isinstance(answer := prepare(transaction, raw), Rejected):
            change_the_goal(transaction)
        return answer

    monkeypatch.setattr(KernelTransaction, "prepare", prepare)
    assert violation_in("resends and mistakes").rules == ["STEP-1"]


def test_a_rebuild_may_not_change_what_the_model_leaves_out(monkeypatch):
    def restore(*arguments, restore=KernelTransaction.restore):
        change_the_goal(transaction := restore(*arguments))
        return transaction

    monkeypatch.setattr(KernelTransaction, "restore", restore)
    assert violation_in("the repeat fuse").rules == ["REBUILD-1"]


def test_a_poisoned_transaction_may_not_take_an_acknowledgement(monkeypatch):
    def ack(transaction, *arguments, ack=KernelTransaction.ack_checkpoint):
        return None if transaction.driver.poison else ack(transaction, *arguments)

    monkeypatch.setattr(KernelTransaction, "ack_checkpoint", ack)
    assert violation_in("prepare, append, commit, crash").rules == ["POISON-1"]


@pytest.mark.parametrize(("retryable", "rules"), [(True, None), (False, ["REBUILD-2"])])
def test_a_full_tail_may_be_worded_anyhow_but_must_invite_a_retry(monkeypatch, retryable, rules):
    def fault(code, message):
        return Fault(code, "No.", retryable and code == "checkpoint_required")

    monkeypatch.setattr(admission, "fault", fault)
    violation = violation_in("a syscall's id, used again")
    assert (violation and violation.rules) == rules


def test_a_field_of_the_model_that_is_not_observed_is_the_adapters_error(monkeypatch):
    compared = (*observe._COMPARED, "batch")
    monkeypatch.setattr(observe, "_COMPARED", compared)
    monkeypatch.setattr(observe, "Compared", observe.namedtuple("Compared", compared))
    assert "`batch`" in explore(SPEC, PAIR.adapter).adapter_error


def test_a_new_field_of_the_models_answer_is_the_adapters_error_until_it_is_read(monkeypatch):
    newer = observe.namedtuple("Effect", [*state.Effect._fields, "attempt"], defaults=[(), (), 0])
    monkeypatch.setattr(answers, "model", SimpleNamespace(**{**vars(state), "Effect": newer}))
    assert "`attempt`" in explore(SPEC, PAIR.adapter).adapter_error
