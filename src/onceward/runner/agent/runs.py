"""`Runs`: what an operator can see and do, given only a store."""

from collections.abc import Callable, Iterator, Sequence
from types import TracebackType
from typing import Self, TypeVar

from onceward.kernel.authority import inputs
from onceward.kernel.authority.requests import Operation
from onceward.kernel.errors import Refused
from onceward.runner.agent import answers, children, standing, story
from onceward.runner.agent.books import ROOT, Books
from onceward.runner.agent.hosting import signal
from onceward.runner.agent.notes import Answer, Interrupted
from onceward.runner.agent.outcomes import CallStatus, Outcome
from onceward.runner.agent.story import Event
from onceward.stores.backend import Backend
from onceward.stores.bundles import RUN_PREFIX
from onceward.stores.urls import DEFAULT_URL, LOCK_TIMEOUT, open_backend

Value = TypeVar("Value")
MAX_REASON = 10_000


def open_store(store: str | Backend, *, create: bool, lock_timeout: float) -> Backend:
    if isinstance(store, str):
        return open_backend(store, create, inputs.seconds("lock_timeout", lock_timeout))
    if not isinstance(store, Backend):
        inputs.reject("store", "a URL such as 'sqlite:///runs.db'", store)
    return store


class Runs:
    """Nothing here calls a model or a tool: an answer is recorded, and the next `run` acts on it.

    A store that does not exist is a `StoreError`. What cannot be done is `Refused`, and writes nothing.
    """

    command_options: Sequence[str] = ()  # What a command that a refusal suggests needs to find this store.

    def __init__(self, store: str | Backend = DEFAULT_URL, *, lock_timeout: float = LOCK_TIMEOUT):
        self._backend = open_store(store, create=False, lock_timeout=lock_timeout)

    def ids(self) -> list[str]:
        return [log.removeprefix(RUN_PREFIX) for log in self._backend.logs() if log.startswith(RUN_PREFIX)]

    def status(self, run_id: str) -> Outcome:
        books = self._books(run_id)
        outcome = standing.outcome(books)
        # A worker that seems dead may have finished and left since the log was read. Only a later read tells.
        return books.transact(lambda: standing.outcome(books)) if books.draft().abandoned else outcome

    def log(self, run_id: str) -> Iterator[Event]:
        """The run's story, from its first record."""
        return story.events(self._books(run_id).logs)

    def approve(self, run_id: str, call: str | None = None, *, reason: str = "") -> Answer:
        """`call` may be left out if the run has asked about no other. A repeated answer returns the first."""
        return self._answer(run_id, call, True, reason)

    def deny(self, run_id: str, call: str | None = None, *, reason: str = "") -> Answer:
        """The model is told the reason."""
        return self._answer(run_id, call, False, reason)

    def resolve(
        self, run_id: str, effect: str | None = None, *, happened: bool, value: object = None
    ) -> CallStatus:
        """Say whether an unknown call happened, and with what result. If it did not, it will be run again."""
        name, happened = _name(effect), inputs.flag("happened", happened)
        return self._transact(
            run_id, lambda it: answers.resolve(it, name, happened, value, self.command_options)
        )

    def cancel(self, run_id: str) -> Outcome:
        """End the run and all its children. Calls `in_flight` still finish, and are recorded."""
        return self._transact(run_id, _cancel)

    def signal(self, run_id: str, text: str, *, urgent: bool = False) -> None:
        """Have the model see this before its next reply. An urgent one also stops the running sub-agents."""
        text, urgent = _text("text", text), inputs.flag("urgent", urgent)
        self._transact(run_id, lambda books: _signal(books, text, urgent))

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def _books(self, run_id: str) -> Books:
        books = Books(self._backend, inputs.identifier("a run id", run_id))
        if not books.logs.position:
            raise Refused("run-not-found", f"there is no run {run_id!r} in this store")
        return books

    def _answer(self, run_id: str, call: str | None, approved: bool, reason: str) -> Answer:
        name, reason = _name(call), _text("reason", reason)
        return self._transact(
            run_id, lambda it: answers.answer(it, name, approved, reason, self.command_options)
        )

    def _transact(self, run_id: str, decide: Callable[[Books], Value]) -> Value:
        books = self._books(run_id)
        return books.transact(lambda: decide(books))


def _text(where: str, value: object) -> str:
    (text,) = inputs.texts(where, [value])
    inputs.at_most(where, len(text), MAX_REASON, "characters")
    return text


def _name(call: str | None) -> str | None:
    return None if call is None else inputs.identifier("a call's id", call)


def _signal(books: Books, text: str, urgent: bool) -> None:
    """One that no model would read is refused."""
    answers.refuse_if_ended(standing.outcome(books))
    root = books.state(ROOT)
    if root.head.root_kind == "workflow":
        raise Refused("signal-refused", "a Workflow has no model of its own to read it; `cancel` stops one")
    if root.progress.closing:
        raise Refused("signal-refused", "the model has been asked for its final answer, and reads no more")
    preempts = urgent and not children.is_stopping_its_children(root)
    if fault := books.submit(ROOT, signal(text, "critical" if preempts else "high")):
        raise Refused("signal-refused", fault.message)


def _cancel(books: Books) -> Outcome:
    if not books.subject.ended:
        books.note(Interrupted(tuple(children.cancel(books))), [standing.INTERRUPTED_KEY])
        books.begin(Operation("stop"))
    elif (outcome := standing.outcome(books)).state != "cancelled":
        answers.refuse_if_ended(outcome)
    return standing.outcome(books)
