"""What an `Agent` and a `Workflow` share: every way to run one. `docs/serving.md` has all but `run`."""

import os
import threading
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from types import TracebackType
from typing import Any, Self, TypedDict, Unpack
from weakref import WeakKeyDictionary

from attrs import evolve

from onceward.agent import streaming
from onceward.agent.definition import Definition
from onceward.agent.fibers import Work
from onceward.agent.hosts.pending import MISMATCH
from onceward.agent.identity import Identity
from onceward.agent.images import Image
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.metadata import parse_metadata
from onceward.agent.options import Listener, RunOptions, checked_images
from onceward.agent.outcomes import Outcome
from onceward.agent.runs import Runs
from onceward.agent.serving import hosting
from onceward.agent.serving.server import Served, Server
from onceward.agent.session import Session
from onceward.agent.spans import span
from onceward.agent.waiting import FiberWaiter, Waiter
from onceward.agent.worker import Worker
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount, parse_amounts
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner.coroutines import run_through
from onceward.runner.offloading import off_the_loop
from onceward.stores.backend import Backend
from onceward.stores.urls import absolute_url, open_store

Limits = Mapping[str, Amount | None]


class StartOptions(TypedDict, total=False):
    run_id: str | None
    thread: str | None
    metadata: Mapping[str, str] | None
    images: Sequence[Image]


class ServeOptions(TypedDict, total=False):
    deps: object
    deps_for: Callable[[Outcome], Any] | None  # Plain or async. It is given the run as it stands.
    concurrency: int  # Runs at once.
    grace: float  # Seconds for which calls may finish, once it is told to stop.


class Runnable:
    """Threads may share one. As part of another, it runs on that one's store and within its limits."""

    def __init__(
        self,
        definition: Definition,
        name: str | None,
        store: str | Backend,
        limits: Limits | None,
        lock_timeout: float,
        patience: float,
    ):
        self.definition = definition
        self._identity = Identity(
            definition, name if name is None else inputs.visible_identifier("name", name)
        )
        self.name = self._identity.name
        self.limits = _checked_limits({} if limits is None else limits)
        store = absolute_url(store) if isinstance(store, str) else store  # The program may change its folder.
        self._open = partial(open_store, store, create=True, lock_timeout=lock_timeout)
        self._patience = inputs.seconds("patience", patience)
        self._backend: Backend | None = None
        self._opening = threading.Lock()
        # Unlike a `WeakSet`, it can be listed while other threads add to it.
        self._waiters: WeakKeyDictionary[Waiter, None] = WeakKeyDictionary()

    def run(
        self, prompt: str | None = None, *, deps: object = None, **options: Unpack[StartOptions]
    ) -> Outcome:
        """Start the run, or resume it, or return how it ended. A `run_id` alone never starts one."""
        return run_through(self._run(*self._checked(prompt, options, deps), Waiter(), self._patience))

    async def arun(
        self, prompt: str | None = None, *, deps: object = None, **options: Unpack[StartOptions]
    ) -> Outcome:
        """`run`, without blocking the event loop. Async tools and models run on the caller's loop."""
        checked, waiter = self._checked(prompt, options, deps), FiberWaiter()
        return await waiter.result_of(self._run(*checked, waiter, self._patience))

    def astream(
        self,
        prompt: str | None = None,
        *,
        deps: object = None,
        subagents: bool = False,
        **options: Unpack[StartOptions],
    ) -> AsyncGenerator[streaming.StreamEvent, None]:
        """`arun`, told as it happens. With `subagents`, their text comes too, and a workflow's nodes'."""
        prompt, run_id, checked = self._checked(prompt, options, deps)

        def work(listener: Listener, waiter: Waiter) -> Work[Outcome]:
            return self._run(prompt, run_id, evolve(checked, listener=listener), waiter, self._patience)

        return streaming.events(work, inputs.flag("subagents", subagents))

    def submit(self, prompt: str | None = None, **options: Unpack[StartOptions]) -> Outcome:
        """Store the run for a server to take, and say where it stands. To submit it again changes nothing."""
        session = self._session(*self._checked(prompt, options))
        outcome = session.submit()
        if not self._identity.owns(outcome.agent):
            whose = f"the agent {outcome.agent!r}" if outcome.agent else "an agent that had no name"
            problem = f"run {outcome.run_id!r} was started by {whose}, and is not served by {self.name!r}"
            raise Refused(MISMATCH, f"{problem}; use a new run_id")
        return outcome

    async def asubmit(self, prompt: str | None = None, **options: Unpack[StartOptions]) -> Outcome:
        return await off_the_loop(partial(self.submit, prompt, **options))

    def serve(self, *, stop: threading.Event | None = None, **options: Unpack[ServeOptions]) -> None:
        """Run each of this one's runs that can go on, until SIGTERM, Ctrl-C or `stop`."""
        if not (stop is None or callable(getattr(stop, "wait", None))):
            inputs.reject("stop", "a threading.Event", stop)
        hosting.until_stopped(self._server(options), stop)

    def serving(self, **options: Unpack[ServeOptions]) -> AbstractAsyncContextManager[None]:
        """`serve`, on the running loop, for as long as an `async with` lasts."""
        return hosting.beside(self._server(options))

    @property
    def runs(self) -> Runs:
        """The operator's view of this one's store."""
        return Runs(self._store())

    def close(self) -> None:
        """Let go of the store's connections and files. A later call opens them again."""
        if self._backend is not None:
            self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def _checked(
        self, prompt: str | None, given: StartOptions, deps: object = None
    ) -> tuple[str | None, str, RunOptions]:
        inputs.mapping("a run's options", given, tuple(StartOptions.__annotations__))
        run_id, thread = given.get("run_id"), given.get("thread")
        if prompt is None and run_id is None and self.definition.nodes:
            prompt = ""  # A workflow's nodes have goals of their own.
        return (
            None if prompt is None else checked_text("the prompt", prompt),
            f"run-{os.urandom(6).hex()}" if run_id is None else inputs.identifier("run_id", run_id),
            RunOptions(
                None if thread is None else inputs.visible_identifier("thread", thread),
                parse_metadata(given.get("metadata")),
                deps,
                checked_images(given.get("images", ())),
                self.name,
            ),
        )

    def _session(self, prompt: str | None, run_id: str, options: RunOptions) -> Session:
        return Session(RunTransaction(self._store(), run_id), self.definition, prompt, self.limits, options)

    async def _run(
        self, prompt: str | None, run_id: str, options: RunOptions, waiter: Waiter, patience: float
    ) -> Outcome:
        self._waiters[waiter] = None
        with span("run", run_id=run_id) as attributes:
            outcome = await Worker(self._session(prompt, run_id, options), waiter, patience).run()
            attributes.update(state=outcome.state, code=outcome.code, tokens=outcome.used["tokens"])
        if outcome.code == MISMATCH:
            raise Refused(MISMATCH, outcome.detail or "")
        return outcome

    def _server(self, given: ServeOptions) -> Server:
        inputs.mapping("a server's options", given, tuple(ServeOptions.__annotations__))
        deps, deps_for = given.get("deps"), given.get("deps_for")
        if deps_for is not None and not callable(deps_for):
            inputs.reject("deps_for", "a function of a run's Outcome", deps_for)
        if deps_for is not None and deps is not None:
            raise InvalidInput("invalid-argument", "give deps or deps_for, not both")
        concurrency = checked_count("concurrency", given.get("concurrency", 32))
        grace = inputs.seconds("grace", given.get("grace", 25))

        async def same_deps(found: Outcome) -> object:
            return deps

        def resume(run_id: str, deps: object, waiter: Waiter) -> Work[Outcome]:
            return self._run(None, run_id, RunOptions(deps=deps), waiter, patience=0)

        def waiters() -> list[Waiter]:
            return [it for reference in self._waiters.keyrefs() if (it := reference())]

        served = Served(self._identity, self._store(), resume, deps_for or same_deps, waiters)
        return Server(served, concurrency, grace)

    def _store(self) -> Backend:
        with self._opening:
            self._backend = self._backend or self._open()
            return self._backend


def checked_text(where: str, value: object) -> str:
    if not isinstance(value, str):
        inputs.reject(where, "a string", value)
    return inputs.storable_text(value)


def checked_count(where: str, value: object) -> int:
    if type(value) is not int or not 0 < value < 2**32:
        inputs.reject(where, "a whole number from 1 to 2**32 - 1", value)
    return value


def _checked_limits(limits: Limits) -> dict[str, Amount]:
    stated = {name: limit for name, limit in inputs.mapping("limits", limits).items() if limit is not None}
    parse_amounts("limits", stated)
    if "turns" in stated:
        raise InvalidInput("invalid-argument", "an agent's turns are limited by max_turns, not in limits")
    return stated
