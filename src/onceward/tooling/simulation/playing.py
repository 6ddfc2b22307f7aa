"""Plays one episode, and judges it."""

from collections.abc import Collection
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import NamedTuple

from onceward.model.promises import BOOK, LAYERS, breaches
from onceward.model.promises.ledger import Ledger
from onceward.spec.mismatch import explain
from onceward.spec.rules import Rule
from onceward.tooling.conform import scratch
from onceward.tooling.simulation.episode import Episode
from onceward.tooling.simulation.inside.system import MEMORY, Place
from onceward.tooling.simulation.nurseries import Nurseries
from onceward.tooling.simulation.workloads.agents import Agents, Workflows
from onceward.tooling.simulation.workloads.base import Workload
from onceward.tooling.simulation.workloads.dialogues import Dialogues
from onceward.tooling.simulation.workloads.erasures import Erasures
from onceward.tooling.simulation.workloads.feeds import Feeds
from onceward.tooling.simulation.workloads.guards import Guards
from onceward.tooling.simulation.workloads.logs import Logs
from onceward.tooling.simulation.workloads.payments import Payments
from onceward.tooling.simulation.workloads.services import Services
from onceward.tooling.simulation.workloads.subjects import Subjects
from onceward.tooling.simulation.workloads.threads import Threads
from onceward.tooling.simulation.world import Line, World

WORKLOADS: dict[str, type[Workload]] = {
    it.name: it
    for it in (
        Agents,
        Workflows,
        Payments,
        Dialogues,
        Services,
        Erasures,
        Subjects,
        Guards,
        Logs,
        Feeds,
        Threads,
    )
}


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


def rules_of(layer: str, only: Collection[str] = ()) -> list[Rule[Ledger]]:
    return [it for it in BOOK.ordered if layer in LAYERS[it.id] and (it.id in only or not only)]


def play(workload: type[Workload], episode: Episode, only: Collection[str], nurseries: Nurseries) -> Played:
    """In a corner of the nurseries' store if they have one, and otherwise in a store of its own."""
    store = nurseries.store
    with TemporaryDirectory(prefix="onceward-episode-") as name:
        (folder := Path(name).resolve() / "the-store").mkdir()
        urls = {"memory": MEMORY, "sqlite": f"sqlite:///{folder}/runs.db", "file": (folder / "runs").as_uri()}
        prefix = f"{scratch.PREFIX}{token_hex(6)}/" if store else ""
        place = Place(store or urls[episode.store], folder, episode.sizes, episode.is_preempted, prefix)
        world = World(episode, place, nurseries)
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


def judge(name: str, episode: Episode, only: Collection[str], nurseries: Nurseries) -> Verdict:
    try:
        ledger, story, found = play(WORKLOADS[name], episode, only, nurseries)
    except Exception as error:
        return Verdict([], [], [], [], explain(error))
    witnessed = [it.id for it in rules_of(WORKLOADS[name].layer, only) if it.witness(ledger)]
    return Verdict(story, found, witnessed, [kind for _, kind in ledger.disturbances])
