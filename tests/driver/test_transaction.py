from copy import copy

import pytest
from msgspec.structs import replace

from driver import envelopes as wire
from driver.hosts import RandomHost
from driver.operation import Operation, envelope, outcome
from driver.wire_support import submit
from onceward.kernel.driver import (
    CanonicalOperationDriver,
    KernelTransaction,
    MemoryJournal,
    Prepared,
    normalize,
)
from onceward.kernel.driver.planner import Decision
from onceward.kernel.driver.records import make_record, read_record
from onceward.kernel.errors import Refused
from onceward.tooling.audit.operations import replan

CANCEL = envelope(99, wire.control("cancel", reason="user"))


def journal_of(records: list[bytes]) -> MemoryJournal:
    journal = MemoryJournal()
    for position, data in enumerate(records):
        journal = journal.including(position, data, read_record(data).keys)
    return journal


@pytest.mark.parametrize("window", [128_000, 60])
def test_aborts_checkpoints_and_rebuilds_change_no_answer(window):
    for seed in range(120):
        host = RandomHost(seed, max_context_tokens=window)
        steady, shaken, records = KernelTransaction(), KernelTransaction(), []
        for number in range(30):
            if isinstance(prepared := shaken.prepare(CANCEL | {"observed_at_ms": "999"}), Prepared):
                assert shaken.abort(prepared.token) is None
            sent = host.next_envelope()
            line = submit(steady, sent, records)
            assert submit(shaken, sent) == line, seed
            host.observe(sent, line)
            if records and number % 3 == 0:
                candidate = shaken.checkpoint_candidate()
                assert shaken.ack_checkpoint(candidate.through_step_seq, candidate.covered_head) is None
                if number % 2:
                    shaken = KernelTransaction.rebuild(records, candidate.data if seed % 2 else None)
            assert (shaken.state, shaken.pending_effects()) == (steady.state, steady.pending_effects()), seed
        assert sum(replan(journal_of(records))) == len(records)


def test_a_fork_goes_its_own_way():
    operation = Operation()
    assert outcome(submit(copy(operation.transaction), CANCEL)) == "user"
    assert operation.reply() == "completed"


def test_the_focus_moves_only_when_the_step_is_noted_and_a_second_plan_poisons():
    driver, start = CanonicalOperationDriver(), normalize(envelope(1, wire.start_agent()))
    driver.note_committed(driver.plan(normalize(envelope(0, wire.configure()))))
    step = driver.plan(start)
    assert (driver.root_kind, driver.focus) == (None, None)

    careless = copy(driver)
    poison = careless.plan(start)
    assert poison.code == "transaction_conflict" and "rebuilt from the journal" in poison.message
    assert careless.discard() == careless.plan(start) == careless.note_committed(step) == poison

    assert driver.discard() is None and driver.plan(start) == step and driver.note_committed(step) is None
    assert (driver.root_kind, driver.focus) == ("agent", step.focus)


@pytest.mark.parametrize("wrong", ["token", "digest", "nothing prepared"])
def test_a_wrong_commit_poisons_until_a_rebuild(wrong):
    operation = Operation()
    transaction = operation.transaction
    prepared = transaction.prepare(CANCEL)
    assert (
        transaction.prepare(CANCEL).fault.code == transaction.abort("x").fault.code == "transaction_conflict"
    )
    if wrong == "nothing prepared":
        transaction.abort(prepared.token)
    token, digest = prepared.token, prepared.record.record_digest
    poisoned = transaction.commit("x" if wrong == "token" else token, "x" if wrong == "digest" else digest)
    assert poisoned.fault.code == "transaction_conflict"
    assert transaction.commit(token, digest) == transaction.abort(token) == poisoned
    assert transaction.prepare(operation.sent[0]) == transaction.checkpoint_candidate() == poisoned
    assert outcome(submit(KernelTransaction.rebuild(operation.records), CANCEL)) == "user"


def test_a_full_tail_refuses_input_until_a_checkpoint_is_acknowledged():
    operation = Operation(recovery_policy={"tail_bounds": {"soft_records": "2", "hard_records": "3"}})
    transaction = operation.transaction
    assert transaction.checkpoint_advised
    candidate = transaction.checkpoint_candidate()
    assert operation.send(wire.signal("low")) == []
    assert transaction.prepare(CANCEL).fault.retryable
    assert transaction.ack_checkpoint(candidate.through_step_seq, "x").fault.code == "checkpoint_incompatible"
    assert transaction.ack_checkpoint(candidate.through_step_seq, candidate.covered_head) is None
    assert list(transaction.tail.links) == [2]
    assert outcome(submit(transaction, CANCEL)) == "user"


def test_neither_records_nor_checkpoints_grow_with_the_past():
    operation, checkpoints = Operation(execution_policy={"max_turns": 999}), []
    for _ in range(200):
        operation.turn()
        checkpoints.append(len(operation.transaction.checkpoint_candidate().data))
        if operation.send(wire.control("force_compact")):
            operation.fail("archive_page_out")
    assert checkpoints[-1] < 1.1 * checkpoints[10]
    assert len(operation.records[-3]) < 1.1 * len(operation.records[-3 - 4 * 180])


def test_damage_is_refused_by_name():
    operation = Operation()
    operation.turn()
    records, checkpoint = operation.records, operation.transaction.checkpoint_candidate().data
    other, other_records = KernelTransaction(), []
    submit(other, envelope(0, wire.configure(), "other"), other_records)
    for code, journal, saved in [
        ("record_corrupted", [*records[:2], records[2].replace(b"search", b"deploy")], None),
        ("record_corrupted", [records[0], records[2]], None),
        ("record_corrupted", [*other_records, records[1]], None),
        ("checkpoint_corrupted", records, checkpoint.replace(b"search", b"deploy")),
        ("checkpoint_corrupted", records[:-1], checkpoint),
        ("checkpoint_incompatible", records, other.checkpoint_candidate().data),
    ]:
        with pytest.raises(Refused) as refusal:
            KernelTransaction.rebuild(journal, saved)
        assert refusal.value.code == code


def test_opening_applies_recorded_decisions_and_only_an_audit_plans_again(monkeypatch):
    operation = Operation()
    genesis, start = map(read_record, operation.records)
    changes = replace(start.changes, progress=replace(start.changes.progress, turns=7))

    def decided_otherwise() -> list[bytes]:
        decision = Decision(start.step, changes, ())
        return [
            operation.records[0],
            make_record(start.canonical_input, decision, 1, genesis.record_digest)[1],
        ]

    with monkeypatch.context() as patch:
        patch.setattr("onceward.kernel.driver.records.RULES_VERSION", 0)
        older = decided_otherwise()
    assert KernelTransaction.rebuild(older).state.progress.turns == 7
    assert list(replan(journal_of(older))) == [True, False]
    with pytest.raises(Refused, match="step 1 is not what the rules decide"):
        list(replan(journal_of(decided_otherwise())))
