"""Each machine of this folder catches a broken version of its rule."""

import pytest
from hypothesis import Phase

from checker.planting import plant_here
from onceward.tooling.mutants.catalogue import listed
from stateful.test_completed_is_absorbing import CompletedIsAbsorbing
from stateful.test_exactly_once_carry_over import ExactlyOnceCarryOver
from stateful.test_focus_moves_only_on_commit import FocusMovesOnlyOnCommit
from stateful.test_single_use_permits import SingleUsePermits
from stateful.test_single_winner import SingleWinner

UNSHRUNK = [Phase.generate]


@pytest.mark.parametrize(
    ("machine", "fault", "invariant"),
    [
        (SingleWinner, 1, "each_revision_has_one_winner"),
        (SingleUsePermits, 10, "the_kernel_keeps_step_with_the_model"),
        (SingleUsePermits, 11, "a_spent_permit_only_gets_its_first_receipt_again"),
        (CompletedIsAbsorbing, 13, "completed_stays_completed"),
        (ExactlyOnceCarryOver, 21, "all_that_was_spent_is_charged_or_carried_over"),
        (ExactlyOnceCarryOver, 22, "all_that_was_spent_is_charged_or_carried_over"),
        (FocusMovesOnlyOnCommit, 28, "the_focus_is_that_of_the_last_durable_step"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, machine, fault, invariant):
    plant_here(monkeypatch, next(it for it in listed(in_model=False) if it.number == fault))
    with pytest.raises(AssertionError) as caught:
        machine.check(max_examples=300, phases=UNSHRUNK, report_multiple_bugs=False)
    assert caught.traceback[-1].name == invariant


def test_a_run_that_never_reaches_its_hard_case_fails():
    with pytest.raises(AssertionError, match="never came about that a writer that ran its effect loses"):
        SingleWinner.check(stateful_step_count=3)
