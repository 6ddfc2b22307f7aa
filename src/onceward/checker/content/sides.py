"""The kernel, behind a host that restarts after every input, so that all content is stored and read."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from tempfile import TemporaryDirectory
from typing import Self

from immutables import Map

from onceward.checker.content import envelopes, reading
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
from onceward.kernel.driver.wire.steps import ArchivePageOut
from onceward.model.content import Scope, actions, calls
from onceward.model.content.state import OPERATION, Answer, Step
from onceward.stores.backend import Backend
from onceward.stores.operations import StoredOperation
from onceward.stores.urls import open_backend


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
        host, expected = copy(self), step.answer
        sent = envelopes.payload(step.before, step.action, self._bodies)
        answer = host._submit(envelopes.sealed(step.before.steps, sent))
        if isinstance(answer, Rejected):
            heard = Answer(answer.fault.code, reading.read(expected.message, answer.fault.message))
        else:
            planned = answer.rendered_step()
            told = (planned.effects, planned.terminal, planned.observations)
            heard = Answer(None, None, *reading.read(tuple(expected[2:]), told))
            host._keep_bodies(step, answer)
            if host._transaction.state != answer.state_after():
                raise AssertionError("a restart changed the state")
        return host, Step(step.before, step.action, heard, reading.run(step.after, host._transaction.state))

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
