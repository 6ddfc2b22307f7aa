"""All that decides one run of the simulation. Whatever is left out of an episode, the rest still runs."""

from random import Random
from typing import Literal, get_args

from attrs import Factory, frozen

Store = Literal["sqlite", "file", "memory"]
# Where a thread can be stopped: around a store's calls, in its files, and in the user's own functions.
Point = Literal["writing", "written", "read", "disk", "torn", "model", "calling", "acted", "waiting"]
OfTheThread = Literal["interrupt", "store-busy", "write-unknown", "disk-error", "disk-full", "tear"]
OfTheProcess = Literal["lose-locks", "read-files", "disconnect", "end-loop"]
OfTheMachine = Literal["kill", "power-cut", "stall", "next-day", "clean-owners", "fork", "reopen"]
OfTheUsers = Literal["peer", "look", "cancel", "signal", "urgent", "deploy"]
Kind = Literal[OfTheThread, OfTheProcess, OfTheMachine, OfTheUsers]
Harm = Literal[
    "", "lose-head", "lose-heads", "lose-index", "garble-index", "lose-tip", "garble-checkpoint", "lose-wal",
    "lose-database", "empty-database", "lose-record", "garble-record",
]  # fmt: skip
IN_THE_CHILD = (*get_args(OfTheThread), *get_args(OfTheProcess))


@frozen
class Fault:
    """It befalls whichever thread is the `nth` to come to `at`, which then stands still for `ms`."""

    do: Kind
    at: Point
    nth: int
    ms: int = 0


@frozen
class Episode:
    """A workload's own script is a subclass."""

    seed: int = 0  # Of the scheduler, and of what users choose as they go.
    store: Store = "sqlite"
    sizes: dict[str, int] = Factory(dict)
    faults: tuple[Fault, ...] = ()
    ends_in_a_power_cut: bool = False
    harm: Harm = ""  # Done to the store's files in the end.


_IN_A_CALL: tuple[Point, ...] = ("calling", "acted", "acted", "model")
_IN_A_WRITE: tuple[Point, ...] = ("writing", "written")
_ANYWHERE: tuple[Point, ...] = (*_IN_A_CALL, *_IN_A_WRITE, "disk")
_POINTS: dict[str, tuple[Point, ...]] = {
    "interrupt": (*_IN_A_CALL, *_IN_A_WRITE, "waiting"),
    "store-busy": ("writing", "writing", "read"),
    "write-unknown": _IN_A_WRITE,
    **dict.fromkeys(("disk-error", "disk-full", "tear"), ("disk",)),
    **dict.fromkeys(("lose-locks", "fork", "read-files", "clean-owners", "next-day", "peer"), _IN_A_CALL),
    "look": (*_IN_A_CALL, "written"),
}
_NEED: dict[str, tuple[Store, ...]] = {
    **dict.fromkeys(("kill", "lose-locks", "fork", "deploy", "clean-owners"), ("sqlite", "file")),
    **dict.fromkeys(("disk-error", "disk-full"), ("sqlite", "file")),
    **dict.fromkeys(("power-cut", "tear"), ("file",)),
    "read-files": ("sqlite",),
}
# Each of these shows only by what comes right after it.
_FOLLOWED_BY: dict[str, tuple[Kind, ...]] = {
    "clean-owners": ("look", "peer"),
    "next-day": ("look", "peer"),
    "lose-locks": ("look", "peer"),
    "read-files": ("look",),
    "fork": ("kill", "look", "peer"),
    "reopen": ("look", "peer"),
    "cancel": ("kill", "stall", "stall"),
    "urgent": ("kill", "stall", "stall"),
    "interrupt": ("look", "peer", "stall"),
}
HARMS: dict[Store, tuple[Harm, ...]] = {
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
SIZES_TO_DRAW = {
    "page": (1, 2, 3), "operation_page": (1, 2, 5), "rope_run": (2, 3, 4), "cached_subjects": (1, 2),
    "subject_checkpoint": (2, 3, 7), "large_record": (1, 2000), "operation_checkpoint": (2, 3, 7),
    "effect_threads": (1, 2, 3), "span": (2, 3, 5), "stride": (1, 2, 3), "spans_per_checkpoint": (1, 2),
    "keys_per_query": (1, 2), "tail_records": (2, 3, 6), "tail_bytes": (500, 20_000), "cached_logs": (1, 2),
    "entries_to_merge": (24, 100, 1000),
}  # fmt: skip


def draw_setting(random: Random, kinds: dict[Kind, int], reach: dict[Point, int], most: int) -> Episode:
    """`kinds` has the weight of each fault, and `reach` about how often the workload comes to each point."""
    store: Store = random.choice(("sqlite", "sqlite", "sqlite", "file", "file", "file", "memory"))
    possible = [it for it in kinds if store in _NEED.get(it, (store,))]
    # Each episode has only a few kinds, so that one of them comes several times.
    chosen = random.choices(possible, [kinds[it] for it in possible], k=random.randint(1, 4))
    faults: list[Fault] = []
    for kind in random.choices(chosen, k=random.randint(1, most) if random.random() < 0.9 else 0):
        at = random.choice([it for it in _POINTS.get(kind, _ANYWHERE) if it in reach] or _IN_A_WRITE)
        nth = random.randint(1, reach[at])
        faults.append(Fault(kind, at, nth, random.choice((10, 2000) if kind == "stall" else (0, 10, 10))))
        if sequels := [it for it in _FOLLOWED_BY.get(kind, ()) if it in possible]:
            then = ("acted" if at == "calling" else at), nth + (at != "calling" and kind != "fork")
            faults.append(Fault(random.choice(sequels), *random.choice(((at, nth), then)), 10))
        if kind == "tear":
            faults.append(Fault(random.choice(("kill", "power-cut")), "torn", 1))
        if kind == "store-busy" and at == "writing":  # It stays busy, so that whoever tries again fails too.
            faults += [Fault(kind, at, nth + it) for it in range(1, random.randint(1, 3))]
            faults += [Fault("look", at, nth + 1, 10)] * ("look" in kinds)
    is_tiny = random.random() < 0.85
    return Episode(
        random.getrandbits(32),
        store,
        {
            name: random.choice(sizes)
            for name, sizes in SIZES_TO_DRAW.items()
            if is_tiny and random.random() < 0.8
        },
        tuple(faults),
        store == "file" and random.random() < 0.6,
        random.choice(HARMS[store]) if random.random() < 0.5 else "",
    )
