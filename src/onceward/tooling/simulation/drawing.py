"""Draws what every episode has: a store, its sizes, and faults."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

from onceward.tooling.simulation.episode import Fault, Harm, Kind, Point, Store
from onceward.tooling.simulation.harm import HARMLESS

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
    "memory": ("",),
    "sqlite": (
        "lose-wal",
        "lose-database",
        "empty-database",
        "lose-record",
        "garble-record",
        "garble-checkpoint",
    ),
    "file": (
        *("lose-head", "lose-heads", "lose-index", "garble-index", "lose-tip", "garble-checkpoint"),
        *("lose-record", "garble-record"),
    ),
}
_IN_A_CALL: tuple[Point, ...] = ("calling", "acted", "acted", "model")
_IN_A_WRITE: tuple[Point, ...] = ("writing", "written")
_ANYWHERE: tuple[Point, ...] = (*_IN_A_CALL, *_IN_A_WRITE, "disk")
_POINTS: dict[str, tuple[Point, ...]] = {
    "interrupt": (*_IN_A_CALL, *_IN_A_WRITE, "waiting", "disk"),
    "store-busy": ("writing", "writing", "read"),
    "write-unknown": _IN_A_WRITE,
    "look": (*_IN_A_CALL, "written"),
    "stall": (*_ANYWHERE, "read"),
    **dict.fromkeys(("disk-error", "disk-full", "tear"), ("disk",)),
    **dict.fromkeys(("lose-locks", "fork", "read-files", "clean-owners", "next-day", "peer"), _IN_A_CALL),
}
# Each of these shows only by what comes right after it.
_FOLLOWED_BY: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("clean-owners", "next-day", "lose-locks", "reopen"), ("look", "peer")),
    **dict.fromkeys(("cancel", "urgent"), ("kill", "stall", "stall")),
    "read-files": ("look",),
    "fork": ("kill", "look", "peer"),
    "interrupt": ("look", "peer", "stall"),
}


class Theme(NamedTuple):
    """What an episode is sure to have, so that a few meet every hard case. The rest is left to chance."""

    among: tuple[str, ...] = ()  # Tools, or classes of effect.
    faults: tuple[tuple[Kind, Point], ...] = ()  # They befall the first call of one of those.
    features: tuple[str, ...] = ()
    hard_case: str = ""  # The rule whose witness it aims at.


class Chances(NamedTuple):
    """Of the faults in one script."""

    weights: Mapping[Kind, int]
    reach: Mapping[Point, int]  # About how often it comes to each point.
    calls: Sequence[str]  # The tool, or the class, of each of its calls.
    most: int


def draw_setting(random: Random, theme: Theme, chances: Chances) -> dict[str, Any]:
    """The fields of `Episode`."""
    store = random.choice([it for it in _STORES if all(_can_have(it, kind) for kind, _ in theme.faults)])
    possible = [it for it in chances.weights if _can_have(store, it)]
    target = random.choice([it for it in chances.calls if it in theme.among] or [""])
    nth = (
        1
        if target
        else random.randint(1, min((chances.reach.get(at, 99) for _, at in theme.faults), default=1))
    )
    faults = [
        Fault(kind, at, 1 if at == "torn" else nth, 10, target * (at != "model")) for kind, at in theme.faults
    ]
    # Each episode has only a few kinds, so that one of them comes several times.
    kinds = random.choices(possible, [chances.weights[it] for it in possible], k=random.randint(1, 3))
    for kind in random.choices(kinds, k=random.randint(0, chances.most - len(faults))):
        faults += _with_sequels(random, _placed(random, kind, chances), possible)
    harms = [it for it in _HARMS[store] if not (it in HARMLESS and "damage" in theme.features)]
    is_tiny = random.random() < 0.85
    return {
        "seed": random.getrandbits(32),
        "store": store,
        "sizes": {
            name: random.choice(it) for name, it in SIZES_TO_DRAW.items() if is_tiny and random.random() < 0.8
        },
        "faults": tuple(faults),
        "ends_in_a_power_cut": store == "file" and random.random() < 0.6,
        "harm": random.choice(harms) if random.random() < 0.6 or "damage" in theme.features else "",
    }


def _can_have(store: Store, kind: Kind) -> bool:
    return store in _NEED.get(kind, (store,))


def _placed(random: Random, kind: Kind, chances: Chances) -> Fault:
    at = random.choice([it for it in _POINTS.get(kind, _ANYWHERE) if it in chances.reach] or _IN_A_WRITE)
    pause = random.choice((10, 2000) if kind == "stall" else (0, 10, 10))
    if chances.calls and at != "model" and random.random() < 0.5:
        return Fault(kind, at, random.choice((1, 1, 2)), pause, random.choice(chances.calls))
    return Fault(kind, at, random.randint(1, chances.reach[at]), pause)


def _with_sequels(random: Random, first: Fault, possible: Sequence[Kind]) -> list[Fault]:
    kind, at, nth, of, faults = first.do, first.at, first.nth, first.of, [first]
    if sequels := [it for it in _FOLLOWED_BY.get(kind, ()) if it in possible]:
        places: list[tuple[Point, int]] = [(at, nth), ("acted", nth) if at == "calling" else (at, nth + 1)]
        faults.append(Fault(random.choice(sequels), *random.choice(places), 10, of))
    if kind == "tear":
        faults.append(Fault(random.choice(("kill", "power-cut")), "torn", 1))
    if kind == "store-busy" and at == "writing":  # It stays busy, so that whoever tries again fails too.
        faults += [Fault(kind, at, nth + it, 0, of) for it in range(1, random.randint(1, 3))]
        faults += [Fault("look", at, nth + 1, 10, of)] * ("look" in possible)
    return faults
