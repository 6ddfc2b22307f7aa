"""One run's records: its authority subject, its driver operations and its notes, written together."""

from collections.abc import Iterator
from typing import Any

from onceward.kernel.digests import canonical
from onceward.kernel.driver import Envelope, Fault, OperationState, Rejected, normalize
from onceward.kernel.driver.wire.envelope import Input, ResolveEffect
from onceward.kernel.driver.wire.outcomes import EffectResult, EffectSucceeded
from onceward.kernel.driver.wire.steps import PublishedEffect
from onceward.kernel.log.codec import SHORT
from onceward.runner.transaction import Transaction
from onceward.stores.authority import now_ms
from onceward.stores.backend import Backend
from onceward.stores.bundles import RUN_PREFIX
from onceward.stores.operations import StoredOperation

ROOT = "main"


def child_id(parent: str, number: int) -> str:
    return f"{parent}.{number}"


def effect_id(published: PublishedEffect, label: str) -> str:
    """The authority's id for a driver's effect. A step publishes at most one of each kind."""
    operation, _, step, _, _ = published.effect_id.split(":")
    return f"{operation}:{step}:{label}"


class RunTransaction(Transaction):
    is_indexed = True

    def __init__(self, backend: Backend, run_id: str):
        self.run_id = run_id
        super().__init__(backend, RUN_PREFIX + run_id)

    def _forget(self) -> None:
        super()._forget()
        self._operations: dict[str, StoredOperation] = {}
        self.attached: dict[str, Any] = {}  # What `attachments.load` has read, by operation.

    def _stage_checkpoints(self) -> None:
        super()._stage_checkpoints()
        self._operation(ROOT).checkpoint_if_it_pays()

    def state(self, operation_id: str) -> OperationState:
        return self._operation(operation_id).transaction.state

    def has_used(self, operation_id: str, key: str) -> bool:
        operation = self._operation(operation_id)
        return operation.journal.find(key, operation.transaction.state.head.next_step) is not None

    def submit(self, operation_id: str, payload: Input) -> Fault | None:
        operation = self._operation(operation_id)
        head = operation.transaction.state.head
        envelope = Envelope(operation_id, str(head.next_step), str(max(now_ms(), head.clock_ms)), payload)
        if isinstance(normalized := normalize(canonical(envelope)), Fault):
            return normalized
        answer = operation.submit(normalized)
        return answer.fault if isinstance(answer, Rejected) else None

    def resolve(self, operation_id: str, published: PublishedEffect, result: EffectResult) -> Fault | None:
        self.settled = {}
        return self.submit(operation_id, ResolveEffect(published.effect_id, EffectSucceeded(result)))

    def running(
        self, operation_id: str = ROOT, name: str = ROOT
    ) -> Iterator[tuple[str, str, OperationState]]:
        """An operation and all that it has started and not yet heard from: the id, path and state of each."""
        state = self.state(operation_id)
        if state.head.lifecycle == "running":
            yield operation_id, name, state
            for number in sorted(state.tasks.live):
                node = state.tasks.nodes[number].spec.node_id
                yield from self.running(child_id(operation_id, number), f"{name}/{node}")

    def drop(self, operation_id: str) -> None:
        self._operations.pop(operation_id, None)

    def _operation(self, operation_id: str) -> StoredOperation:
        if operation_id not in self._operations:
            self._operations[operation_id] = StoredOperation(self.logs, operation_id, SHORT)
        return self._operations[operation_id]


def insist(fault: Fault | None) -> None:
    """For an input that the runner has built so that the driver must take it."""
    if fault is not None:
        raise AssertionError(f"the driver rejected the runner's input: {fault.code}: {fault.message}")
