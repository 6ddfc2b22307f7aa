"""The kernel in memory, behind the adapter interface. It can be copied, so `explore` uses it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any, NamedTuple, Self

from immutables import Map

from onceward.adapters.driver import answers, observe
from onceward.adapters.driver.host import Host
from onceward.kernel.driver import (
    CanonicalOperationDriver,
    CheckpointCandidate,
    Fault,
    Journal,
    KernelTransaction,
    MemoryJournal,
    PlannedStep,
    Prepared,
    Rejected,
    Replayed,
    normalize,
)
from onceward.kernel.driver.answers import Accepted
from onceward.kernel.driver.state import CREATED
from onceward.kernel.driver.wire.normalize import NormalizedInput
from onceward.kernel.driver.wire.steps import Publishes
from onceward.model.driver import Scope, actions
from onceward.model.driver.state import DONE, NO_LIMIT, Answer
from onceward.spec.reading import whole

FORGED_STEP = PlannedStep(disposition=Publishes(), root_kind="workflow")


class DriverAdapter(ABC):
    """What is the same with a transaction and without one."""

    def __init__(self, scope: Scope):
        self._host = Host(scope.config)
        self._contradictions: Map[str, str] = Map()
        self._seen = CREATED, observe.operation(CREATED)  # Most steps are refused, and leave it as it is.

    @property
    @abstractmethod
    def driver(self) -> CanonicalOperationDriver: ...

    @abstractmethod
    def _act(self, action: actions.Action) -> Answer: ...

    def apply(self, action: actions.Action) -> Answer:
        before = self.driver.state
        answer = self._act(action)
        may_move = answer.status == "committed" or isinstance(action, actions.Restart)
        if not may_move and self.driver.state != before:
            self._contradict("STEP-1", "the state changed though nothing was committed")
        return answer

    def observe(self) -> observe.Observed:
        driver = self.driver
        if driver.state is not self._seen[0]:
            self._seen = driver.state, observe.operation(driver.state)
        staged = driver.staged and observe.operation(driver.staged[1])
        is_poisoned = driver.poison is not None
        return observe.Observed(self._seen[1], staged, self._tail(), is_poisoned, dict(self._contradictions))

    def _tail(self) -> int:
        return 0

    def _with(self, **replaced: object) -> Self:
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__, **replaced)
        return fork

    def _contradict(self, rule: str, how: str) -> None:
        self._contradictions = self._contradictions.set(rule, how)

    def _refusal(self, refused: Rejected | Fault | None) -> Answer:
        """The answer of a call that returns nothing when it succeeds."""
        if refused is None:
            return DONE
        fault: Any = refused.fault if isinstance(refused, Rejected) else refused
        if fault.retryable != (fault.code == "checkpoint_required"):
            self._contradict("REBUILD-2", f"the refusal says retryable={fault.retryable}")
        return Answer("rejected", fault.code)

    def _plan(self, sent: actions.Input) -> Answer:
        normalized = normalize(self._host.envelope(sent))
        planned = normalized if isinstance(normalized, Fault) else self.driver.plan(normalized)
        if isinstance(planned, Fault):
            return self._refusal(planned)
        assert self.driver.staged is not None
        staged = self.driver.staged[1]
        return Answer("prepared", None, answers.planned(staged.head.next_step - 1, planned, staged.offered))


class BareAdapter(DriverAdapter):
    """`plan`, `note_committed` and `discard`, with no transaction above them."""

    def __init__(self, scope: Scope):
        super().__init__(scope)
        self._driver = CanonicalOperationDriver()
        self._planned = actions.Input()

    def __copy__(self) -> Self:
        return self._with(_driver=copy(self._driver))

    @property
    def driver(self) -> CanonicalOperationDriver:
        return self._driver

    def _act(self, action: actions.Action) -> Answer:
        if isinstance(action, actions.Input):
            self._planned = self._host.addressed(action)
            return self._plan(self._planned)
        if isinstance(action, actions.Discard):
            return self._refusal(self.driver.discard())
        assert isinstance(action, actions.NoteCommitted)
        staged = self.driver.staged
        noted = FORGED_STEP if action.forged or staged is None else staged[0].step
        if poison := self.driver.note_committed(noted):
            return self._refusal(poison)
        self._host, state = self._host.after(self._planned, noted), self.driver.state
        return Answer("committed", None, answers.planned(state.head.next_step - 1, noted, state.offered))


class Candidate(NamedTuple):
    prepared: Prepared
    sent: actions.Input
    envelope: bytes


class TransactionAdapter(DriverAdapter):
    """The whole transaction. Its subclasses say where the journal is."""

    def __init__(self, scope: Scope, journal: Journal):
        super().__init__(scope)
        self.transaction, self._journal = KernelTransaction(journal), journal
        self._counts_tail = scope.config.max_tail < NO_LIMIT
        self._checkpoint: CheckpointCandidate | None = None
        self._candidate: Candidate | None = None
        self._as_sent: Callable[[bytes], bytes | NormalizedInput] = bytes
        self._durable: Map[int, tuple[Accepted, bytes]] = Map()

    @property
    def driver(self) -> CanonicalOperationDriver:
        return self.transaction.driver

    def apply(self, action: actions.Action) -> Answer:
        was_poisoned = self.driver.poison is not None
        answer = super().apply(action)
        if self.driver.poison is None:
            if (self.transaction.candidate is None) != (self.driver.staged is None):
                self._contradict("STEP-1", "the transaction's candidate is not the driver's staged step")
        elif not was_poisoned:
            self._try_every_call(self.driver.poison)
        return answer

    def _act(self, action: actions.Action) -> Answer:
        match action:
            case actions.Input(via="plan"):
                return self._plan(self._host.addressed(action))
            case actions.Input():
                return self._send(self._host.addressed(action))
            case actions.Append():
                self._append()
            case actions.Commit(forged):
                return self._answer(self.transaction.commit(*self._token_and_digest(forged)))
            case actions.Abort():
                token, _ = self._token_and_digest("token" if action.forged else None)
                return self._refusal(self.transaction.abort(token))
            case actions.Checkpoint():
                return self._take_checkpoint()
            case actions.Restart(source):
                self.transaction, self._candidate = self._restart(source), None
                self._compare_rebuilt(self.transaction)
        return DONE

    def _tail(self) -> int:
        return len(self.transaction.tail.links) if self._counts_tail else 0

    def _send(self, sent: actions.Input) -> Answer:
        envelope = self._host.envelope(sent)
        answer = self.transaction.prepare(self._as_sent(envelope))
        if isinstance(answer, Prepared):
            self._candidate = Candidate(answer, sent, envelope)
            if sent.via == "submit":
                self._append()
                return self._answer(self.transaction.commit(*self._token_and_digest()))
        return self._answer(answer)

    def _append(self) -> None:
        assert self._candidate is not None
        self._write(self._candidate.prepared)
        self._remember(*self._candidate)

    @abstractmethod
    def _write(self, prepared: Prepared) -> None: ...

    def _remember(self, accepted: Accepted, sent: actions.Input, envelope: bytes) -> None:
        self._durable = self._durable.set(accepted.step_seq, (accepted, envelope))
        self._host = self._host.after(sent, accepted.step)

    def _token_and_digest(self, forged: str | None = None) -> tuple[str, str]:
        if self._candidate is None:
            return "none", "none"
        prepared = self._candidate.prepared
        token = "forged" if forged == "token" else prepared.token
        return token, "forged" if forged == "digest" else prepared.record.record_digest

    def _answer(self, answer: Accepted | Rejected) -> Answer:
        if isinstance(answer, Rejected):
            return self._refusal(answer)
        rendered = answer.rendered_step()
        if isinstance(answer, Replayed) and rendered != self._durable[answer.step_seq][0].rendered_step():
            self._contradict("STEP-4", f"the replay of step {answer.step_seq} is not what was published")
        status: Any = type(answer).__name__.lower()
        return whole(Answer, status=status, code=None, planned=answers.planned(answer.step_seq, rendered))

    def _take_checkpoint(self) -> Answer:
        candidate = self.transaction.checkpoint_candidate()
        if isinstance(candidate, Rejected):
            return self._refusal(candidate)
        self._checkpoint = candidate
        self._compare_rebuilt(self._restore())
        return self._refusal(
            self.transaction.ack_checkpoint(candidate.through_step_seq, candidate.covered_head)
        )

    def _restore(self) -> KernelTransaction:
        return KernelTransaction.restore(self._journal, self._checkpoint.data if self._checkpoint else None)

    def _restart(self, source: str) -> KernelTransaction:
        if source == "inputs":
            return self._feed_again()
        if source == "checkpoint":
            return self._restore()
        rebuilt = KernelTransaction.restore(self._journal)
        if checkpoint := self._checkpoint:  # It is acknowledged late, and after an earlier one.
            rebuilt.ack_checkpoint(0, self._durable[0][0].record.record_digest)
            rebuilt.ack_checkpoint(checkpoint.through_step_seq, checkpoint.covered_head)
        return rebuilt

    def _feed_again(self) -> KernelTransaction:
        fresh = KernelTransaction()
        for number in range(len(self._durable)):
            original, envelope = self._durable[number]
            again = fresh.prepare(envelope)
            if not isinstance(again, Prepared) or again.record != original.record:
                self._contradict("STEP-5", f"the same inputs gave another record at step {number}")
                return self._restore()
            fresh.commit(again.token, again.record.record_digest)
            if self._checkpoint and number <= self._checkpoint.through_step_seq:
                fresh.ack_checkpoint(number, again.record.record_digest)
        return fresh

    def _compare_rebuilt(self, rebuilt: KernelTransaction) -> None:
        """The search has seen a rebuilt driver's state before, and does not go on from it: so compare all."""
        if self._durable:
            last = self._durable[len(self._durable) - 1][0]
            if (rebuilt.state, rebuilt.head_digest) != (last.state_after(), last.record.record_digest):
                self._contradict("REBUILD-1", "the rebuilt state is not the one that the last record led to")

    def _try_every_call(self, poison: Fault) -> None:
        """The model has one poisoned state. The kernel's may still hold a candidate."""
        transaction, (token, digest) = self.transaction, self._token_and_digest()
        last = transaction.state.head.next_step - 1
        for answer in (
            copy(transaction).commit(token, digest),
            copy(transaction).abort(token),
            copy(transaction).ack_checkpoint(last, transaction.head_digest or ""),
        ):
            if answer != Rejected(poison):
                self._contradict("POISON-1", f"a poisoned transaction answered {answer}")


class MemoryAdapter(TransactionAdapter):
    """Its journal is a value."""

    def __init__(self, scope: Scope):
        super().__init__(scope, MemoryJournal())
        self._as_sent = cache(_decoded_if_sound)  # Many states are sent the same envelope.

    def __copy__(self) -> Self:
        return self._with(transaction=copy(self.transaction))

    def _write(self, prepared: Prepared) -> None:
        self._journal = self._journal.including(
            prepared.step_seq, prepared.record_bytes, prepared.record.keys
        )


def _decoded_if_sound(envelope: bytes) -> bytes | NormalizedInput:
    return envelope if isinstance(normalized := normalize(envelope), Fault) else normalized


def in_memory(scope: Scope) -> DriverAdapter:
    return BareAdapter(scope) if scope.is_bare else MemoryAdapter(scope)
