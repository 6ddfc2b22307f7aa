"""The kernel, driven by a host that does what the model's host does."""

from abc import ABC, abstractmethod
from copy import copy
from functools import partial
from typing import Any, Self

from immutables import Map

from onceward.adapters.driver import causes, envelopes, flaws, observe
from onceward.kernel.driver import (
    CanonicalOperationDriver,
    CheckpointCandidate,
    Committed,
    Fault,
    Journal,
    KernelTransaction,
    MemoryJournal,
    OperationState,
    PlannedStep,
    Prepared,
    Rejected,
    Replayed,
    normalize,
)
from onceward.kernel.driver.answers import Accepted
from onceward.kernel.driver.wire.steps import Publishes
from onceward.model.driver import Scope, actions
from onceward.model.driver.state import NO_LIMIT, Answer, Head, Operation, State, Step
from onceward.model.driver.transaction import DONE, sealed

FORGED_STEP = PlannedStep(disposition=Publishes(), root_kind="workflow")


class Diverged(Exception):
    """Two things that must be equal differ in what the model leaves out. A rule answers for `code`."""

    def __init__(self, code: str, detail: str):
        super().__init__(detail)
        self.code = code


class Host(ABC):
    """What both sides share: wording envelopes, and showing the driver to the checker."""

    _mutable: str  # The one attribute that is not a value, and so must be copied to fork the host.

    def __init__(self, scope: Scope):
        self._scope = scope
        self._notes = envelopes.Notes()
        self._shown = OperationState(), Operation(scope.config)
        self._fault: Fault | None = None  # The latest.

    @property
    @abstractmethod
    def driver(self) -> CanonicalOperationDriver: ...

    @abstractmethod
    def act(self, step: Step) -> Answer: ...

    def __copy__(self) -> Self:
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__)
        fork.__dict__[self._mutable] = copy(self.__dict__[self._mutable])
        return fork

    def take(self, step: Step) -> tuple[Self, Step]:
        host = copy(self)
        return host, host.take_in_place(step)

    def take_in_place(self, step: Step) -> Step:
        before = self.driver.state
        answer = self.act(step)
        taken = Step(step.before, step.action, answer, self._as_model(step.after))
        if taken == step:
            self._compare_the_rest(step, before)
        return taken

    def _compare_the_rest(self, step: Step, before: OperationState) -> None:
        moved = step.committed or isinstance(step.action, actions.Restart)
        if not moved and self.driver.state != before:
            raise Diverged("refused", "the state changed though nothing was committed")
        code = step.answer.code
        if code and self._fault and not causes.explains(self._fault, step):
            raise Diverged(code, f"{self._fault} does not say why, or whether to retry")
        if code in ("invalid_config", "malformed_envelope") and (problem := flaws.first_mishandled(code)):
            raise Diverged(code, problem)

    def _refusal(self, refused: Rejected | Fault | None) -> Answer:
        """The answer of a call that returns nothing when it succeeds."""
        self._fault = refused.fault if isinstance(refused, Rejected) else refused
        code: Any = self._fault and self._fault.code
        return DONE if refused is None else Answer("rejected", code)

    def _envelope(self, step: Step, action: actions.Input) -> bytes:
        return envelopes.envelope(step.was, sealed(step.was, action), self._notes)

    def _plan(self, step: Step, action: actions.Input) -> Answer:
        normalized = normalize(self._envelope(step, action))
        planned = normalized if isinstance(normalized, Fault) else self.driver.plan(normalized)
        if isinstance(planned, Fault):
            return self._refusal(planned)
        assert self.driver.staged is not None
        staged = self.driver.staged[1]
        return Answer("prepared", None, observe.planned(staged.head.next_step - 1, planned, staged.offered))

    def _tail(self, expected: Head) -> int:
        return expected.tail

    def _as_model(self, expected: State) -> State:
        """The journal and what is stored show only in later answers, so here they are the model's."""
        driver, like = self.driver, expected.live
        if driver.state is not self._shown[0]:
            self._shown = driver.state, observe.operation(driver.state, like.operation)
        live, staged = Head(self._shown[1], like.journal, self._tail(like)), None
        if driver.staged is not None:
            like = expected.staged or like
            staged = like._replace(operation=observe.operation(driver.staged[1], like.operation))
        return expected._replace(live=live, staged=staged, poisoned=driver.poison is not None)


class Bare(Host):
    """`plan`, `note_committed` and `discard`, with no transaction above them."""

    _mutable = "_driver"

    def __init__(self, scope: Scope):
        super().__init__(scope)
        self._driver = CanonicalOperationDriver()

    @property
    def driver(self) -> CanonicalOperationDriver:
        return self._driver

    def act(self, step: Step) -> Answer:
        action, staged = step.action, self.driver.staged
        if isinstance(action, actions.Input):
            return self._plan(step, action)
        if isinstance(action, actions.Discard):
            return self._refusal(self.driver.discard())
        assert isinstance(action, actions.NoteCommitted)
        noted = FORGED_STEP if action.forged or staged is None else staged[0].step
        if poison := self.driver.note_committed(noted):
            return self._refusal(poison)
        self._notes = self._notes.after(step.was, None, noted.effects)
        state = self.driver.state
        return Answer("committed", None, observe.planned(state.head.next_step - 1, noted, state.offered))


class Transacting(Host):
    """The whole transaction, over a journal that is a value."""

    _mutable = "transaction"

    def __init__(self, scope: Scope, journal: Journal = MemoryJournal()):  # noqa: B008
        super().__init__(scope)
        self.transaction, self._journal = KernelTransaction(journal), journal
        self._checkpoint: CheckpointCandidate | None = None
        self._prepared: tuple[Prepared, actions.Input, bytes] | None = None
        self._durable: Map[int, tuple[Accepted, bytes]] = Map()

    @property
    def driver(self) -> CanonicalOperationDriver:
        return self.transaction.driver

    def act(self, step: Step) -> Answer:
        match step.action:
            case actions.Input(via="plan") as action:
                return self._plan(step, action)
            case actions.Input() as action:
                return self._send(step, action)
            case actions.Append():
                self._append(step.was)
            case actions.Commit(forged):
                return self._answer(self._commit(forged))
            case actions.Abort() as abort:
                token = self._prepared[0].token if self._prepared and not abort.forged else "forged"
                return self._refusal(self.transaction.abort(token))
            case actions.Checkpoint():
                return self._take_checkpoint()
            case actions.Restart(source):
                self.transaction, self._prepared = self._restart(source), None
        return DONE

    def _send(self, step: Step, action: actions.Input) -> Answer:
        envelope = self._envelope(step, action)
        answer = self.transaction.prepare(envelope)
        if isinstance(answer, Prepared):
            self._prepared = answer, sealed(step.was, action), envelope
            if action.via == "submit":
                self._append(step.was)
                return self._answer(self._commit(forged=None))
        return self._answer(answer)

    def _append(self, op: Operation) -> None:
        assert self._prepared is not None
        prepared, sent, envelope = self._prepared
        self._journal = self._journal.including(
            prepared.step_seq, prepared.record_bytes, prepared.record.keys
        )
        self._remember(op, prepared, sent, envelope)

    def _remember(self, op: Operation, accepted: Accepted, sent: actions.Input, envelope: bytes) -> None:
        self._durable = self._durable.set(accepted.step_seq, (accepted, envelope))
        self._notes = self._notes.after(op, sent, accepted.step.effects)

    def _commit(self, forged: str | None) -> Committed | Rejected:
        if self._prepared is None:
            return self.transaction.commit("none", "none")
        prepared = self._prepared[0]
        token = "forged" if forged == "token" else prepared.token
        return self.transaction.commit(
            token, "forged" if forged == "digest" else prepared.record.record_digest
        )

    def _answer(self, answer: Accepted | Rejected) -> Answer:
        if isinstance(answer, Rejected):
            return self._refusal(answer)
        rendered = answer.rendered_step()
        if isinstance(answer, Replayed) and rendered != self._durable[answer.step_seq][0].rendered_step():
            raise Diverged("replayed", f"the replay of step {answer.step_seq} is not what was published")
        planned = observe.planned(answer.step_seq, rendered, observe.offered_in(rendered))
        status: Any = type(answer).__name__.lower()
        return Answer(status, None, planned)

    def _take_checkpoint(self) -> Answer:
        candidate = self.transaction.checkpoint_candidate()
        if isinstance(candidate, Rejected):
            return self._refusal(candidate)
        self._checkpoint = candidate
        return self._refusal(
            self.transaction.ack_checkpoint(candidate.through_step_seq, candidate.covered_head)
        )

    def _restore(self) -> KernelTransaction:
        return KernelTransaction.restore(self._journal, self._checkpoint.data if self._checkpoint else None)

    def _restart(self, source: str) -> KernelTransaction:
        checkpoint = self._checkpoint
        if source == "inputs":
            return self._feed_again()
        if source == "checkpoint":
            return self._restore()
        rebuilt = KernelTransaction.restore(self._journal)
        if checkpoint:
            rebuilt.ack_checkpoint(checkpoint.through_step_seq, checkpoint.covered_head)
        return rebuilt

    def _feed_again(self) -> KernelTransaction:
        fresh = KernelTransaction()
        for number in range(len(self._durable)):
            original, envelope = self._durable[number]
            again = fresh.prepare(envelope)
            if not isinstance(again, Prepared) or again.record != original.record:
                raise Diverged("fed-again", f"the same inputs gave another record at step {number}")
            fresh.commit(again.token, again.record.record_digest)
            if self._checkpoint and number <= self._checkpoint.through_step_seq:
                fresh.ack_checkpoint(number, again.record.record_digest)
        return fresh

    def _compare_the_rest(self, step: Step, before: OperationState) -> None:
        """A rebuilt driver's state is one that the search has seen, so it is compared here and in full."""
        super()._compare_the_rest(step, before)
        if step.after.poisoned and not step.before.poisoned:
            self._try_every_call()
        elif not step.after.poisoned and (self.transaction.candidate is None) != (step.after.staged is None):
            raise Diverged("staged", "the transaction's candidate is not the driver's staged step")
        if not self._durable or step.answer != DONE:
            return
        if isinstance(step.action, actions.Restart | actions.Checkpoint):
            restarted = isinstance(step.action, actions.Restart)
            rebuilt = self.transaction if restarted else self._restore()
            last = self._durable[len(self._durable) - 1][0]
            if (rebuilt.state, rebuilt.head_digest) != (last.state_after(), last.record.record_digest):
                raise Diverged("rebuilt", "the rebuilt state is not the one that the last record led to")

    def _try_every_call(self) -> None:
        """The model has one poisoned state. The kernel's may still hold a candidate."""
        prepared, fork = self._prepared and self._prepared[0], partial(copy, self.transaction)
        token, digest = (prepared.token, prepared.record.record_digest) if prepared else ("none", "none")
        acknowledged = fork().ack_checkpoint(self.driver.state.head.next_step - 1, fork().head_digest or "")
        for answer in (fork().commit(token, digest), fork().abort(token), acknowledged):
            if answer != Rejected(self.driver.poison):  # type: ignore[arg-type]
                raise Diverged("poisoned", f"a poisoned transaction answered {answer}")

    def _tail(self, expected: Head) -> int:
        return len(self.transaction.tail.links) if self._scope.config.max_tail < NO_LIMIT else 0


def forkable(scope: Scope) -> Host:
    return Bare(scope) if scope.is_bare else Transacting(scope)
