"""The real runner, taken one write or one call at a time. Calls are counted where they are really made."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from contextvars import ContextVar
from copy import copy
from functools import cache
from typing import Any, NamedTuple, Self
from unittest.mock import patch

from onceward.agent.agent import Agent, Node, Workflow
from onceward.agent.calling import Calling
from onceward.agent.hosts import invoking
from onceward.agent.log.claims import MODEL_CALL, Dispatch, Reported
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.models import ModelError, Reply, Request, ToolCall
from onceward.agent.operating import status
from onceward.agent.outcomes import Outcome
from onceward.agent.runnable import Runnable
from onceward.agent.runs import Runs
from onceward.agent.session import PEER_AT_WORK, Session
from onceward.agent.spans import logger
from onceward.agent.tools.tool import Tool
from onceward.agent.waiting import Waiter
from onceward.kernel.authority.reports import Report
from onceward.kernel.errors import Refused
from onceward.model.agent import machine
from onceward.model.agent.state import Answer, Result, Run, Scope, script
from onceward.model.authority.values import Table
from onceward.runner.coroutines import run_through
from onceward.runner.functions import ToolContext, ToolError
from onceward.spec.memory_disk import temporary_folder
from onceward.spec.reading import whole
from onceward.stores.backend import Backend
from onceward.stores.memory import MemoryBackend
from onceward.stores.urls import open_backend

RUN = "checked"
_ledger: ContextVar[Counter[str]] = ContextVar("ledger")


class Observed(NamedTuple):
    in_flight: Table[Any]
    made: Table[int]  # A keyed call may be sent any number of times, so it is not counted.
    tokens: int
    unmetered: int


def observable(run: Run) -> Observed:
    made = {name: it.made for name, it in run.effects.items() if it.made and it.kind != "idempotent-keyed"}
    return Observed(run.in_flight, Table(made), run.tokens, run.unmetered)


def with_observed(run: Run, seen: Observed) -> Run:
    effects = Table({name: it._replace(made=seen.made.get(name, 0)) for name, it in run.effects.items()})
    return run._replace(
        effects=effects, in_flight=seen.in_flight, tokens=seen.tokens, unmetered=seen.unmetered
    )


def _work(name: str, context: ToolContext) -> str:
    _ledger.get()[context.call_id] += 1
    return name


def _keyed_work(name: str) -> str:
    return name


@cache
def _runnable(scope: Scope) -> Runnable:
    tools: list[Tool[..., str]] = [
        Tool(_work, name="irreversible"),
        Tool(_work, name="gated", approval=True),
        Tool(_keyed_work, name="idempotent-keyed", effect_class="idempotent-keyed"),
    ]

    def agent(number: int) -> Agent:
        plan, names, answer = script(scope, number)
        calls = [
            ToolCall(it, kind, {"name": "the same" if scope.twins else it})
            for it, kind in zip(names, scope.calls, strict=True)
        ]

        def reply(request: Request) -> Reply:
            is_first = len(request.messages) == 1
            _ledger.get()[plan if is_first else answer] += 1
            return Reply("an answer", calls if is_first else (), tokens=1)

        return Agent(reply, tools, reserve_tokens=1)

    if scope.agents == 1:
        return agent(0)
    return Workflow({str(it): Node(agent(it)) for it in range(scope.agents)})


class _Runner:
    def __init__(self, audit: Callable[[Backend], object], scope: Scope, backend: Backend):
        self._audit, self._scope, self._backend = audit, scope, backend
        self._session: Session | None = None
        self._dispatches: dict[str, Dispatch] = {}
        self._reports: dict[str, tuple[Result, Report]] = {}
        self._made: Counter[str] = Counter()
        self._seen = Outcome(RUN, "ready")  # As an operator would see it: from the store alone.
        self._written = 0

    def apply(self, action: Any) -> Answer:
        written, code = self._written, None
        if isinstance(action, machine.Make):
            self._make(action.effect, action.result)
        else:
            code = self._do(action)
            run = RunTransaction(self._backend, RUN)
            self._seen, self._written = status.outcome(run), run.logs.position
        seen = self._seen
        has_ended = (
            self._written > written and seen.state in ("completed", "cancelled") and not self._dispatches
        )
        if has_ended and (disagreement := self._audit(self._backend)):
            raise AssertionError(f"the audit rejects the run: {disagreement}")
        waiting, unknown, repeats = (
            tuple(sorted(it.call_id for it in calls))
            for calls in (seen.waiting, seen.unknown, [it for it in seen.waiting if it.repeats])
        )
        return whole(
            Answer,
            status=seen.state,
            waiting=waiting,
            unknown=unknown,
            repeats=repeats,
            code=code,
            one_write=self._written - written <= 1,
        )

    def observe(self) -> Observed:
        in_flight = {
            it: self._reports[it][0] if it in self._reports else "claimed" for it in self._dispatches
        }
        tokens = int(self._seen.used.get("tokens", 0))
        return Observed(Table(in_flight), Table(self._made), tokens, self._seen.unmetered)

    def _make(self, name: str, result: Result) -> None:
        """The outside world's say comes in where the runner waits for what a function returned."""
        dispatch = self._dispatches[name]

        class Answering(Calling):
            async def awaited(self, returned: object) -> object:
                is_a_models = dispatch.call.effect.kind == MODEL_CALL
                if result == "failed":
                    raise ModelError("no", tokens=1) if is_a_models else ToolError("no")
                if result == "raised":
                    raise OSError("the connection dropped")
                return returned

        _ledger.set(self._made)
        with patch.object(logger, "disabled", True), patch.object(invoking, "RETRY_PAUSES", (0,)):
            self._reports[name] = result, run_through(dispatch.act(Answering(Waiter(), may_cut=False)))

    def _do(self, action: Any) -> str | None:
        runs = Runs(self._backend)
        try:
            match action:
                case machine.Resume():
                    return self._resume()
                case machine.Record(name):
                    self._advance(self._worker(), [(self._dispatches.pop(name), self._reports.pop(name)[1])])
                case machine.Crash():
                    self._end_the_worker()
                case machine.Approve(name, approved):
                    (runs.approve if approved else runs.deny)(RUN, name or None)
                case machine.Resolve(name, happened):
                    shown = {it.call_id: it.id for it in self._seen.unknown}
                    runs.resolve(RUN, shown.get(name), happened=happened)
                case machine.Cancel():
                    runs.cancel(RUN)
        except Refused as refused:
            return refused.code
        return None

    def _resume(self) -> str | None:
        limits = {} if self._scope.tokens is None else {"tokens": self._scope.tokens}
        session = Session(RunTransaction(self._backend, RUN), _runnable(self._scope).definition, "go", limits)
        if self._session is None:
            self._session = session
            self._advance(session, [])
            return None
        with closing(session):
            advance = session.advance()
        return (
            PEER_AT_WORK.code if PEER_AT_WORK in advance.claims.refusals and not advance.dispatches else None
        )

    def _advance(self, session: Session, reported: list[Reported]) -> None:
        for dispatch in session.advance(reported).dispatches:
            self._dispatches[self._name(session.run, dispatch)] = dispatch
        if not self._dispatches:
            self._end_the_worker()

    def _name(self, run: RunTransaction, dispatch: Dispatch) -> str:
        effect = dispatch.call.effect
        if effect.kind != MODEL_CALL:
            return next(it.call_id for it in status.outcome(run).calls if it.id == effect.id)
        operation_id = effect.id.partition(":")[0]
        plan, _, answer = script(self._scope, int(operation_id.partition(".")[2] or 0))
        return answer if run.state(operation_id).progress.turns else plan

    def _worker(self) -> Session:
        assert self._session is not None
        return self._session

    def _end_the_worker(self) -> None:
        if self._session is not None:
            self._worker().close()
        self._session, self._dispatches, self._reports = None, {}, {}


class InMemory(_Runner):
    """In each copy, the worker is one that has just read the whole run back."""

    def __init__(self, audit: Callable[[Backend], object], scope: Scope):
        super().__init__(audit, scope, MemoryBackend())

    def __copy__(self) -> Self:
        fork = object.__new__(type(self))
        vars(fork).update(vars(self))
        fork._backend, fork._made = copy(self._backend), self._made.copy()
        fork._dispatches, fork._reports = self._dispatches.copy(), self._reports.copy()
        return fork

    def _worker(self) -> Session:
        session = super()._worker()
        if session.run.backend is not self._backend:
            session = self._session = copy(session)
            session.run = RunTransaction(self._backend, RUN)
        return session


class OnSqlite(_Runner):
    def __init__(self, audit: Callable[[Backend], object], scope: Scope):
        self._folder = temporary_folder()
        super().__init__(audit, scope, open_backend(f"sqlite:///{self._folder.name}/fuzz.db"))

    def close(self) -> None:
        with self._folder, closing(self._backend):
            self._end_the_worker()
