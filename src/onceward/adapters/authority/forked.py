"""The kernel for `explore`: its real steps on an in-memory store that is forked at every write."""

from copy import copy
from typing import Any

from onceward.adapters.authority import api_calls, observation, translation
from onceward.adapters.authority.observation import Observed
from onceward.adapters.authority.translation import SUBJECT, Fences
from onceward.kernel.authority import records
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.reports import Call
from onceward.kernel.authority.results import Result
from onceward.kernel.authority.steps import Attempt
from onceward.model.authority import actions
from onceward.model.authority import state as model
from onceward.runner import stepping
from onceward.runner.host import HostFunctions, Unstored
from onceward.runner.kernel import Kernel
from onceward.spec.mismatch import AdapterError
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.stores.memory import MemoryBackend

OK = model.Answer()


class WriterState:
    """What one writer holds. Never changed, and compared by identity."""

    def __init__(self, operation: model.Operation, permit: Permit | None):
        self.operation, self.permit = operation, permit
        self.attempt: Attempt | None = None
        self.calls: tuple[Call, ...] = ()
        self.owner = ""
        self._at_rest: WriterState | None = None
        self._answered: dict[object, WriterState] = {}

    @property
    def at_rest(self) -> "WriterState":
        """The writer who holds this permit and nothing else."""
        return self._at_rest or self

    def running(self, attempt: Attempt, calls: tuple[Call, ...], owner: str) -> "WriterState":
        other = WriterState(self.operation, self.permit)
        other.attempt, other.calls, other.owner, other._at_rest = attempt, calls, owner, self.at_rest
        return other

    def answered(self, reports: tuple[model.Report, ...]) -> "WriterState":
        if reports not in self._answered:
            assert self.attempt is not None
            unstored = Unstored()
            said = [
                _host(it).answer([call], unstored, [])[0]
                for call, it in zip(self.calls, reports, strict=True)
            ]
            unstored.errors.clear()  # Its tracebacks lead back to it, and would keep the whole search alive.
            self._answered[reports] = self.running(self.attempt.with_reports(said), (), self.owner)
        return self._answered[reports]


IDLE = WriterState(model.Operation(""), None)


class StoreSnapshot:
    """One state of the store, never changed.

    The kernel is pure, so from one store, one writer and one action it always does the same. Most branches of
    the search differ only in what another writer holds, so each such outcome is worked out once.
    """

    def __init__(self, store: AuthorityStore, fences: Fences, ids: frozenset[str], firsts: dict[str, Result]):
        self.store, self.fences, self.effect_ids, self.firsts = store, fences, ids, firsts
        self.held = store.load(SUBJECT)
        self.subject = observation.subject(store, ids, fences)
        # None stands for this same snapshot: a cycle would leave the whole search to the slow collector.
        self.outcomes: dict[object, tuple[StoreSnapshot | None, WriterState, model.Answer]] = {}
        self._standings: dict[str, str] = {}
        self._refusals: dict[model.Operation, model.Answer] = {}
        self._kernel: Kernel | None = None

    @property
    def kernel(self) -> Kernel:
        """For what must not write."""
        self._kernel = self._kernel or Kernel(self.store)
        return self._kernel

    def standing(self, permit: Permit) -> str:
        if (found := self._standings.get(permit.permit_id)) is None:
            found = self._standings[permit.permit_id] = observation.standing(self.store, self.held, permit)
        return found

    def issue(self, operation: model.Operation) -> tuple[model.Answer, Permit | None]:
        """The kernel is not told who asks, so it gives everyone the same refusal."""
        if refusal := self._refusals.get(operation):
            return refusal, None
        answer, permit = api_calls.issue(self.kernel, operation)
        if permit is None:
            self._refusals[operation] = answer
        return answer, permit

    def fork(self) -> AuthorityStore:
        store = AuthorityStore(copy(self.store.backend))
        store.remember(self.store.last_seen(SUBJECT))
        return store

    def then(self, store: AuthorityStore, fences: Fences | None = None) -> "StoreSnapshot":
        return StoreSnapshot(store, self.fences if fences is None else fences, self.effect_ids, self.firsts)

    def without(self, writer: str) -> Fences:
        return {fence: name for fence, name in self.fences.items() if name != writer}


Outcome = tuple[StoreSnapshot, WriterState, model.Answer]


class Forked:
    __slots__ = ("_scope", "_snapshot", "_writers")

    def __init__(self, scope: actions.Scope):
        store = AuthorityStore(MemoryBackend())
        translation.create(Kernel(store), scope)
        self._scope, self._snapshot = scope, StoreSnapshot(store, {}, frozenset(), {})
        self._writers = dict.fromkeys(scope.menus, IDLE)  # Replaced and never changed, so copies share it.

    def __copy__(self) -> "Forked":
        other = object.__new__(Forked)
        other._scope, other._snapshot, other._writers = self._scope, self._snapshot, self._writers
        return other

    def observe(self) -> Observed:
        snapshot = self._snapshot
        standings = {name: snapshot.standing(it.permit) for name, it in self._writers.items() if it.permit}
        return Observed(snapshot.subject, standings)

    def apply(self, action: Any) -> model.Answer:
        name, snapshot = getattr(action, "writer", None), self._snapshot
        writer = self._writers[name] if name else IDLE
        if type(action) is actions.Share:
            after, answer = self._writers[action.peer].at_rest, OK
        elif type(action) is actions.Execute:
            after, answer = writer.answered(action.reports), OK
        else:
            # Who tampers is no matter.
            key = writer, action.how if type(action) is actions.Tamper else action
            if (outcome := snapshot.outcomes.get(key)) is None:
                stored, after, answer = self._outcome(action, writer)
                outcome = snapshot.outcomes[key] = None if stored is snapshot else stored, after, answer
            self._snapshot, after, answer = outcome[0] or snapshot, outcome[1], outcome[2]
        if name and after is not writer:
            self._writers = {**self._writers, name: after}
        return answer

    def _outcome(self, action: actions.Action, writer: WriterState) -> Outcome:
        snapshot, answer = self._snapshot, OK
        # What must not write is given the snapshot's own store. A write would show below, and end the search.
        store = snapshot.store if type(action) in (actions.Issue, actions.Look) else snapshot.fork()
        match action:
            case actions.Run(name) | actions.Record(name):
                return self._write(name, writer, store)
            case actions.Crash(name):
                store.backend.release_owner(writer.owner)
                return snapshot.then(store, snapshot.without(name)), self._at_rest(writer), OK
            case actions.Disconnect():
                store.backend.release_owner(writer.owner)
                return snapshot.then(store), writer, OK
            case actions.Restart():
                store.backend.save_checkpoint(PREFIX + SUBJECT, records.checkpoint(snapshot.held))
                return snapshot.then(AuthorityStore(store.backend)), writer, OK
            case actions.Issue(_, operation):
                answer, permit = snapshot.issue(operation)
                writer = WriterState(operation, permit) if permit else writer
            case actions.Tamper(_, how):
                assert writer.permit is not None
                answer = api_calls.tamper(store, writer.permit, writer.operation, how)
            case actions.Misuse(how):
                answer = api_calls.misuse(store, self._scope, how)
            case actions.Mistake(how):
                answer = api_calls.mistake(Kernel(store), how)
            case actions.Look():
                answer = api_calls.look(snapshot.kernel)
            case actions.Read() | actions.Wait():
                pass
            case _:
                raise AdapterError(f"forked.py has no case for {type(action).__name__}")
        return snapshot if store.load(SUBJECT) is snapshot.held else snapshot.then(store), writer, answer

    def _write(self, name: str, writer: WriterState, store: AuthorityStore) -> Outcome:
        snapshot, permit, asked = (
            self._snapshot,
            writer.permit,
            translation.kernel_operation(writer.operation),
        )
        assert permit is not None
        attempt = writer.attempt or Attempt(asked, permit, asked.effects)
        owner = writer.owner or store.backend.acquire_owner()
        taken = stepping.take_step(store, attempt, owner)
        held, fences, firsts = store.load(SUBJECT), snapshot.without(name), snapshot.firsts
        if taken.result:
            answer = observation.result(
                taken.result, permit, snapshot.held, held, firsts.get(permit.permit_id)
            )
            writer = self._at_rest(writer)
            if answer.committed:
                firsts = {**firsts, permit.permit_id: taken.result}
        else:
            assert taken.attempt is not None and taken.attempt.fence is not None
            calls = tuple(map(translation.call, taken.calls))
            answer = model.Answer("calling", committed=held.head != snapshot.held.head, calls=calls)
            writer = writer.running(taken.attempt, taken.calls, owner)
            fences = {**fences, taken.attempt.fence: name}
        if actions.Wait in self._scope.fault_actions and self._twin(attempt) != (held.digest, held.head):
            answer = answer._replace(depends_on_telemetry=True)
        if held is snapshot.held and fences == snapshot.fences:
            return snapshot, writer, answer
        effect_ids = snapshot.effect_ids.union(taken.change.entries if taken.change else ())
        return StoreSnapshot(store, fences, effect_ids, firsts), writer, answer

    def _twin(self, attempt: Attempt) -> object:
        """The digests that the same step leaves at another time and under another owner id."""
        store = self._snapshot.fork()
        store.clock = lambda: 1
        stepping.take_step(store, attempt, "someone else")
        held = store.load(SUBJECT)
        return held.digest, held.head

    def _at_rest(self, writer: WriterState) -> WriterState:
        return writer.at_rest if self._scope.keeps_permits else IDLE


def _host(report: model.Report) -> HostFunctions:
    def answer(effect: object) -> Any:
        return translation.perform(report)

    return HostFunctions(answer, answer, answer)
