"""`Runs`: what an operator can see and do, given only a store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, Self, TypeVar

from onceward.agent.conversations import reading
from onceward.agent.conversations.erasing import delete_thread
from onceward.agent.conversations.reading import Exchange
from onceward.agent.hosts import children
from onceward.agent.hosts.pending import signal
from onceward.agent.log.notes import Answer
from onceward.agent.log.transaction import ROOT, RunTransaction
from onceward.agent.operating import answers, erasing, history, rulings, status
from onceward.agent.operating.cancelling import cancel
from onceward.agent.operating.finding import RUNS, open_run, selection
from onceward.agent.operating.history import Event
from onceward.agent.operating.limits import raise_limit
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount
from onceward.kernel.errors import Refused
from onceward.runner import listing
from onceward.runner.erasing import Pruned, delete, scrubbing
from onceward.runner.listing import Age, Selection
from onceward.stores.backend import Backend
from onceward.stores.urls import DEFAULT_URL, LOCK_TIMEOUT, open_store

Value = TypeVar("Value")


class Runs:
    """Nothing here calls a model or a tool: an answer is recorded, and the next `run` acts on it.

    A store that does not exist is a `StoreError`. What cannot be done is `Refused`, and writes nothing.
    """

    command_options: Sequence[str] = ()  # What a command that a refusal suggests needs to find this store.

    def __init__(self, store: str | Backend = DEFAULT_URL, *, lock_timeout: float = LOCK_TIMEOUT):
        self._backend = open_store(store, create=False, lock_timeout=lock_timeout)

    def ids(
        self,
        *,
        state: str | None = None,
        metadata: Mapping[str, str] | None = None,
        older_than: Age | None = None,
    ) -> list[str]:
        """Of the runs that are in this state now, have been for so long, and have all of this metadata."""
        if (wanted := selection(state, metadata, older_than)) == Selection():
            return listing.scan(self._backend, RUNS.prefix)
        return list(listing.ids(self._backend, RUNS, wanted))

    def status(self, run_id: str) -> Outcome:
        return status.as_it_stands(open_run(self._backend, run_id))

    def log(self, run_id: str) -> Iterator[Event]:
        """The run's story, from its first record."""
        return history.events(open_run(self._backend, run_id).logs)

    def thread(self, thread: str, *, last: int | None = None, before: str | None = None) -> list[Exchange]:
        """Its runs, the oldest first: the `last` so many, of those that come `before` the run of that id."""
        return reading.read(self._backend, thread, last, before)

    def approve(
        self,
        run_id: str,
        call: str | None = None,
        *,
        reason: str = "",
        by: str | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> Answer:
        """`call` may be left out if the run has asked about no other. A repeated answer returns the first.

        `arguments` take the place of all the model's. If they fail the tool's checks, the call waits again.
        """
        return self._answer(run_id, call, True, reason, by, arguments)

    def deny(
        self, run_id: str, call: str | None = None, *, reason: str = "", by: str | None = None
    ) -> Answer:
        """The model is told the reason."""
        return self._answer(run_id, call, False, reason, by, None)

    def resolve(
        self,
        run_id: str,
        effect: str | None = None,
        *,
        happened: bool,
        value: object = None,
        by: str | None = None,
    ) -> CallStatus:
        """Say whether an unknown call happened, and with what result. If it did not, it will be run again."""
        ruling = rulings.Resolving(
            _name(effect), inputs.flag("happened", happened), value, answers.person(by)
        )
        return self._transact(run_id, lambda run: ruling.decide(run, self.command_options))

    def raise_limit(self, run_id: str, *, by: str | None = None, **limits: Amount | None) -> Outcome:
        """State the new limits, or None for none. A lower one is refused, and the same changes nothing."""
        return self._transact(run_id, lambda run: raise_limit(run, limits, by))

    def cancel(self, run_id: str, *, by: str | None = None) -> Outcome:
        """End the run and all its children. Calls `in_flight` still finish, and are recorded."""
        return self._transact(run_id, lambda run: cancel(run, answers.person(by)))

    def signal(self, run_id: str, text: str, *, urgent: bool = False) -> None:
        """Have the model see this before its next reply. An urgent one also stops the running sub-agents."""
        text, urgent = inputs.remark("text", text), inputs.flag("urgent", urgent)
        self._transact(run_id, lambda run: _signal(run, text, urgent))

    def delete(self, *run_ids: str, scrub: bool = True) -> None:
        """Erase these runs for good, with their notes in long-term memory. Their ids can never run again.

        A run with a call that is unknown or in flight is refused. Without `scrub`, their bytes may stay
        in the store's files until the next `delete` or `prune`.
        """
        delete(self._backend, run_ids, lambda it: erasing.erasure(open_run(self._backend, it)), scrub=scrub)

    def delete_thread(self, thread: str, *, scrub: bool = True) -> list[str]:
        """Erase all of its runs, as `delete` does, and then the thread. Returns the ids of the runs."""
        return delete_thread(self._backend, thread, scrub=scrub)

    def prune(
        self,
        older_than: Age,
        *,
        state: str | None = None,
        metadata: Mapping[str, str] | None = None,
        with_memory: bool = False,
        dry_run: bool = True,
    ) -> Pruned:
        """Say which finished runs would be erased. With `dry_run=False`, erase them.

        One that has notes in long-term memory is passed over, unless those may go `with_memory`.
        """
        wanted = selection(state, metadata, listing.required(older_than))
        with_memory, dry_run = inputs.flag("with_memory", with_memory), inputs.flag("dry_run", dry_run)
        with scrubbing(self._backend, scrub=not dry_run):
            return erasing.prune(self._backend, wanted, dry_run=dry_run, with_memory=with_memory)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def _answer(
        self, run_id: str, call: str | None, approved: bool, reason: str, by: str | None, arguments: object
    ) -> Answer:
        name = _name(call)
        said = answers.Said(
            approved, inputs.remark("reason", reason), answers.person(by), answers.edited(arguments)
        )
        return self._transact(run_id, lambda it: answers.answer(it, name, said, self.command_options))

    def _transact(self, run_id: str, decide: Callable[[RunTransaction], Value]) -> Value:
        run = open_run(self._backend, run_id)
        return run.transact(lambda: decide(run), status.at_rest)


def _name(call: str | None) -> str | None:
    return None if call is None else inputs.identifier("a call's id", call)


def _signal(run: RunTransaction, text: str, urgent: bool) -> None:
    """One that no model would read is refused."""
    answers.refuse_if_ended(status.outcome(run))
    root = run.state(ROOT)
    if root.head.root_kind == "workflow":
        raise Refused("signal-refused", "a Workflow has no model of its own to read it; `cancel` stops one")
    if root.progress.closing:
        raise Refused("signal-refused", "the model has been asked for its final answer, and reads no more")
    preempts = urgent and not children.is_stopping_its_children(root)
    if fault := run.submit(ROOT, signal(text, "critical" if preempts else "high")):
        raise Refused("signal-refused", fault.message)
