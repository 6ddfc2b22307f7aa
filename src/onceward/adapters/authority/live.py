"""The kernel for `fuzz`: the public API on a real store, with each writer paused at its checkpoints.

Every writer has a kernel and a connection of its own, as a process would. Each run lives in a greenlet,
so that only one moves at a time and a seed replays.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

from greenlet import getcurrent, greenlet

from onceward.adapters.authority import bookkeeping, disks, errands, mistakes, observe, translate
from onceward.adapters.authority.translate import SUBJECT
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.results import Result
from onceward.model.authority import actions
from onceward.model.authority import state as model
from onceward.model.authority.step import Step
from onceward.model.authority.values import Table
from onceward.runner.kernel import Kernel
from onceward.stores.authority import AuthorityStore
from onceward.stores.urls import Connect, open_backend

BEFORE_A_WRITE = ("before-journal", "before-state-commit")
A_YEAR = 365 * 86_400
OK = model.Answer()


class Killed(BaseException):
    """Ends a run where it stands."""


class Writer:
    def __init__(self, connect: Connect):
        self.permit: Permit | None = None
        self._connect = connect
        self._run: greenlet | None = None
        self._script: dict[tuple[str, str], model.Report] = {}
        self._asked: list[tuple[str, Effect]] = []
        self.paused_at: str | None = None
        self._open()

    def _open(self) -> None:
        self.store = open_store(self._connect)
        host: dict[str, Any] = {"executor": partial(self._answer, "execute"), "on_checkpoint": self._pause}
        host |= {verb: partial(self._answer, verb) for verb in ("probe", "compensate")}
        self.kernel = Kernel(self.store, **host)

    def _pause(self, checkpoint: str) -> None:
        parent = getcurrent().parent
        assert parent is not None
        parent.switch(checkpoint)

    def _answer(self, verb: str, effect: Effect) -> Any:
        self._asked.append((verb, effect))
        return translate.perform(self._script.get((verb, effect.id), model.Report("raised")))

    def resume(self, operation: model.Operation, *stops: str) -> tuple[list[str], Result | None]:
        """Go on to one of these checkpoints, or to the end. Also returns the checkpoints that were met."""
        if self._run is None:
            assert self.permit is not None
            run = partial(self.kernel.run, translate.operation(operation), self.permit.to_json())
            self._run = greenlet(run)
        met = [self.paused_at] if self.paused_at in BEFORE_A_WRITE else []
        while isinstance(reached := self._run.switch(), str):
            met.append(reached)
            if reached in stops:
                self.paused_at = reached
                return met, None
        self._run = self.paused_at = None
        return met, reached

    def execute(self, step: Step) -> tuple[model.Call, ...]:
        """Let the host be called. Returns the calls that it got, if they are not those expected."""
        attempt = step.after.writers[step.action.writer].attempt
        assert attempt is not None
        self._script = {
            (verb, it.id): said for (verb, it), said in zip(attempt.calls, attempt.reports, strict=True)
        }
        self.resume(step.operation, "after-effect")
        asked, self._asked = self._asked, []
        expected = [(verb, translate.effect(effect)) for verb, effect in attempt.calls]
        if sorted(asked, key=repr) == sorted(expected, key=repr):
            return ()
        return tuple(model.Call(verb, model.Effect(it.id)) for verb, it in asked) or attempt.calls  # type: ignore[arg-type]

    def unexpected_calls(self) -> bool:
        return bool(self._asked)

    def abandon_run(self) -> None:
        if self._run is not None:
            run, self._run, self.paused_at = self._run, None, None
            try:
                run.throw(Killed)
            except Killed:
                return

    def close(self) -> None:
        self.abandon_run()
        self.kernel.close()

    def restart(self) -> None:
        self.close()
        self._open()


def open_store(connect: Connect) -> AuthorityStore:
    # Frequent checkpoints, so that restarts go through them.
    return AuthorityStore(connect(), checkpoint_every=8)


class Live:
    def __init__(self, scope: actions.Scope, store: str | Connect):
        """`store` is a URL, or a way to connect."""
        self._scope = scope
        self._connect = partial(open_backend, store) if isinstance(store, str) else store
        self._onlooker = open_store(self._connect)  # Sees only what the writers have made durable.
        translate.create(Kernel(self._onlooker), scope)
        self._writers = {name: Writer(self._connect) for name in scope.menus}
        self._fences: dict[int, str] = {}
        self._firsts: dict[str, Result] = {}
        self._seen = 0, b""  # How far into the log the last comparison reached.
        self._years = 0

    def take(self, step: Step) -> tuple["Live", Step]:
        with self._clock():
            answer = self._act(step)
            store, held = self._onlooker, self._onlooker.load(SUBJECT)
            abstract = self._observe(step)
        permits = {name: writer.permit for name, writer in self._writers.items() if writer.permit}
        standings = {name: observe.standing(store, held, permit) for name, permit in permits.items()}
        if answer.outcome == "calling" and not answer.calls:
            started = [it for it in step.operation.effects if abstract.status(it.id) == "started"]
            answer = answer._replace(calls=tuple(model.Call("execute", effect) for effect in started))
        return self, observe.as_taken(step, answer, abstract, standings)

    def _observe(self, step: Step) -> model.Subject:
        """Closed entries that no new record mentions are as they were last seen. A restart reads them all."""
        store, known = self._onlooker, step.old.journal
        written = [change for _, change in store.history(SUBJECT, *self._seen)]
        held = store.load(SUBJECT)
        self._seen = held.position, held.digest
        ids = {effect_id for change in written for effect_id in change.entries}
        ids |= {it for it, entry in known.items() if entry.runner or type(step.action) is actions.Restart}
        seen = observe.subject(store, ids, self._fences)
        unread = {
            it: entry
            for it, entry in known.items()
            if it not in ids and entry.status not in ("started", "unknown")
        }
        return seen._replace(journal=Table({**unread, **seen.journal}))

    def _act(self, step: Step) -> model.Answer:
        writer = self._writers[step.writer or next(iter(self._writers))]
        match step.action:
            case actions.Run(name) | actions.Record(name):
                return self._write(step, name, writer)
            case actions.Execute():
                return model.Answer(calls=writer.execute(step))
            case actions.Read():
                writer.resume(step.operation, *BEFORE_A_WRITE)
            case actions.Issue(_, operation):
                answer, permit = errands.issue(writer.kernel, operation)
                if permit:
                    writer.abandon_run()
                    writer.permit = permit
                return answer
            case actions.Share(_, peer):
                writer.abandon_run()
                writer.permit = self._writers[peer].permit
            case actions.Crash(name):
                writer.restart()
                self._leave(name)
            case actions.Disconnect():
                ticket = self._onlooker.load(SUBJECT).tickets[step.operation.node]
                writer.store.backend.release_owner(ticket.owner)
            case actions.Restart():
                self._restart()
            case actions.Tamper():
                assert writer.permit is not None
                return errands.tamper(writer.store, writer.permit, step)
            case actions.Misuse("lost-head"):
                return disks.without_head(self._scope, step.answer)
            case actions.Misuse():
                return errands.misuse(writer.store, self._scope, step)
            case actions.Mistake(how):
                return mistakes.make(writer.kernel, how, step.answer)
            case actions.Look():
                return errands.look(writer.kernel)
            case actions.Wait():
                self._years += 1
        return OK

    def _write(self, step: Step, name: str, writer: Writer) -> model.Answer:
        before, permit = self._onlooker.load(SUBJECT), writer.permit
        assert permit is not None
        met, result = writer.resume(step.operation, "after-journal")
        after = self._onlooker.load(SUBJECT)
        if writer.unexpected_calls():
            raise AssertionError("the host was called with no `after-journal` checkpoint before it")
        if ("after-state-commit" in met) != (after.head != before.head):
            raise AssertionError(f"the checkpoints {met} do not say whether there was a commit")
        if after.position != before.position and not set(met) & set(BEFORE_A_WRITE):
            raise AssertionError("there was a write with no checkpoint before it")
        if result is None:
            if name not in self._fences.values():
                self._fences[before.position] = name
            # Which calls come next shows only when they are made, and `Execute` checks that.
            return model.Answer("calling", committed=after.head != before.head, calls=step.answer.calls)
        self._leave(name)
        answer = observe.result(result, permit, before, after, self._firsts.get(permit.permit_id))
        if answer.committed:
            self._firsts[permit.permit_id] = result
        return answer

    def _leave(self, name: str) -> None:
        self._fences = {fence: writer for fence, writer in self._fences.items() if writer != name}
        if not self._scope.keeps_permits:
            self._writers[name].permit = None

    def _restart(self) -> None:
        self.close()
        self._onlooker = open_store(self._connect)
        bookkeeping.audit(self._onlooker)
        for writer in self._writers.values():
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

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
        self._onlooker.backend.close()


@contextmanager
def on_disk(scope: actions.Scope) -> Iterator[Live]:
    disk = disks.FILES if scope.name == disks.FILES_SCOPE else disks.SQLITE
    with disk.temporary() as (url, _), closing(Live(scope, url)) as live:
        yield live
