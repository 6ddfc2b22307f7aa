"""The kernel's transaction, over a journal that is watched and can be harmed."""

import json
import pickle
from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import Any, Self

from attrs import Factory, define, evolve, frozen

from onceward.checker import shapes
from onceward.checker.content.envelopes import Json, sealed
from onceward.checker.driver.sides import Diverged
from onceward.checker.phrases import says
from onceward.checker.records.seals import resealed, unsound_fields
from onceward.kernel.driver import (
    CheckpointCandidate,
    Committed,
    KernelTransaction,
    MemoryJournal,
    NormalizedInput,
    Prepared,
    Rejected,
    Replayed,
    normalize,
)
from onceward.kernel.driver.audit import replan
from onceward.kernel.driver.journal import Position
from onceward.kernel.driver.state import Changes
from onceward.kernel.errors import Refused
from onceward.model.records import Scope
from onceward.model.records import state as model
from onceward.model.records.machine import prompts
from onceward.model.records.state import Answer, State, Step

HEAVY = 20_000  # Bytes. All the light records of a scope come to less than half of it.
OURS, THEIRS = "op", "other"


@define
class Watch:
    """What a transaction read during one action, and what the store had lost by then."""

    records: int = 0
    fresh_starts: int = 0
    lost: set[str] = Factory(set)


@frozen
class Watched:
    journal: MemoryJournal
    watch: Watch

    def read(self, position: int, limit: int) -> Sequence[bytes]:
        page = () if "records" in self.watch.lost else self.journal.read(position, limit)
        self.watch.records += len(page)
        self.watch.fresh_starts += position == 0
        return page

    def find(self, key: str, before: int) -> bytes | None:
        return None if "index" in self.watch.lost else self.journal.find(key, before)

    def including(self, position: int, data: bytes, keys: Sequence[str]) -> "Watched":
        return evolve(self, journal=self.journal.including(position, data, keys))


def _payload(state: State, sent: model.Input) -> Json:
    scope = state.scope
    match sent:
        case "configure":
            bounds = {
                "soft_records": scope.soft_records,
                "hard_records": scope.hard_records,
                "soft_bytes": scope.soft_weight * HEAVY,
                "hard_bytes": scope.hard_weight * HEAVY + HEAVY // 2,
            }
            config = {
                "host_effect_support": {"supported": ["call_provider"]},
                "feature_policy": {"plan_tool_enabled": True},
                "recovery_policy": {"tail_bounds": {name: str(it) for name, it in bounds.items()}},
            }
            return {"kind": "configure_operation", "config": config}
        case "start":
            entry = {"kind": "agent", "task": {"goal": "work"}}
            return {"kind": "start_operation", "entry": entry, "initial_context": {}}
        case "reply":
            call = {"call_id": f"call-{len(state.journal)}", "name": "update_plan", "arguments": {}}
            reply = {
                "kind": "completed",
                "message": {"role": "assistant", "content": "", "tool_calls": [call]},
            }
            outcome = {"status": "succeeded", "result": {"kind": "provider", "outcome": reply}}
            effect_id = f"op:step:{prompts(state)[-1]}:effect:0"
            return {"kind": "resolve_effect", "effect_id": effect_id, "outcome": outcome}
        case "signal":
            signal = {"signal_id": "signal", "dedupe_key": "key"}
            event = {"kind": "deliver_signal", "delivery_id": "delivery", "attempt": 1, "signal": signal}
            return {"kind": "deliver_external_event", "event": event}
        case "heavy":
            command = {"kind": "apply_knowledge_mutation", "mutation": {"remove": ["x" * HEAVY]}}
            return {"kind": "host_control", "command": command}
    return {"kind": "host_control", "command": {"kind": "cancel", "reason": "user"}}


def _journal(records: Sequence[bytes], keys: Sequence[Sequence[str]]) -> MemoryJournal:
    journal = MemoryJournal()
    for position, (data, its_keys) in enumerate(zip(records, keys, strict=False)):
        journal = journal.including(position, data, its_keys)
    return journal


@cache
def _foreign(scope: Scope) -> tuple[list[bytes], bytes]:
    """The records of another operation, and a checkpoint of it."""
    transaction, records = KernelTransaction(), []
    for number in range(scope.length):
        payload = _payload(State(scope), ("configure", "start", "signal")[min(number, 2)])
        prepared = transaction.prepare(sealed(number, payload, THEIRS))
        assert isinstance(prepared, Prepared), prepared
        transaction.commit(prepared.token, prepared.record.record_digest)
        records.append(prepared.record_bytes)
    candidate = transaction.checkpoint_candidate()
    assert isinstance(candidate, CheckpointCandidate), candidate
    return records, candidate.data


class Host:
    """Every attribute is a value, but the transaction, which is forked, and the watch, which is reset."""

    def __init__(self, scope: Scope):
        self._scope, self._watch = scope, Watch()
        self._transaction = KernelTransaction(Watched(MemoryJournal(), self._watch))
        self._sent: tuple[tuple[bytes, Prepared], ...] = ()
        self._checkpoint: CheckpointCandidate | None = None

    def take(self, step: Step) -> tuple[Self, Step]:
        host, watch = copy(self), self._watch
        host._transaction = transaction = copy(self._transaction)
        watch.records, watch.fresh_starts, watch.lost = 0, 0, set()
        try:
            answer = host._act(step)
        except Refused as raised:
            refused = pickle.loads(pickle.dumps(raised))  # It may have to cross from a worker.
            same = (refused.code, refused.detail) == (raised.code, raised.detail)
            answer = _refusal(step, raised.code, raised.detail if same else "")
        transaction, checkpoint = host._transaction, host._checkpoint
        if transaction.tail.size != sum(map(len, host._records[transaction.tail.start :])):
            raise Diverged("advised", "the tail's size is not that of its records")
        after = step.after._replace(
            stored=checkpoint.through_step_seq + 1 if checkpoint else 0,
            covered=len(host._sent) - len(transaction.tail.links),
            advised=transaction.checkpoint_advised,
        )
        return host, Step(step.before, step.action, answer, after)

    @property
    def _records(self) -> list[bytes]:
        return [prepared.record_bytes for _, prepared in self._sent]

    def _holding(self, records: Sequence[bytes]) -> MemoryJournal:
        return _journal(records, [*(prepared.record.keys for _, prepared in self._sent), ()])

    def _act(self, step: Step) -> Answer:
        match action := step.action:
            case model.Commit():
                return self._commit(step)
            case model.Checkpoint():
                candidate = self._transaction.checkpoint_candidate()
                assert isinstance(candidate, CheckpointCandidate), candidate
                self._checkpoint = candidate
                return Answer(unsound=("checkpoint_digest",) * (resealed(candidate.data) != candidate.data))
            case model.Acknowledge():
                named = self._sent[min(action.through, len(self._sent) - 1)][1].record.record_digest
                refused = self._transaction.ack_checkpoint(
                    action.through, "forged" if action.forged else named
                )
                return _refusal(step, refused.fault.code, refused.fault.message) if refused else Answer()
            case model.Reopen():
                return self._reopen(self._checkpoint.data if self._checkpoint and action.checkpoint else None)
            case model.OpenDamaged():
                return self._open_damaged(action)
            case model.Audit():
                verdicts = list(replan(self._holding(self._forged(step.before, action.forgery))))
                return Answer(
                    under_other_rules=tuple(at for at in range(len(self._sent)) if not verdicts[at])
                )
        self._watch.lost = (
            {"records" if isinstance(action, model.Resend) else "index"} if action.lost else set()
        )
        unsound = self._look_back(copy(self._transaction), action)
        return Answer(unsound=unsound, read=self._watch.fresh_starts)

    def _commit(self, step: Step) -> Answer:
        if problem := shapes.first_flaw():
            raise Diverged("shape", problem)
        number = len(self._sent)
        envelope = sealed(number, _payload(step.before, step.action.input))
        normalized = normalize(envelope)
        assert isinstance(normalized, NormalizedInput), normalized
        prepared = self._transaction.prepare(normalized)
        if isinstance(prepared, Rejected):
            return _refusal(step, prepared.fault.code, prepared.fault.message)
        assert isinstance(prepared, Prepared), prepared
        committed = self._transaction.commit(prepared.token, prepared.record.record_digest)
        assert isinstance(committed, Committed), committed
        previous = self._records[-1] if number else None
        unsound = unsound_fields(prepared.record_bytes, json.loads(envelope), number, previous)
        unsound += ("changes",) * (step.action.input == "heavy" and prepared.record.changes != Changes())
        unsound += ("token",) * (not says(prepared.token, ()))
        unsound += ("checkpoint_advised",) * (committed.checkpoint_advised != step.after.advised)
        self._sent += ((envelope, prepared),)
        return Answer(keys=prepared.record.keys, unsound=unsound)

    def _look_back(
        self, transaction: KernelTransaction, action: model.Resend | model.Recall
    ) -> tuple[str, ...]:
        if isinstance(action, model.Recall):
            published = [it for _, first in self._sent for it in first.rendered_step().effects]
            awaited = () if transaction.state.head.terminal else tuple(published[-1:])
            return ("pending_effects",) * (transaction.pending_effects() != awaited)
        return tuple(
            f"step {first.step_seq}"
            for envelope, first in self._sent[:: -1 if action.newest_first else 1]
            for again in (transaction.prepare(envelope), transaction.prepare(envelope))
            if not isinstance(again, Replayed) or again.rendered_step() != first.rendered_step()
        )

    def _reopen(self, checkpoint: bytes | None) -> Answer:
        live, journal = self._transaction, Watched(self._holding(self._records), self._watch)
        self._transaction = restored = KernelTransaction.restore(journal, checkpoint, OURS)
        rebuilt = KernelTransaction.rebuild(self._records, checkpoint)
        unsound = ("restore",) * ((restored.state, restored.head_digest) != (live.state, live.head_digest))
        unsound += ("tail",) * any(
            live.tail.links.get(at, it) != it for at, it in restored.tail.links.items()
        )
        unsound += ("rebuild",) * ((rebuilt.state, rebuilt.tail) != (restored.state, restored.tail))
        return Answer(unsound=unsound + self._look_back(rebuilt, model.Resend()), read=self._watch.records)

    def _open_damaged(self, damage: model.OpenDamaged) -> Answer:
        records, at = self._records, damage.at
        checkpoint = self._checkpoint.data if self._checkpoint else None
        foreign_records, foreign_checkpoint = _foreign(self._scope)
        if damage.harm == "cut":
            del records[at:]
        elif damage.harm and at is None:
            checkpoint = checkpoint and _harmed(checkpoint, damage.harm, foreign_checkpoint)
        elif damage.harm and at is not None:
            records[at] = _harmed(records[at], damage.harm, foreign_records[at])
        KernelTransaction.restore(self._holding(records), checkpoint, damage.expects)
        return Answer()

    def _forged(self, state: State, forgery: str | None) -> list[bytes]:
        *earlier, last = self._records
        envelope, otherwise = json.loads(last)["canonical_input"], {"progress": {"turns": 7}}
        if forgery == "used id":
            live = self._transaction
            forgetful = KernelTransaction(MemoryJournal(), Position(live.state, live.head_digest))
            again = forgetful.prepare(sealed(0, _payload(state, "cancel")))
            assert isinstance(again, Prepared), again
            return [*earlier, last, again.record_bytes]
        forgeries: dict[str | None, Json] = {
            "decision": {"changes": otherwise},
            "older rules": {"changes": otherwise, "rules": json.loads(last)["rules"] - 1},
            "illegal input": {"canonical_input": {**envelope, "input": _payload(state, "configure")}},
            "malformed input": {"canonical_input": {**envelope, "input_id": "é" * 200}},
        }
        return [*earlier, resealed(last, **forgeries.get(forgery, {}))]


def _harmed(data: bytes, harm: str, foreign: bytes) -> bytes:
    if harm == "flipped":
        return data.replace(b'"op"', b'"oq"', 1)
    return (
        foreign
        if harm == "foreign"
        else resealed(data, **{"stranger" if harm == "unreadable" else "step_seq": "9"})
    )


def _refusal(step: Step, code: Any, message: str) -> Answer:
    return Answer(code, step.answer.names if says(message, step.answer.names) else (message,))
