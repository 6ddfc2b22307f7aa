"""What holds of an operation's journal and checkpoints, whatever it has been through."""

import json
import pickle
from collections.abc import Sequence
from hashlib import sha256

import pytest
from hypothesis import strategies as st

from driver import envelopes as wire
from driver.hosts import RandomHost
from driver.operation import Operation, envelope, outcome
from driver.wire_support import submit
from onceward.kernel.driver import KernelTransaction, normalize
from onceward.kernel.errors import Refused
from onceward.tooling.audit.operations import replan
from properties.promise import promise, reach


class Journal:
    """A host's store, which notes where each read began and how many records it gave."""

    def __init__(self, records: Sequence[bytes]):
        self.records, self.reads = records, []

    def read(self, position: int, limit: int) -> Sequence[bytes]:
        page = self.records[position : position + limit]
        self.reads.append((position, len(page)))
        return page

    def find(self, key: str, before: int) -> bytes | None:
        return next((data for data in self.records[:before] if key in json.loads(data)["keys"]), None)

    def including(self, position: int, data: bytes, keys: Sequence[str]) -> "Journal":
        return self


class Run:
    """A random host's operation, with each committed step's envelope, answer, record, checkpoint, state."""

    def __init__(self, seed: int, operation_id: str = "op"):
        self.seed, self.transaction = seed, KernelTransaction()
        self.sent, self.lines, self.records, self.checkpoints, self.states = [], [], [], [], []
        host = RandomHost(seed, max_context_tokens=60)
        for _ in range(25):
            sent = host.next_envelope() | {"operation_id": operation_id}
            host.observe(sent, line := submit(self.transaction, sent, self.records))
            if line["status"] == "committed":
                self.sent.append(sent)
                self.lines.append(line)
                self.states.append(self.transaction.state)
                self.checkpoints.append(self.transaction.checkpoint_candidate())
            if host.ended:
                break

    def __repr__(self) -> str:
        return f"Run({self.seed})"

    def steps(self) -> st.SearchStrategy[int]:
        return st.integers(0, len(self.records) - 1)


RUNS = st.integers(0, 9999).map(Run).filter(lambda run: len(run.records) >= 4)


@promise("a compacted history is restored", "a live workflow is restored", run=RUNS, examples=60)
def test_any_checkpoint_and_the_records_after_it_equal_the_whole_log(run):
    live = run.transaction
    for checkpoint in [None, *(candidate.data for candidate in run.checkpoints[1::3])]:
        restored = KernelTransaction.restore(Journal(run.records), checkpoint)
        assert (restored.state, restored.head_digest) == (live.state, live.head_digest)
        assert restored.pending_effects() == live.pending_effects()
    for length, (checkpoint, state) in enumerate(zip(run.checkpoints, run.states, strict=True), 1):
        assert KernelTransaction.restore(Journal(run.records[:length]), checkpoint.data).state == state
        reach("a live workflow is restored", state.tasks.live)
    reach("a compacted history is restored", "context_compacted" in str(run.lines))


@promise("a resolution is sent under a new id", run=RUNS, examples=30)
def test_what_may_happen_only_once_is_still_known_behind_a_checkpoint(run):
    restored = KernelTransaction.restore(Journal(run.records), run.checkpoints[-1].data)
    for step, sent in enumerate(run.sent):
        repeats = [sent]
        if sent["input"]["kind"] == "resolve_effect" and restored.state.head.terminal is None:
            repeats.append(sent | {"input_id": "new", "observed_at_ms": "9999"})
            reach("a resolution is sent under a new id")
        for repeat in repeats:
            line = submit(restored, repeat)
            assert (line["status"], line.get("step_seq")) == ("replayed", str(step))


def test_records_are_filed_under_the_keys_that_released_stores_hold():
    operation = Operation()
    operation.reply(wire.call("c", "update_plan"))
    operation.send(wire.signal("low", dedupe_key="k"))
    operation.send(wire.control("cancel", reason="user"))
    assert [json.loads(data)["keys"] for data in operation.records[2:]] == [
        ["input:in2", "effect:op:step:1:effect:0", "call:c"],
        ["input:in3", "signal:33e16bc480019ee4a86b6fb0c02650dad76f1f880c37c0f56aed865a18a7fcca"],
        ["input:in4", "cancel"],
    ]


@promise("two prompts from behind the checkpoint, the later first", run=RUNS, data=st.data(), examples=30)
def test_an_old_step_is_given_again_as_it_was_and_all_in_order_cost_one_reading(run, data):
    journal = Journal(run.records)
    restored = KernelTransaction.restore(journal, run.checkpoints[-1].data)
    journal.reads.clear()
    for sent, line in zip(run.sent, run.lines, strict=True):
        assert submit(restored, sent) == line | {"status": "replayed"}
    assert [position for position, _ in journal.reads].count(0) <= 1

    order = data.draw(st.permutations(range(len(run.sent))))
    for step in order:
        assert submit(restored, run.sent[step]) == run.lines[step] | {"status": "replayed"}
    prompts = [step for step in order if "state_turn" in str(run.lines[step]) and step < len(order) - 1]
    reach("two prompts from behind the checkpoint, the later first", prompts != sorted(prompts))


@promise("a record from another history takes one's place", run=RUNS, data=st.data(), examples=40)
def test_a_damaged_shortened_or_foreign_journal_or_checkpoint_is_refused(run, data):
    def flipped(stored: bytes) -> bytes:
        damaged = bytearray(stored)
        damaged[data.draw(st.integers(0, len(stored) - 1))] ^= 1 << data.draw(st.integers(0, 7))
        return bytes(damaged)

    def edited(stored: bytes) -> bytes:
        """Still of the right shape, so that only the digest tells."""
        return stored.replace(b'"rules":', b'"rules":1', 1)

    def refusal(records: list[bytes], checkpoint: bytes | None = None) -> str:
        with pytest.raises(Refused) as raised:
            KernelTransaction.restore(Journal(records), checkpoint, "op")
        crossed = pickle.loads(pickle.dumps(raised.value))  # As it does from a worker process.
        assert (crossed.code, crossed.detail) == (raised.value.code, raised.value.detail)
        return crossed.code

    at = data.draw(st.integers(1, len(run.records) - 2))
    before, (record, following), rest = run.records[:at], run.records[at : at + 2], run.records[at + 2 :]
    for middle in ([flipped(record)], [record[:-1]], [following], [following, record], [record, record]):
        assert refusal([*before, *middle, *rest]) == "record_corrupted"

    checkpoint, foreign = run.checkpoints[at].data, Run(run.seed, "other")
    for damage in (flipped, edited):
        assert refusal([*before, damage(record)]) == "record_corrupted"
        assert refusal(run.records, damage(checkpoint)) == "checkpoint_corrupted"
    assert refusal(before, checkpoint) == "checkpoint_corrupted"
    assert refusal(foreign.records) == "record_corrupted"
    assert refusal(run.records, foreign.checkpoints[0].data) == "checkpoint_incompatible"

    rival = Run(run.seed + 1).records
    if len(rival) > at and rival[:at] != before:
        assert refusal([*before, rival[at]]) == "record_corrupted"
        assert refusal([*before, rival[at]], checkpoint) == "checkpoint_corrupted"
        reach("a record from another history takes one's place")


def resealed(record: dict) -> bytes:
    """The digest covers the record's bytes with that field empty."""
    unsealed = json.dumps(record | {"record_digest": ""}, separators=(",", ":")).encode()
    return unsealed.removesuffix(b'"}') + f'sha256:{sha256(unsealed).hexdigest()}"}}'.encode()


@promise("today's rules", "older rules", run=RUNS, data=st.data(), older=st.booleans(), examples=30)
def test_an_audit_refuses_a_sealed_decision_that_the_rules_would_not_make_unless_older_ones_did(
    run, data, older
):
    assert list(replan(Journal(run.records))) == [True] * len(run.records)
    at = data.draw(run.steps())
    record = json.loads(run.records[at])
    record["changes"]["progress"] = {"turns": 777}
    record["rules"] -= older
    journal = Journal([*run.records[:at], resealed(record)])

    assert KernelTransaction.restore(journal).state.progress.turns == 777
    if older:
        assert list(replan(journal)) == [True] * at + [False]
    else:
        with pytest.raises(Refused, match="record_corrupted"):
            list(replan(journal))
    reach("older rules" if older else "today's rules")


@promise(
    "too many records",
    "few records, but too heavy",
    "an input outweighs the whole bound",
    soft_records=st.integers(1, 4),
    soft_bytes=st.sampled_from([9000, 3000]),
    lengths=st.lists(st.sampled_from([1, 1, 1, 2000, 13000]), min_size=6, max_size=12),
)
def test_a_checkpoint_is_advised_from_a_soft_bound_and_required_only_at_a_hard_one(
    soft_records, soft_bytes, lengths
):
    hard_records, hard_bytes = 4, 12000
    bounds = {"soft_records": soft_records, "soft_bytes": soft_bytes}
    bounds |= {"hard_records": hard_records, "hard_bytes": hard_bytes}
    operation = Operation(recovery_policy={"tail_bounds": {name: str(n) for name, n in bounds.items()}})
    transaction, tail = operation.transaction, operation.records
    for number, length in enumerate(lengths, 2):
        weight = sum(map(len, tail))
        assert transaction.checkpoint_advised == (len(tail) >= soft_records or weight >= soft_bytes)
        sent = envelope(number, wire.control("apply_knowledge_mutation", mutation={"remove": ["x" * length]}))
        if len(tail) == hard_records or weight + normalize(sent).size > hard_bytes:
            assert outcome(submit(transaction, sent)) == "checkpoint_required"
            reach("too many records" if len(tail) == hard_records else "few records, but too heavy")
            candidate = transaction.checkpoint_candidate()
            transaction.ack_checkpoint(candidate.through_step_seq, candidate.covered_head)
            tail.clear()
        assert submit(transaction, sent, tail)["status"] == "committed"
        reach("an input outweighs the whole bound", length > hard_bytes)


def test_the_tails_bounds_are_the_manuals():
    bounds = Operation().transaction.state.config.recovery_policy.tail_bounds
    assert (int(bounds.soft_records), int(bounds.soft_bytes)) == (512, 4 * 2**20)
    assert (int(bounds.hard_records), int(bounds.hard_bytes)) == (2048, 16 * 2**20)


@promise("a checkpoint is acknowledged after a later one", run=RUNS, data=st.data(), examples=30)
def test_only_a_step_of_the_tail_is_acknowledged_and_opening_reads_little_more_than_follows(run, data):
    transaction, covered = KernelTransaction.restore(Journal(run.records)), -1
    for step in data.draw(st.lists(run.steps(), min_size=3, max_size=4)):
        checkpoint, other = run.checkpoints[step], run.checkpoints[step - 1]
        assert transaction.ack_checkpoint(step, other.covered_head).fault.code == "checkpoint_incompatible"
        refused = transaction.ack_checkpoint(step, checkpoint.covered_head)
        assert (refused is not None) == (step < covered)
        reach("a checkpoint is acknowledged after a later one", refused)
        covered = max(covered, step)
        assert sorted(transaction.tail.links) == list(range(covered + 1, len(run.records)))

    journal = Journal(run.records)
    KernelTransaction.restore(journal, run.checkpoints[covered].data)
    # The two more are the first record, which names the operation, and the one that the checkpoint covers.
    assert sum(count for _, count in journal.reads) <= len(transaction.tail.links) + 2
