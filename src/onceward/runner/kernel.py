"""`Kernel`: the authority runtime's public face."""

import inspect
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import TracebackType
from typing import Any, Self

from onceward.kernel.authority import inputs, results
from onceward.kernel.authority.dimensions import Amount
from onceward.kernel.authority.permits import FORGED, Permit
from onceward.kernel.authority.requests import DEFAULT_SUBJECT, Operation, parse_subject
from onceward.kernel.authority.results import Result
from onceward.kernel.authority.state import Refusal
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.errors import InvalidInput, Refused, StoreError
from onceward.runner import keeping, stepping
from onceward.runner.host import Compensation, Executor, HostFunctions, Probe, Unstored, Wait
from onceward.runner.owners import IdleOwners
from onceward.runner.status import Status
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.stores.backoff import pauses_for_a_peer
from onceward.stores.urls import DEFAULT_URL, LOCK_TIMEOUT, open_backend

HOOKS = ("executor", "probe", "compensate", "on_checkpoint")
RACES = ("stale-revision", "cas-conflict", "effect-in-flight", "budget-held", "ticket-lost")
PermitLike = Permit | Mapping[str, object] | str | bytes | None


class Kernel:
    """Runs operations on the subjects of one store. Threads may share it."""

    def __init__(
        self,
        store: AuthorityStore,
        *,
        executor: Executor | None = None,
        probe: Probe | None = None,
        compensate: Compensation | None = None,
        on_checkpoint: Callable[[str], object] | None = None,
    ):
        if not callable(getattr(store, "compare_and_swap", None)):
            raise Refused(
                "authority-store-required", "a Kernel needs a store with compare-and-swap; see Kernel.open"
            )
        _check_hooks(executor=executor, probe=probe, compensate=compensate, on_checkpoint=on_checkpoint)
        self._store = store
        self._host = HostFunctions(executor, probe, compensate)
        self._checkpoint = on_checkpoint or (lambda name: None)
        self._closed = False
        self._owners = IdleOwners(store.backend)

    @classmethod
    def open(
        cls, url: str = DEFAULT_URL, *, create: bool = True, lock_timeout: float = LOCK_TIMEOUT, **hooks: Any
    ) -> Self:
        """`hooks` are `executor`, `probe`, `compensate` and `on_checkpoint`."""
        if not isinstance(url, str):
            inputs.reject("a store's URL", "a string such as 'sqlite:///orders.db'", url)
        inputs.seconds("lock_timeout", lock_timeout)
        _check_hooks(**hooks)
        return cls(AuthorityStore(open_backend(url, create, lock_timeout)), **hooks)

    def create(
        self,
        subject_id: str = DEFAULT_SUBJECT,
        *,
        nodes: Mapping[str, Mapping[str, Any]],
        limits: Mapping[str, Amount | None] | None = None,
        canon: Mapping[str, Any] | None = None,
    ) -> None:
        store, (charter, plans) = self._open_store(), parse_subject(subject_id, nodes, limits, canon)
        try:
            inputs.visible_identifier("a subject id", subject_id)
        except InvalidInput:
            if store.backend.read(PREFIX + subject_id, 0, 0) is None:
                raise
        store.create(charter, plans)

    def issue_permit(self, subject_id: str, operation: Operation) -> Permit:
        """Raises `Refused` if the operation could not run now. Writes nothing."""
        subject_id = inputs.identifier("a subject id", subject_id)
        keeping.offer_now(self._store.backend, PREFIX + subject_id)
        return stepping.issue(self._open_store(), subject_id, _checked(operation), _nonce())

    def run(self, operation: Operation, permit: PermitLike) -> Result:
        """Refusals come back as `blocked` results. Trouble with the store raises `StoreError`."""
        store, reads_only = self._open_store(), _checked(operation).name == "status"
        try:
            permit = permit if permit is None or isinstance(permit, Permit) else Permit.from_json(permit)
        except InvalidInput as error:
            return results.blocked(Refusal(FORGED.code, error.detail), None, None)
        if (refusal := stepping.check_credentials(store, permit)) and not (reads_only and permit is None):
            return results.blocked(refusal, None, permit)
        if reads_only or permit is None:
            return self._run_status(permit)
        keeping.offer_now(store.backend, PREFIX + permit.subject_id)
        return self._run(Attempt(operation, permit, operation.effects))

    def apply(self, subject_id: str, operation: Operation) -> Result:
        """Issue a permit and run it, again after each lost race. `perform` starts a pending node.

        Every refusal comes back as a `blocked` result. It waits for as long as a live peer is in the way.
        """
        request, pauses = _checked(operation).request, pauses_for_a_peer()
        # A new permit would be for whichever run is in doubt by then (EFFECT-4).
        is_tied_to_its_permit = request.name == "decide" and not request.happened and operation.run is None
        while True:
            result = self._try(subject_id, operation)
            if result.code == "invalid-transition" and request.name == "perform":
                phase = self.status(subject_id).nodes[request.node].phase
                if phase == "pending":
                    result = self._try(subject_id, Operation("start", node=request.node))
                if phase == "started" or (phase == "pending" and result.code in (None, "invalid-transition")):
                    continue
            if result.code not in RACES or is_tied_to_its_permit:
                return result
            time.sleep(next(pauses))

    def cancel(self, subject_id: str = DEFAULT_SUBJECT) -> Result:
        """Stop the subject, however busy its writers are. Running effects finish and are recorded."""
        stop, store = Operation("stop"), self._open_store()
        while True:
            with store.backend.turn(PREFIX + inputs.identifier("a subject id", subject_id)):
                permit = stepping.issue(store, subject_id, stop, _nonce())
                result = stepping.take_step(store, Attempt(stop, permit, ()), "").result
            if result and result.code != "stale-revision":
                return result

    def status(self, subject_id: str = DEFAULT_SUBJECT) -> Status:
        return Status(
            self._open_store().snapshot(inputs.identifier("a subject id", subject_id)), self._borrow
        )

    def subjects(self) -> list[str]:
        return self._open_store().subjects()

    def close(self) -> None:
        """Runs that are under way in other threads still finish."""
        self._closed = True
        self._owners.release_all()
        self._store.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def _try(self, subject_id: str, operation: Operation) -> Result:
        try:
            permit = self.issue_permit(subject_id, operation)
        except InvalidInput:
            raise
        except Refused as refused:
            return results.blocked(Refusal(refused.code, refused.detail, refused.dimension), None, None)
        return self.run(operation, permit)

    def _run_status(self, permit: Permit | None) -> Result:
        try:
            subject = self._store.load(permit.subject_id if permit else DEFAULT_SUBJECT)
        except Refused as refused:
            return results.blocked(Refusal(refused.code, refused.detail), None, permit)
        return Result("advanced", subject.head.revision)

    def _run(self, attempt: Attempt) -> Result:
        owner = self._owners.take() if attempt.todo else ""
        unstored = Unstored()
        waits: list[Wait] = []
        try:
            while True:
                step = stepping.take_step(self._store, attempt, owner, self._before_write)
                if step.result:
                    break
                assert step.attempt is not None
                attempt = step.attempt.with_reports(())
                self._checkpoint("after-journal")
                attempt = attempt.with_reports(self._host.answer(step.calls, unstored, waits))
                self._checkpoint("after-effect")
            if step.change and step.change.commit:
                self._checkpoint("after-state-commit")
        except BaseException as error:
            if attempt.reports and isinstance(error, StoreError):
                log, write = PREFIX + attempt.permit.subject_id, partial(self._record_late, attempt, owner)
                keeping.keep(self._store.backend, log, write, lambda _: self._let_go(owner))
            elif waits:  # A second Ctrl-C.
                threading.Thread(target=self._let_go, args=(owner, *waits), daemon=True).start()
            else:
                self._let_go(owner)
            raise
        if owner:  # It has no ticket left, so it can serve again.
            self._owners.give_back(owner)
        if self._closed:
            self.close()
        return unstored.added_to(step.result)

    def _record_late(self, attempt: Attempt, owner: str) -> None:
        """Without its ticket the run starts nothing more, and the caller's retry adopts the results."""
        with self._store.backend.turn(PREFIX + attempt.permit.subject_id):
            stepping.take_the_last_step(self._store, attempt, owner)

    def _let_go(self, owner: str, *waits: Wait) -> None:
        """This ends the ticket, and puts a started effect in doubt."""
        for wait in waits:
            wait()
        self._store.backend.release_owner(owner)
        if self._closed:
            self.close()

    def _before_write(self, step: AttemptStep) -> None:
        if step.calls and self._host.execute is None:
            raise InvalidInput("executor-required", "to run effects, open the kernel with `executor=`")
        self._checkpoint("before-journal" if step.calls else "before-state-commit")

    def _open_store(self) -> AuthorityStore:
        if self._closed:
            raise StoreError("store-closed", "this kernel has been closed")
        return self._store

    @contextmanager
    def _borrow(self) -> Iterator[AuthorityStore]:
        """A `Status` may be read after its kernel is closed."""
        try:
            yield self._store
        finally:
            if self._closed:
                self.close()


def _nonce() -> str:
    return os.urandom(12).hex()


def _checked(operation: Operation) -> Operation:
    if not isinstance(operation, Operation):
        inputs.reject("the operation", "an Operation", operation)
    return operation


def _check_hooks(**hooks: object) -> None:
    for name, hook in inputs.mapping("the hooks", hooks, HOOKS).items():
        if hook is not None and (not callable(hook) or inspect.iscoroutinefunction(hook)):
            inputs.reject(name, "a plain function", hook)
