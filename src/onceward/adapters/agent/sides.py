"""The real runner, taken one write or one call at a time."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any, Self
from unittest.mock import patch

from onceward.agent.agent import Agent, Node, Runnable, Workflow
from onceward.agent.hosts import invoking
from onceward.agent.log.claims import MODEL_CALL, Dispatch, Reported
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.models import ModelError, Reply, Request, ToolCall
from onceward.agent.operating import status
from onceward.agent.outcomes import Outcome
from onceward.agent.runs import Runs
from onceward.agent.session import PEER_AT_WORK, Session
from onceward.agent.spans import logger
from onceward.agent.tools.tool import Tool, ToolError
from onceward.kernel.authority.reports import Report
from onceward.kernel.errors import Refused
from onceward.model.agent import machine
from onceward.model.agent.state import Answer, Result, Scope, Step, script
from onceward.model.authority.values import Table
from onceward.stores.backend import Backend
from onceward.stores.memory import MemoryBackend
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit

RUN = "checked"


def _work(name: str) -> str:
    return name


@cache
def _runnable(scope: Scope) -> Runnable:
    tools = [
        Tool(_work, name="irreversible"),
        Tool(_work, name="gated", approval=True),
        Tool(_work, name="idempotent-keyed", effect_class="idempotent-keyed"),
    ]

    def agent(number: int) -> Agent:
        def reply(request: Request) -> Reply:
            names = script(scope, number)[1] if len(request.messages) == 1 else []
            calls = [
                ToolCall(it, kind, {"name": "the same" if scope.twins else it})
                for it, kind in zip(names, scope.calls, strict=False)
            ]
            return Reply("an answer", calls, tokens=1)

        return Agent(reply, tools, reserve_tokens=1)

    return (
        agent(0) if scope.agents == 1 else Workflow({str(it): Node(agent(it)) for it in range(scope.agents)})
    )


def _make(dispatch: Dispatch, result: Result) -> Report:
    """The outside world's say comes in where the runner waits for what a function returned."""

    def wait(returned: object) -> object:
        if result == "failed":
            raise ModelError("no", tokens=1) if dispatch.call.effect.kind == MODEL_CALL else ToolError("no")
        if result == "raised":
            raise OSError("the connection dropped")
        return returned

    with patch.object(logger, "disabled", True), patch.object(invoking, "RETRY_PAUSES", (0,)):
        return dispatch.act(wait)


class Runner:
    def __init__(self, scope: Scope, backend: Backend):
        self._scope, self._backend = scope, backend
        self._session: Session | None = None
        self._dispatches: dict[str, Dispatch] = {}
        self._reports: dict[str, Report] = {}
        self._seen: Outcome | None = None
        self._written = 0

    def take(self, step: Step) -> tuple[Self, Step]:
        action, written = step.action, self._written
        if isinstance(action, machine.Make):
            self._reports[action.effect] = _make(self._dispatches[action.effect], action.result)
            code = None
        else:
            code = self._do(action)
            self._look()
        seen = self._seen
        assert seen is not None
        if self._written > written and seen.state in ("completed", "cancelled") and not self._dispatches:
            self._audit()
        waiting, unknown = (
            tuple(sorted(it.call_id for it in calls)) for calls in (seen.waiting, seen.unknown)
        )
        repeats = tuple(sorted(it.call_id for it in seen.waiting if it.repeats))
        answer = Answer(seen.state, waiting, unknown, repeats, code, self._written - written <= 1)
        in_flight = Table({name: step.after.in_flight.get(name, "claimed") for name in self._dispatches})
        after = step.after._replace(
            in_flight=in_flight, tokens=int(seen.used["tokens"]), unmetered=seen.unmetered
        )
        return self, step._replace(answer=answer, after=after)

    def close(self) -> None:
        if self._session is not None:
            self._worker().close()
        self._session, self._dispatches, self._reports = None, {}, {}

    def _do(self, action: Any) -> str | None:
        runs = Runs(self._backend)
        try:
            match action:
                case machine.Resume():
                    return self._resume()
                case machine.Record(name):
                    self._advance(self._worker(), [(self._dispatches.pop(name), self._reports.pop(name))])
                case machine.Crash():
                    self.close()
                case machine.Approve(name, approved):
                    (runs.approve if approved else runs.deny)(RUN, name or None)
                case machine.Resolve(name, happened):
                    assert self._seen is not None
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
            self.close()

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

    def _look(self) -> None:
        """As an operator would: from the store alone."""
        run = RunTransaction(self._backend, RUN)
        self._seen, self._written = status.outcome(run), run.logs.position

    def _audit(self) -> None:
        if disagreement := audit(self._backend).disagreement:
            raise AssertionError(f"the audit rejects the run: {disagreement}")


class Forked(Runner):
    """Each step is taken on a copy, by a worker that has just read the whole run back."""

    def take(self, step: Step) -> tuple[Self, Step]:
        fork = copy(self)
        fork._backend, fork._dispatches, fork._reports = (
            copy(self._backend),
            {**self._dispatches},
            {**self._reports},
        )
        return Runner.take(fork, step)

    def _worker(self) -> Session:
        session = super()._worker()
        if session.run.backend is not self._backend:
            session = self._session = copy(session)
            session.run = RunTransaction(self._backend, RUN)
        return session


def forkable(scope: Scope) -> Forked:
    return Forked(scope, MemoryBackend())


@contextmanager
def on_sqlite(scope: Scope) -> Iterator[Runner]:
    with (
        TemporaryDirectory(prefix="onceward-") as folder,
        closing(open_backend(f"sqlite:///{folder}/fuzz.db")) as backend,
        closing(Runner(scope, backend)) as runner,
    ):
        yield runner
