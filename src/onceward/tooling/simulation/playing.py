"""Plays one episode, and judges it."""

import gc
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import NamedTuple

from onceward.agent.agent import Agent
from onceward.agent.models import Reply, ToolCall
from onceward.model.promises import BOOK, LAYERS, breaches
from onceward.model.promises.ledger import Ledger
from onceward.spec.mismatch import explain
from onceward.spec.rules import Rule
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from onceward.tooling.conform import scratch
from onceward.tooling.simulation.episode import Episode
from onceward.tooling.simulation.inside.system import MEMORY, Place
from onceward.tooling.simulation.inside.tools import tools
from onceward.tooling.simulation.workloads.agents import Agents, Workflows
from onceward.tooling.simulation.workloads.base import Workload
from onceward.tooling.simulation.workloads.logs import Logs
from onceward.tooling.simulation.workloads.subjects import Subjects
from onceward.tooling.simulation.world import Line, World

WORKLOADS: dict[str, type[Workload]] = {it.name: it for it in (Agents, Workflows, Subjects, Logs)}


class Breach(NamedTuple):
    moment: int
    rule: str
    what: str


class Verdict(NamedTuple):
    """What is kept of an episode."""

    story: list[Line]
    breaches: list[Breach]
    witnessed: list[str]
    faults: list[str]  # Those that came about.
    error: str | None = None  # Of the simulation itself, on an answer of a shape that it cannot follow.


class Played(NamedTuple):
    ledger: Ledger
    story: list[Line]
    breaches: list[Breach]  # The first of each rule, the earliest first.


def warm_up(store: str | None) -> None:
    """Loads and builds once what each process would otherwise load and build for itself."""
    for name in ("concurrent.futures.thread", "onceward.stores.sqlite", "onceward.stores.files.backend"):
        import_module(name)
    with suppress(Exception):  # The first episode will meet the same, and report it.
        for version in (1, 2):
            tools(version)
        if store:
            open_backend(store).close()
        replies = iter([Reply(tool_calls=[ToolCall("c", "f", {"x": 1})], tokens=1), Reply("Done.", tokens=1)])

        def f(x: int) -> dict[str, int]:
            return {"x": x}

        backend = open_backend(MEMORY)
        Agent(lambda _: next(replies), [f], store=backend, parallel_calls=1).run("Go.")
        audit(backend)
    gc.freeze()


def rules_of(layer: str, only: Collection[str] = ()) -> list[Rule[Ledger]]:
    return [it for it in BOOK.ordered if layer in LAYERS[it.id] and (it.id in only or not only)]


def play(
    workload: type[Workload], episode: Episode, only: Collection[str] = (), store: str | None = None
) -> Played:
    """In a corner of `store` if that is given, and otherwise in a store of its own."""
    with TemporaryDirectory(prefix="onceward-episode-") as name:
        (folder := Path(name).resolve() / "store").mkdir()
        urls = {"memory": MEMORY, "sqlite": f"sqlite:///{folder}/runs.db", "file": (folder / "runs").as_uri()}
        prefix = f"{scratch.PREFIX}{token_hex(6)}/" if store else ""
        world = World(episode, Place(store or urls[episode.store], folder, episode.sizes, prefix))
        try:
            workload(world).play()
        finally:
            world.close()
    found = [
        Breach(min(moment, len(world.story)), rule.id, what.replace(str(folder), "STORE"))
        for rule in rules_of(workload.layer, only)
        for moment, what in breaches(rule, world.ledger)[:1]
    ]
    return Played(world.ledger, world.story, sorted(found))


def judge(name: str, episode: Episode, only: Collection[str], store: str | None) -> Verdict:
    try:
        ledger, story, found = play(WORKLOADS[name], episode, only, store)
    except Exception as error:
        return Verdict([], [], [], [], explain(error))
    witnessed = [it.id for it in rules_of(WORKLOADS[name].layer, only) if it.witness(ledger)]
    return Verdict(story, found, witnessed, [kind for _, kind in ledger.disturbances])
