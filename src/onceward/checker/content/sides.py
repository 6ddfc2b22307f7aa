"""The kernel, behind a host that restarts after every input, so that all content is stored and read."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from itertools import pairwise
from tempfile import TemporaryDirectory
from typing import Self

from immutables import Map

from onceward.checker.content import envelopes, reading
from onceward.checker.driver.sides import Diverged
from onceward.kernel.driver import (
    CheckpointCandidate,
    Committed,
    Fault,
    Journal,
    KernelTransaction,
    MemoryJournal,
    Prepared,
    Rejected,
    Replayed,
    normalize,
)
from onceward.kernel.driver.state import OperationState, Splice
from onceward.kernel.driver.wire.steps import ArchivePageOut
from onceward.model.content import Scope, actions, calls
from onceward.model.content.state import OPERATION, Answer, Step
from onceward.model.content.workflow import in_launch_order
from onceward.stores.backend import Backend
from onceward.stores.operations import StoredOperation
from onceward.stores.urls import open_backend


def _compare_the_rest(
    step: Step, before: OperationState, answer: Committed, restarted: OperationState
) -> None:
    if restarted != answer.state_after():
        raise Diverged("turns", "a restart changed the state")
    if (restarted.history == before.history) != (step.after.history == step.before.history):
        raise Diverged("turns", "two histories compare otherwise than their messages do")
    if _is_wasteful(answer.record.changes.history, before):
        raise Diverged("turns", "the record repeats history that it could have referred to")
    if [number for _, number in restarted.tasks.ready] != [it.number for it in in_launch_order(step.after)]:
        raise Diverged("tasks", "the nodes that are ready do not wait in the order of their scores")


def _is_wasteful(splice: Splice | None, before: OperationState) -> bool:
    """A compaction stores what is new, and one slice for each stretch that stays."""
    if splice is None or not splice.replaces_all:
        return False
    old = {id(entry) for entry in before.history}
    meets = (
        isinstance(a, tuple) and isinstance(b, tuple) and a[1] == b[0] for a, b in pairwise(splice.added)
    )
    return any(meets) or any(id(piece) in old for piece in splice.added)


class Host:
    """Every attribute is a value, or is replaced before it would be changed."""

    def __init__(self, scope: Scope):
        self._journal: Journal = MemoryJournal()
        self._checkpoint: bytes | None = None
        self._transaction = KernelTransaction()
        self._bodies: Map[str, str] = Map()
        configured = self._submit(envelopes.sealed(0, envelopes.configure(scope.settings)))
        assert isinstance(configured, Committed), configured

    def take(self, step: Step) -> tuple[Self, Step]:
        host, expected, before = copy(self), step.answer, self._transaction.state
        sent = envelopes.payload(step.before, step.action, self._bodies)
        answer = host._submit(envelopes.sealed(step.before.steps, sent))
        if isinstance(answer, Rejected):
            heard = Answer(answer.fault.code, reading.read(expected.message, answer.fault.message))
        else:
            planned = answer.rendered_step()
            told = (planned.effects, planned.terminal, planned.observations)
            heard = Answer(None, None, *reading.read(tuple(expected[2:]), told))
            host._keep_bodies(step, answer)
        state = host._transaction.state
        taken = Step(step.before, step.action, heard, reading.run(step.after, state))
        if taken == step and isinstance(answer, Committed):
            _compare_the_rest(step, before, answer, state)
        return host, taken

    def _keep_bodies(self, step: Step, answer: Committed | Replayed) -> None:
        for published in answer.step.effects:
            if isinstance(archive := published.effect, ArchivePageOut):
                self._bodies = self._bodies.set(archive.handle_id, archive.payload.content)
        if isinstance(step.action, actions.Results):
            results = calls.answered(step.before.awaited("execute_tools"), step.action)
            self._bodies = self._bodies.update(
                {call: it.text for call, it in results if it.preview is not None}
            )

    def _submit(self, envelope: bytes) -> Committed | Replayed | Rejected:
        transaction = copy(self._transaction)
        prepared = transaction.prepare(envelope)
        if not isinstance(prepared, Prepared):
            return prepared
        self._journal = self._journal.including(
            prepared.step_seq, prepared.record_bytes, prepared.record.keys
        )
        answer = transaction.commit(prepared.token, prepared.record.record_digest)
        self._transaction = KernelTransaction.restore(self._journal, self._checkpoint)
        candidate = transaction.checkpoint_candidate()
        assert isinstance(candidate, CheckpointCandidate), candidate
        self._checkpoint = candidate.data
        return answer


class OnStore(Host):
    def __init__(self, scope: Scope, backend: Backend):
        self._backend, self._stored = backend, StoredOperation(backend, OPERATION)
        super().__init__(scope)

    def _submit(self, envelope: bytes) -> Committed | Replayed | Rejected:
        normalized = normalize(envelope)
        answer = Rejected(normalized) if isinstance(normalized, Fault) else self._stored.submit(normalized)
        if isinstance(answer, Committed) and answer.step_seq % 8 == 7:  # Opening reads the whole tail.
            self._stored = StoredOperation(self._backend, OPERATION)
        self._transaction = self._stored.transaction
        return answer


@contextmanager
def on_sqlite(scope: Scope) -> Iterator[Host]:
    with (
        TemporaryDirectory(prefix="onceward-") as folder,
        closing(open_backend(f"sqlite:///{folder}/fuzz.db")) as backend,
    ):
        yield OnStore(scope, backend)
