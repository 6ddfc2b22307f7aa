"""The driver for `fuzz`: a stored operation on SQLite, whose store loses every other checkpoint."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle
from tempfile import TemporaryDirectory
from typing import Self
from unittest.mock import patch

from onceward.adapters.driver.envelopes import OPERATION
from onceward.adapters.driver.sides import Bare, Host, Transacting
from onceward.kernel.driver import Committed, Fault, KernelTransaction, normalize
from onceward.kernel.errors import StoreError
from onceward.model.driver import Scope, actions
from onceward.model.driver.state import NO_LIMIT, Answer, Operation, Step
from onceward.model.driver.transaction import sealed
from onceward.stores import operations
from onceward.stores.urls import Connect, open_backend


class Live(Transacting):
    """Whole inputs go through `StoredOperation.submit`. The steps of a commit go to its transaction."""

    def __init__(self, scope: Scope, connect: Connect):
        self._connect, self._outages = connect, cycle((True, False))
        self._open()
        super().__init__(scope, self._stored.journal)

    def _open(self) -> None:
        self._backend = self._connect()
        self._stored = operations.StoredOperation(self._backend, OPERATION)

    def close(self) -> None:
        self._backend.close()

    def take(self, step: Step) -> tuple[Self, Step]:
        return self, self.take_in_place(step)

    def _send(self, step: Step, action: actions.Input) -> Answer:
        # `submit` makes room in the tail by itself, and never meets a commit that is half done.
        by_hand = self._scope.config.max_tail < NO_LIMIT or step.before.staged or step.before.poisoned
        if by_hand or action.via != "submit":
            return super()._send(step, action)
        envelope = self._envelope(step, action)
        normalized = normalize(envelope)
        if isinstance(normalized, Fault):
            return self._refusal(normalized)
        self._stored.transaction = self.transaction
        with self._unreliable_checkpoints():
            answer = self._stored.submit(normalized)
        self.transaction = self._stored.transaction
        if isinstance(answer, Committed):
            self._remember(step.was, answer, sealed(step.was, action), envelope)
        return self._answer(answer)

    @contextmanager
    def _unreliable_checkpoints(self) -> Iterator[None]:
        save = self._backend.save_checkpoint

        def sometimes(log: str, checkpoint: bytes) -> None:
            if next(self._outages):
                raise StoreError("checkpoint-unsaved", "the disk was full when a checkpoint was due")
            save(log, checkpoint)

        with patch.object(self._backend, "save_checkpoint", sometimes):
            yield

    def _append(self, op: Operation) -> None:
        assert self._prepared is not None
        prepared, log = self._prepared[0], self._stored.journal.log
        if not self._backend.append(log, prepared.step_seq, prepared.record_bytes, prepared.record.keys):
            raise AssertionError(f"the store does not hold {prepared.step_seq} records")
        super()._append(op)

    def _take_checkpoint(self) -> Answer:
        answer = super()._take_checkpoint()
        if self._checkpoint and not answer.code:
            self._backend.save_checkpoint(self._stored.journal.log, self._checkpoint.data)
        return answer

    def _restart(self, source: str) -> KernelTransaction:
        self.close()
        self._open()
        self._journal = self._stored.journal
        return self._stored.transaction if source == "checkpoint" else super()._restart(source)


@contextmanager
def on_store(scope: Scope, connect: Connect) -> Iterator[Host]:
    if scope.is_bare:
        yield Bare(scope)  # It has no journal to store.
        return
    with (
        patch.object(logging.getLogger(operations.__name__), "disabled", True),  # It warns of each outage.
        closing(Live(scope, connect)) as live,
    ):
        yield live


@contextmanager
def on_sqlite(scope: Scope) -> Iterator[Host]:
    with (
        TemporaryDirectory(prefix="onceward-") as folder,
        on_store(scope, partial(open_backend, f"sqlite:///{folder}/fuzz.db")) as live,
    ):
        yield live
