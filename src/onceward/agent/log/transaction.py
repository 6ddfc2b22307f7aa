"""One run's records: its authority subject, its driver operations and its notes, written together."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec

from onceward.agent.log.notes import NOTES, Note
from onceward.kernel.authority import journal
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Entry, Subject
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.digests import canonical
from onceward.kernel.driver import Envelope, Fault, OperationState, Rejected, normalize
from onceward.kernel.driver.wire.envelope import Input, ResolveEffect
from onceward.kernel.driver.wire.outcomes import EffectResult, EffectSucceeded
from onceward.kernel.driver.wire.steps import PublishedEffect
from onceward.runner import stepping
from onceward.stores.authority import AuthorityStore, now_ms
from onceward.stores.backend import Backend
from onceward.stores.bundles import RUN_PREFIX, BundledLogs
from onceward.stores.operations import StoredOperation

SUBJECT = "run"
ROOT = "main"

Value = TypeVar("Value")
Kind = TypeVar("Kind", bound=Note)


def child_id(parent: str, number: int) -> str:
    return f"{parent}.{number}"


def effect_id(published: PublishedEffect, label: str) -> str:
    """The authority's id for a driver's effect. A step publishes at most one of each kind."""
    operation, _, step, _, _ = published.effect_id.split(":")
    return f"{operation}:{step}:{label}"


class RunTransaction:
    """For one thread. Whatever is done to it is durable only once `transact` returns."""

    def __init__(self, backend: Backend, run_id: str):
        self.backend, self.run_id = backend, run_id
        self.reopen()

    def reopen(self) -> None:
        """After an exception, what is held in memory cannot be trusted."""
        self.logs = BundledLogs(self.backend, RUN_PREFIX + self.run_id)
        self._forget()

    def transact(self, decide: Callable[[], Value]) -> Value:
        """Decide, and write it all at once (RUN-5). A loser decides again, holding the others off."""
        value = decide()
        while not self.logs.commit():
            with self.backend.turn(self.logs.log):
                self.logs.catch_up()
                self._forget()
                value = decide()
                if self.logs.commit():
                    break
        return value

    def _forget(self) -> None:
        self.authority = AuthorityStore(self.logs)
        self._operations: dict[str, StoredOperation] = {}
        self.settled: dict[str, Entry] = {}  # Saves looking a finished effect up again.

    @property
    def subject(self) -> Subject:
        return self.authority.last_seen(SUBJECT)

    def draft(self) -> Draft:
        """The subject with the tickets of dead owners ended."""
        return journal.open_draft(self.authority.snapshot(SUBJECT))

    def entry(self, effect: str) -> Entry | None:
        return self.settled.get(effect) or self.authority.find_entries(self.subject, [effect]).get(effect)

    def begin(self, operation: Operation, owner: str = "") -> AttemptStep:
        """Permit, preflight, and then claim or commit. Raises `Refused`."""
        permit = stepping.issue(self.authority, SUBJECT, operation, os.urandom(8).hex())
        return stepping.take_step(self.authority, Attempt(operation, permit, operation.effects), owner)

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

    def note(self, note: Note, keys: Sequence[str] = (), log: str = NOTES) -> None:
        self.logs.append(log, self.logs.length(log), canonical(note), keys)

    def noted(self, key: str, kind: type[Kind]) -> Kind | None:
        data = self.logs.find(NOTES, key, self.logs.length(NOTES))
        return None if data is None else msgspec.json.decode(data, type=kind)

    def _operation(self, operation_id: str) -> StoredOperation:
        if operation_id not in self._operations:
            self._operations[operation_id] = StoredOperation(self.logs, operation_id)
        return self._operations[operation_id]


def insist(fault: Fault | None) -> None:
    """For an input that the runner has built so that the driver must take it."""
    if fault is not None:
        raise AssertionError(f"the driver rejected the runner's input: {fault.code}: {fault.message}")
