"""The kernel for `fuzz`: the public API on a real store, with each writer paused at its checkpoints.

Every writer has a kernel and a connection of its own, as a process would. Each run lives in a greenlet,
so that only one moves at a time and a seed replays. Sizes are tiny, and now and then the store is opened
afresh.
"""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import partial
from typing import Any
from unittest.mock import patch

from greenlet import getcurrent, greenlet

from onceward.adapters.authority import api_calls, disks, observation, translation
from onceward.adapters.authority.observation import Observed
from onceward.adapters.authority.translation import SUBJECT
from onceward.adapters.scratch import reopens_before, scratch_store, tiny_sizes
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.reports import Call, Report, Verb
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.results import Result
from onceward.model.authority import actions
from onceward.model.authority import state as model
from onceward.model.authority.values import EMPTY, Table
from onceward.runner.host import HostFunctions, Unstored, Wait
from onceward.runner.kernel import Kernel
from onceward.spec.mismatch import AdapterError
from onceward.stores.authority import AuthorityStore
from onceward.stores.urls import Connect, open_backend

BEFORE_A_WRITE = ("before-journal", "before-state-commit")
BEFORE_THE_CALLS = "before the calls"
A_YEAR = 365 * 86_400
OK = model.Answer()


class Killed(BaseException):
    """Ends a run where it stands."""


def _pause(checkpoint: str) -> None:
    parent = getcurrent().parent
    assert parent is not None
    parent.switch(checkpoint)


class _PausingHost:
    """Shows a run's calls before it makes them. No hook can, since calls made together run in threads."""

    def __init__(self, host: HostFunctions):
        self._host, self.execute = host, host.execute
        self.calls: Sequence[Call] = ()

    def answer(self, calls: Sequence[Call], unstored: Unstored, waits: list[Wait]) -> list[Report]:
        self.calls = calls
        _pause(BEFORE_THE_CALLS)
        return self._host.answer(calls, unstored, waits)


class Writer:
    def __init__(self, connect: Connect):
        self.operation = model.Operation("")
        self.permit: Permit | None = None
        self.called: list[Call] = []  # What its hooks were really called with, and nobody has yet looked at.
        self._connect = connect
        self._run: greenlet | None = None
        self._paused_at: str | None = None
        self._script: dict[Call, model.Report] = {}
        self._open()

    def _open(self) -> None:
        self.store = AuthorityStore(self._connect())
        self.kernel = Kernel(
            self.store,
            executor=partial(self._answer, "execute"),
            probe=partial(self._answer, "probe"),
            compensate=partial(self._answer, "compensate"),
            on_checkpoint=_pause,
        )
        self.kernel._host = self.host = _PausingHost(self.kernel._host)  # type: ignore[assignment]

    def _answer(self, verb: Verb, effect: Effect) -> Any:
        self.called.append(call := Call(verb, effect))
        return translation.perform(self._script.get(call, model.Report("raised")))

    @property
    def is_running(self) -> bool:
        return self._run is not None

    def hold(self, operation: model.Operation, permit: Permit | None) -> None:
        self.abandon_run()
        self.operation, self.permit = operation, permit

    def resume(self, *stops: str) -> tuple[list[str], Result | None]:
        """Go on to one of these checkpoints, or to the end. Also returns the checkpoints that were met."""
        if self._run is None:
            assert self.permit is not None
            operation = translation.kernel_operation(self.operation)
            self._run = greenlet(partial(self.kernel.run, operation, self.permit.to_json()))
        met = [self._paused_at] if self._paused_at in BEFORE_A_WRITE else []
        while isinstance(reached := self._run.switch(), str):
            met.append(reached)
            if reached in stops:
                self._paused_at = reached
                return met, None
        self._run = self._paused_at = None
        return met, reached

    def execute(self, reports: Sequence[model.Report]) -> None:
        self._script = dict(zip(self.host.calls, reports, strict=True))
        self.resume("after-effect")
        called, self.called = self.called, []
        if sorted(called, key=repr) != sorted(self._script, key=repr):
            raise AssertionError(f"the run was to make {list(self._script)}, and made {called}")

    def abandon_run(self) -> None:
        if self._run is not None:
            run, self._run, self._paused_at = self._run, None, None
            with suppress(Killed):
                run.throw(Killed)

    def close(self) -> None:
        self.abandon_run()
        self.kernel.close()

    def restart(self) -> None:
        self.close()
        self._open()


class Live:
    def __init__(self, scope: actions.Scope, store: str | Connect | None = None):
        """`store` is a URL, or a way to connect. Without one, it makes a store that lasts until `close`."""
        with ExitStack() as stack, tiny_sizes():
            if store is None:
                store = stack.enter_context(scratch_store(disks.store_of(scope)))
            self._scope = scope
            self._connect = partial(open_backend, store) if isinstance(store, str) else store
            self._onlooker = AuthorityStore(self._connect())  # Sees only what the writers have made durable.
            stack.callback(lambda: self._onlooker.backend.close())
            translation.create(Kernel(self._onlooker), scope)
            self._writers: dict[str, Writer] = {}
            for name in scope.menus:
                self._writers[name] = Writer(self._connect)
                stack.callback(self._writers[name].close)
            self._stack = stack.pop_all()
        self._fences: dict[int, str] = {}
        self._firsts: dict[str, Result] = {}
        self._seen = 0, b""  # How far into the log the last observation reached.
        self._journal: Table[model.Entry] = EMPTY  # As it was then.
        self._years = 0

    def apply(self, action: actions.Action) -> model.Answer:
        writer = self._writers[getattr(action, "writer", next(iter(self._writers)))]
        with self._clock(), tiny_sizes():
            if reopens_before(action, self._seen[0]):
                self._reopen(writer)
            return self._apply(action, writer)

    def observe(self) -> Observed:
        """Closed entries that no new record mentions are as they were last seen. A restart reads them all."""
        store = self._onlooker
        with self._clock(), tiny_sizes():
            ids = {it for _, change in store.history(SUBJECT, *self._seen) for it in change.entries}
            ids |= {name for name, it in self._journal.items() if it.runner or it.status in model.UNRESOLVED}
            subject, held = observation.subject(store, ids, self._fences), store.load(SUBJECT)
        unread = {name: it for name, it in self._journal.items() if name not in ids}
        self._seen, self._journal = (held.position, held.digest), Table(unread | subject.journal)
        permits = {name: writer.permit for name, writer in self._writers.items() if writer.permit}
        standings = {name: observation.standing(store, held, permit) for name, permit in permits.items()}
        return Observed(subject._replace(journal=self._journal), standings)

    def close(self) -> None:
        with tiny_sizes():
            self._stack.close()

    def _apply(self, action: actions.Action, writer: Writer) -> model.Answer:
        match action:
            case actions.Run(name) | actions.Record(name):
                return self._write(name, writer)
            case actions.Execute(_, reports):
                writer.execute(reports)
            case actions.Read():
                writer.resume(*BEFORE_A_WRITE, BEFORE_THE_CALLS)
            case actions.Issue(_, operation):
                answer, permit = api_calls.issue(writer.kernel, operation)
                if permit:
                    writer.hold(operation, permit)
                return answer
            case actions.Share(_, peer):
                writer.hold(self._writers[peer].operation, self._writers[peer].permit)
            case actions.Crash(name):
                writer.restart()
                self._leave(name)
            case actions.Disconnect():
                ticket = self._onlooker.load(SUBJECT).tickets[writer.operation.node]
                writer.store.backend.release_owner(ticket.owner)
            case actions.Restart():
                self._restart()
            case actions.Tamper(_, how):
                assert writer.permit is not None
                return api_calls.tamper(writer.store, writer.permit, writer.operation, how)
            case actions.Misuse("lost-head"):
                return disks.without_head(self._scope)
            case actions.Misuse(how):
                return api_calls.misuse(writer.store, self._scope, how)
            case actions.Mistake(how):
                return api_calls.mistake(writer.kernel, how)
            case actions.Look():
                return api_calls.look(writer.kernel)
            case actions.Wait():
                self._years += 1
            case _:
                raise AdapterError(f"live.py has no case for {type(action).__name__}")
        return OK

    def _write(self, name: str, writer: Writer) -> model.Answer:
        before, permit = self._onlooker.load(SUBJECT), writer.permit
        assert permit is not None
        met, result = writer.resume(BEFORE_THE_CALLS)
        after = self._onlooker.load(SUBJECT)
        if writer.called or (result is None and "after-journal" not in met):
            raise AssertionError("the host was called with no `after-journal` checkpoint before it")
        if ("after-state-commit" in met) != (after.head != before.head):
            raise AssertionError(f"the checkpoints {met} do not say whether there was a commit")
        if after.position != before.position and not set(met) & set(BEFORE_A_WRITE):
            raise AssertionError("there was a write with no checkpoint before it")
        if result is None:
            if name not in self._fences.values():
                self._fences[before.position] = name
            calls = tuple(map(translation.call, writer.host.calls))
            return model.Answer("calling", committed=after.head != before.head, calls=calls)
        self._leave(name)
        answer = observation.result(result, permit, before, after, self._firsts.get(permit.permit_id))
        if answer.committed:
            self._firsts[permit.permit_id] = result
        return answer

    def _leave(self, name: str) -> None:
        self._fences = {fence: writer for fence, writer in self._fences.items() if writer != name}
        if not self._scope.keeps_permits:
            self._writers[name].permit = None

    def _restart(self) -> None:
        for writer in self._writers.values():
            writer.close()
        self._onlooker.backend.close()
        self._onlooker, self._seen, self._journal = AuthorityStore(self._connect()), (0, b""), EMPTY
        for writer in self._writers.values():
            writer.restart()

    def _reopen(self, writer: Writer) -> None:
        """Unlike a restart, this can come while other runs are under way. The model does not hear of it."""
        self._onlooker.backend.close()
        self._onlooker = AuthorityStore(self._connect())
        if not writer.is_running:
            writer.restart()

    def _clock(self) -> AbstractContextManager[object]:
        if not self._years:
            return nullcontext()
        later, monotonic = time.time() + self._years * A_YEAR, time.monotonic
        return patch.multiple(
            time,
            time=lambda: later,
            time_ns=lambda: int(later * 1e9),
            monotonic=lambda: monotonic() + self._years * A_YEAR,
        )
