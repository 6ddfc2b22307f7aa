"""The kernel on a real store, for `fuzz`, `scenario` and `conform`.

Sizes are tiny, every other checkpoint is lost, and now and then the store is opened afresh.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle
from unittest.mock import patch

from onceward.adapters.driver.adapter import BareAdapter, DriverAdapter, TransactionAdapter
from onceward.adapters.driver.envelopes import OPERATION
from onceward.adapters.scratch import Store, reopens_before, scratch_store, tiny_sizes
from onceward.kernel.driver import Committed, Fault, KernelTransaction, Prepared, normalize
from onceward.kernel.errors import StoreError
from onceward.model.driver import Scope, actions
from onceward.model.driver.state import Answer
from onceward.stores import checkpoints, operations
from onceward.stores.urls import Connect

# Every other scope runs on SQLite.
SCOPE_ON: dict[Store, str] = {"file": "a workflow that grows", "memory": "a tight budget"}


class StoreAdapter(TransactionAdapter):
    """Whole inputs go through `StoredOperation.submit`. The steps of a commit go to its transaction."""

    def __init__(self, scope: Scope, connect: Connect, on_close: Callable[[], object] = lambda: None):
        self._connect, self._on_close, self._outages = connect, on_close, cycle((True, False))
        with tiny_sizes():
            self._open()
        super().__init__(scope, self._stored.journal)

    def apply(self, action: actions.Action) -> Answer:
        with tiny_sizes():
            if reopens_before(action, len(self._durable)):
                self._read_back()
            return super().apply(action)

    def _read_back(self) -> None:
        """As another process would, while this one goes on. It may be in the middle of a commit."""
        with closing(self._connect()) as backend:
            self._compare_rebuilt(operations.StoredOperation(backend, OPERATION).transaction)

    def _open(self) -> None:
        self._backend = self._connect()
        self._stored = operations.StoredOperation(self._backend, OPERATION)

    def close(self) -> None:
        try:
            self._backend.close()
        finally:
            self._on_close()

    def _send(self, sent: actions.Input) -> Answer:
        # `submit` makes room in the tail by itself, and never meets a commit that is half done.
        if self._counts_tail or self.driver.staged or self.driver.poison or sent.via != "submit":
            return super()._send(sent)
        envelope = self._host.envelope(sent)
        normalized = normalize(envelope)
        if isinstance(normalized, Fault):
            return self._refusal(normalized)
        self._stored.transaction = self.transaction
        with (
            patch.object(
                self._backend, "save_checkpoint", partial(self._save, self._backend.save_checkpoint)
            ),
            patch.object(checkpoints.logger, "disabled", True),  # It warns of each outage.
        ):
            answer = self._stored.submit(normalized)
        self.transaction = self._stored.transaction
        if isinstance(answer, Committed):
            self._remember(answer, sent, envelope)
        return self._answer(answer)

    def _save(self, save: Callable[[str, bytes], None], log: str, checkpoint: bytes) -> None:
        if next(self._outages):
            raise StoreError("checkpoint-unsaved", "the disk was full when a checkpoint was due")
        save(log, checkpoint)

    def _write(self, prepared: Prepared) -> None:
        log = self._stored.journal.log
        if not self._backend.append(log, prepared.step_seq, prepared.record_bytes, prepared.record.keys):
            raise AssertionError(f"the store does not hold {prepared.step_seq} records")

    def _take_checkpoint(self) -> Answer:
        answer = super()._take_checkpoint()
        if self._checkpoint and not answer.code:
            self._backend.save_checkpoint(self._stored.journal.log, self._checkpoint.data)
        return answer

    def _restart(self, source: str) -> KernelTransaction:
        self._backend.close()
        self._open()
        self._journal = self._stored.journal
        return self._stored.transaction if source == "checkpoint" else super()._restart(source)


def on_store(scope: Scope, connect: Connect) -> DriverAdapter:
    """A bare driver has no journal to store."""
    return BareAdapter(scope) if scope.is_bare else StoreAdapter(scope, connect)


def on_its_own_store(scope: Scope) -> DriverAdapter:
    if scope.is_bare:
        return BareAdapter(scope)
    stack = ExitStack()
    return StoreAdapter(scope, stack.enter_context(scratch_store(store_of(scope))), stack.close)


def store_of(scope: Scope) -> Store:
    return next((store for store, name in SCOPE_ON.items() if name == scope.name), "sqlite")
