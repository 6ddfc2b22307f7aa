"""Draws what every episode has: a store, its sizes, and faults."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, NamedTuple, TypeVar

from onceward.tooling.simulation.episode import Fault, Harm, Kind, Point, Store
from onceward.tooling.simulation.values import Values

Card = TypeVar("Card")
SIZES_TO_DRAW = {
    "page": (1, 2, 3), "operation_page": (1, 2, 5), "rope_run": (2, 3, 4), "cached_subjects": (1, 2),
    "subject_checkpoint": (2, 3, 7), "large_record": (1, 2000), "operation_checkpoint": (2, 3, 7),
    "effect_threads": (1, 2, 3), "span": (2, 3, 5), "stride": (1, 2, 3), "spans_per_checkpoint": (1, 2),
    "keys_per_query": (1, 2), "tail_records": (2, 3, 6), "tail_bytes": (500, 20_000), "cached_logs": (1, 2),
    "entries_to_merge": (24, 100, 1000),
}  # fmt: skip
_STORES: tuple[Store, ...] = ("sqlite", "sqlite", "sqlite", "file", "file", "file", "memory")
_ON_DISK: tuple[Store, ...] = ("sqlite", "file")
_NEED: dict[str, tuple[Store, ...]] = {
    **dict.fromkeys(
        ("kill", "lose-locks", "fork", "deploy", "clean-owners", "disk-error", "disk-full"), _ON_DISK
    ),
    **dict.fromkeys(("power-cut", "tear"), ("file",)),
    "read-files": ("sqlite",),
}
_HARMS: dict[Store, tuple[Harm, ...]] = {
    "sqlite": (
        "lose-wal",
        "lose-database",
        "empty-database",
        "lose-record",
        "lose-the-end",
        "garble-record",
        "foreign-wal",
        "empty-wal",
        "roll-back",
    ),
    "file": (
        *("lose-head", "lose-heads", "lose-index", "garble-index", "lose-tip"),
        *("lose-record", "lose-the-end", "garble-record", "garble-head", "garble-tip", "empty-log"),
    ),
}
_IN_A_CALL: tuple[Point, ...] = ("calling", "acted", "acted", "model")
_IN_A_WRITE: tuple[Point, ...] = ("writing", "written")
_OF_NO_CALL: tuple[Point, ...] = ("model", "asked", "answered", "torn", "erasing")
_ANYWHERE: tuple[Point, ...] = (*_IN_A_CALL, *_IN_A_WRITE, "disk", "sync")
_POINTS: dict[str, tuple[Point, ...]] = {
    "interrupt": _ANYWHERE,
    "store-busy": ("writing", "writing", "read"),
    "write-unknown": _IN_A_WRITE,
    "look": (*_IN_A_CALL, "written"),
    **dict.fromkeys(("deploy", "power-cut"), (*_ANYWHERE, "asked", "answered")),
    "stall": (*_ANYWHERE, "read"),
    **dict.fromkeys(("disk-full", "tear"), ("disk",)),
    "disk-error": ("disk", "sync", "sync"),
    **dict.fromkeys(("lose-locks", "read-files", "clean-owners", "next-day", "peer"), _IN_A_CALL),
    "fork": (*_IN_A_CALL, "ended", "ended"),
    "reopen": (*_ANYWHERE, "ended"),
}
# Each of these shows only by what comes right after it.
_FOLLOWED_BY: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("clean-owners", "next-day", "lose-locks", "reopen"), ("look", "peer")),
    **dict.fromkeys(("cancel", "urgent"), ("kill", "stall", "stall")),
    "read-files": ("look",),
    "fork": ("kill", "kill", "look", "peer"),
    "interrupt": ("look", "peer", "stall"),
}


class Theme(NamedTuple):
    """What an episode is sure to have, so that a few meet every hard case. The rest is left to chance."""

    among: tuple[str, ...] = ()  # Tools, or classes of effect.
    faults: tuple[tuple[Kind, Point], ...] = ()  # They befall the first call of one of those.
    features: tuple[str, ...] = ()
    hard_case: str = ""  # The rule whose witness it aims at.

    @property
    def is_fixed(self) -> bool:
        """It works through a table, so no fault or feature that comes by chance may cut it short."""
        return "fixed" in self.features


class Author:
    """Of one script."""

    def __init__(self, random: Random, values: Values, theme: Theme):
        self.random, self.values, self.theme = random, values, theme
        self._features = dict.fromkeys(theme.features, True)
        self._decks: dict[str, list[Any]] = {}

    def chance(self, of: float) -> bool:
        return self.random.random() < of

    def deal(self, deck: str, cards: Sequence[Card]) -> Card:
        """At random, but each comes up before any comes up again."""
        if not self._decks.get(deck):
            self._decks[deck] = self.random.sample(cards, len(cards))
        card: Card = self._decks[deck].pop()
        return card

    def has(self, feature: str, chance: float = 0) -> bool:
        """It is decided once for the episode."""
        return self._features.setdefault(feature, self.chance(chance) and not self.theme.is_fixed)


class Chances(NamedTuple):
    """Of the faults in one script."""

    weights: Mapping[Kind, int]
    reach: Mapping[Point, int]  # About how often it comes to each point.
    calls: Sequence[str]  # The tool, or the class, of each of its calls.
    most: int


def draw_setting(random: Random, theme: Theme, chances: Chances) -> dict[str, Any]:
    """The fields of `Episode`."""
    stores = [it for it in _STORES if it in theme.features] or _STORES
    store = random.choice([it for it in stores if all(_can_have(it, kind) for kind, _ in theme.faults)])
    possible = [it for it in chances.weights if _can_have(store, it)]
    target = random.choice([it for it in chances.calls if it in theme.among] or [""])
    faults: list[Fault] = []
    for kind, at in theme.faults:
        of = "" if at in _OF_NO_CALL else target
        nth = 0 if faults else 1 if of or "early" in theme.features else random.randint(1, chances.reach[at])
        first = Fault(kind, at, nth, 10, of)
        faults += _with_sequels(random, first, possible) if kind == "store-busy" else [first]
        if "throughout" in theme.features:
            faults = [Fault(kind, at, it, 10) for it in range(1, 2 * chances.reach[at])]
        elif "often" in theme.features:
            places = [it for it in range(1, 2 * chances.reach[at]) if random.random() < 0.4]
            faults = [Fault(kind, at, it, 10) for it in places or [1]]
    # Each episode has only a few kinds, so that one of them comes several times.
    kinds = random.choices(possible, [chances.weights[it] for it in possible], k=random.randint(1, 3))
    most = 0 if theme.is_fixed or "calm" in theme.features else max(chances.most - len(theme.faults), 1)
    for kind in random.choices(kinds, k=random.randint(0, most)):
        faults += _with_sequels(random, _placed(random, kind, chances), possible)
    is_tiny = random.random() < 0.85
    return {
        "seed": random.getrandbits(32),
        "store": store,
        "sizes": {
            name: random.choice(it) for name, it in SIZES_TO_DRAW.items() if is_tiny and random.random() < 0.8
        },
        "faults": tuple(faults),
        "has_strangers": random.random() < 0.8,
        "is_preempted": "preempted" in theme.features,
        "ends_in_a_power_cut": store == "file" and random.random() < 0.6,
        "harms": (*_HARMS[store], "garble-checkpoint") if "damage" in theme.features else (),
    }


def _can_have(store: Store, kind: Kind) -> bool:
    return store in _NEED.get(kind, (store,))


def _placed(random: Random, kind: Kind, chances: Chances) -> Fault:
    at = random.choice([it for it in _POINTS.get(kind, _ANYWHERE) if it in chances.reach] or _IN_A_WRITE)
    pause = random.choice((10, 2000) if kind == "stall" else (0, 10, 10))
    if chances.calls and at not in _OF_NO_CALL and random.random() < 0.5:
        return Fault(kind, at, random.choice((1, 1, 2)), pause, random.choice(chances.calls))
    return Fault(kind, at, random.randint(1, chances.reach[at]), pause)


def _with_sequels(random: Random, first: Fault, possible: Sequence[Kind]) -> list[Fault]:
    kind, at, nth, of, faults = first.do, first.at, first.nth, first.of, [first]
    if sequels := [it for it in _FOLLOWED_BY.get(kind, ()) if it in possible]:
        later: Point = "acted" if kind == "fork" else random.choice((at, at, "acted", "written"))
        faults.append(Fault(random.choice(sequels), later, 0, 10))
    if kind == "tear" and random.random() < 0.7:  # Otherwise the write is only short.
        faults.append(Fault(random.choice(("kill", "power-cut")), "torn", 0))
    if kind == "store-busy" and at == "writing":  # It stays busy, so that whoever tries again fails too.
        faults += [Fault(kind, at, nth + it, 0, of) for it in range(1, random.randint(1, 4))]
        faults += [Fault("look", at, nth + 1, 10, of)] * ("look" in possible)
    return faults
