"""`Runs`: what an operator can see and do, given only a store."""

from collections.abc import Callable, Iterator, Sequence
from types import TracebackType
from typing import Self, TypeVar

from msgspec.structs import replace

from onceward.kernel.authority import inputs
from onceward.kernel.authority.requests import Operation
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner.agent import calls, children, standing, story
from onceward.runner.agent.books import ROOT, Books
from onceward.runner.agent.notes import LAST_ANSWER_KEY, Answer, Interrupted
from onceward.runner.agent.outcomes import CallStatus, Outcome
from onceward.runner.agent.spans import logger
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
        """`call` may be left out if only one waits. Repeating an answer returns the first."""
        return self._transact(run_id, lambda books: _answer(books, call, True, reason))

    def deny(self, run_id: str, call: str | None = None, *, reason: str = "") -> Answer:
        """The model is told the reason."""
        return self._transact(run_id, lambda books: _answer(books, call, False, reason))

    def resolve(
        self, run_id: str, effect: str | None = None, *, happened: bool, value: object = None
    ) -> CallStatus:
        """Say whether an unknown call happened, and with what result. If it did not, it will be run again."""
        return self._transact(run_id, lambda books: _resolve(books, effect, happened, value))

    def cancel(self, run_id: str) -> Outcome:
        """End the run and all its children. Calls `in_flight` still finish, and are recorded."""
        return self._transact(run_id, _cancel)

    def signal(self, run_id: str, text: str, *, urgent: bool = False) -> None:
        """Have the model see this before its next reply. An urgent one also ends the running children."""
        event = calls.signal(_text("text", text), "critical" if inputs.flag("urgent", urgent) else "high")

        def deliver(books: Books) -> None:
            _refuse_if_ended(standing.outcome(books))
            if fault := books.submit(ROOT, event):
                raise Refused("signal-refused", fault.message)

        self._transact(run_id, deliver)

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

    def _transact(self, run_id: str, decide: Callable[[Books], Value]) -> Value:
        books = self._books(run_id)
        return books.transact(lambda: decide(books))


def _text(where: str, value: object) -> str:
    (text,) = inputs.texts(where, [value])
    inputs.at_most(where, len(text), MAX_REASON, "characters")
    return text


def _refuse_if_ended(outcome: Outcome) -> None:
    if outcome.state in ("completed", "failed", "cancelled"):
        raise Refused("run-ended", f"run {outcome.run_id!r} has ended: it is {outcome.state}")


def _pick(among: Sequence[CallStatus], name: str | None, described: str) -> CallStatus | None:
    if name is not None:
        name = inputs.identifier("a call's id", name)
        among = [it for it in among if it.id == name] or [it for it in among if it.call_id == name]
    if len(among) > 1:
        choices = ", ".join(f"{it.id} ({it.tool})" for it in among)
        raise Refused("call-ambiguous", f"{len(among)} calls are {described}; name one of {choices}")
    return among[0] if among else None


def _answer(books: Books, name: str | None, approved: bool, reason: str) -> Answer:
    outcome = standing.outcome(books)
    if call := _pick(outcome.waiting, name, "waiting"):
        answer = Answer(call.id, call.call_id, call.tool, approved, _text("reason", reason))
        books.note(answer, [call.id, f"call {call.call_id}", LAST_ANSWER_KEY])
        logger.info("run %r: %s (%s) is %s", books.run_id, call.tool, call.id, _said(approved))
        return answer
    keys = [LAST_ANSWER_KEY] if name is None else [f"call {name}", *[name] * (":ask" in name)]
    if first := next(filter(None, (books.noted(key, Answer) for key in reversed(keys))), None):
        if first.approved != approved:
            raise Refused(
                "already-answered", f"{first.tool} ({first.id}) was already {_said(first.approved)}"
            )
        return replace(first, repeated=True)
    _refuse_if_ended(outcome)
    waiting = ", ".join(f"{it.id} ({it.tool})" for it in outcome.waiting) or "none"
    what = "no call" if name is None else f"no call {name!r}"
    raise Refused("not-waiting", f"run {books.run_id!r} has {what} waiting for approval; waiting: {waiting}")


def _said(approved: bool) -> str:
    return "approved" if approved else "denied"


def _resolve(books: Books, name: str | None, happened: bool, value: object) -> CallStatus:
    outcome = standing.outcome(books)
    _refuse_if_ended(outcome)
    if (call := _pick(outcome.unknown, name, "unknown")) is None:
        if _pick(outcome.in_flight[:1] if name is None else outcome.in_flight, name, "running"):
            raise Refused("effect-in-flight", "that call's worker is alive; wait for it, or stop it first")
        what = "no call" if name is None else f"no call {name!r}"
        raise Refused("not-unknown", f"run {books.run_id!r} has {what} whose outcome is unknown")
    if value is not None and not inputs.flag("happened", happened):
        raise InvalidInput("invalid-argument", "a call that did not happen has no value")
    lane = books.subject.open[call.id].node
    books.begin(Operation("decide", node=lane, effect_id=call.id, happened=happened, value=value))
    logger.info(
        "run %r: %s (%s) %s", books.run_id, call.tool, call.id, "happened" if happened else "did not happen"
    )
    return next(it for it in standing.outcome(books).calls if it.id == call.id)


def _cancel(books: Books) -> Outcome:
    if not books.subject.ended:
        books.note(Interrupted(tuple(children.cancel(books))), [standing.INTERRUPTED_KEY])
        books.begin(Operation("stop"))
    elif (outcome := standing.outcome(books)).state != "cancelled":
        _refuse_if_ended(outcome)
    return standing.outcome(books)
