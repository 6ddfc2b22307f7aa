"""The clauses for the methods that a backend may do without: quicker look-ups, an index, and erasing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random
from reprlib import repr as brief
from threading import Barrier
from typing import Any

from onceward.stores.errors import Erased
from onceward.stores.index import NO_ENTRY, NO_LIMIT, UNSTATED, IndexEntry, Query
from onceward.tooling.conform.contract import ODD_NAMES, PATIENCE, Clause, expect
from onceward.tooling.conform.scratch import Corner

_STATES = ("active", "waiting", "completed")
_EVERY_STATE = Query("", (UNSTATED, *_STATES))


class LackingError(Exception):
    """The backend does without an optional method."""


def _connect(corner: Corner, method: str) -> Any:
    if not hasattr(store := corner.connect(), method):
        raise LackingError(f"it has no `{method}`")
    return store


def nothing_new(corner: Corner) -> None:
    """If it has `has_nothing_new`, that agrees with the log's length and with every one of its keys."""
    writer, ask = corner.connect(), _connect(corner, "has_nothing_new").has_nothing_new
    expect("has_nothing_new of no log", ask("log", 1, []), False)
    writer.append("other", 0, b"first", ["elsewhere"])
    unused = ["elsewhere", *map(str, range(1_200))]
    for position, name in enumerate(ODD_NAMES):
        writer.append("log", position, b"record", [name])
        for length in (position, position + 1, position + 2):
            for keys in ([], unused, ODD_NAMES[position + 1 :], [name], [*unused, ODD_NAMES[0]]):
                wanted = length == position + 1 and not set(keys) & set(ODD_NAMES[: position + 1])
                expect(f"has_nothing_new at {length} with {brief(keys)}", ask("log", length, keys), wanted)


def many_finds(corner: Corner) -> None:
    """If it has `find_many`, that gives what `find` gives for each, in the order asked."""
    writer, reader = corner.connect(), _connect(corner, "find_many")
    expect("find_many in no log", reader.find_many("log", [("key", 1)]), [None])
    writer.append("other", 0, b"first", ["elsewhere"])
    for position, name in enumerate(ODD_NAMES):
        writer.append("log", position, b"%d" % position, [name, "each"])
    asked = [(key, it) for it in range(len(ODD_NAMES) + 2) for key in ("each", "elsewhere", *ODD_NAMES)]
    for some in ([], asked, asked[::-1] * 3):
        expect("find_many", reader.find_many("log", some), [reader.find("log", *it) for it in some])


def entries_follow_appends(corner: Corner) -> None:
    """If it has `search`, a log's entry is that of its last append that had one and was kept."""
    writer, reader = _connect(corner, "search"), _connect(corner, "search")
    first, second = IndexEntry("active", 5, "an-owner"), IndexEntry("waiting", 2**41)
    for log in ODD_NAMES:
        writer.append(log, 0, b"record", [])
    expect(
        "search for logs that were given no entry",
        reader.search(_EVERY_STATE),
        dict.fromkeys(ODD_NAMES, NO_ENTRY),
    )
    for position, entry, wanted in (
        (0, first, first),
        (0, second, first),
        (2, second, first),
        (1, None, first),
        (2, IndexEntry("active", 5, "another"), IndexEntry("active", 5, "another")),
        (3, second, second),
    ):
        writer.append("log", position, b"record", ["key"], entry)
        found = reader.search(_EVERY_STATE._replace(prefix="log"))
        expect(f"search after an append at {position} with {entry}", found, {"log": wanted})
    expect("find of a record that came with an entry", reader.find("log", "key", 1), b"record")


def search_filters(corner: Corner) -> None:
    """If it has `search`, that goes by prefix, states, labels and time, and gives the latest of each."""
    random, stores = Random(0), [_connect(corner, "search") for _ in range(2)]
    lengths: dict[str, int] = {}
    entries: dict[str, IndexEntry] = {}
    labels: dict[str, tuple[str, ...]] = {}
    times = [random.randrange(2 ** random.choice((12, 20, 41))) * 200 + it for it in range(150)]
    for since_ms in times:
        log = f"{random.choice(('a/', 'a/b', 'b/'))}{random.randrange(12)}"
        position, entries[log] = lengths.get(log, 0), IndexEntry(state := random.choice(_STATES), since_ms)
        labels.setdefault(log, tuple(random.sample("xyz", random.randrange(4))))
        entry = IndexEntry(state, since_ms, labels=() if position else labels[log])
        lengths[log] = position + random.choice(stores).append(log, position, b"record", [], entry)
        query = Query(
            random.choice(("", "a/", "a/b", "b/")),
            random.sample(_STATES, random.randint(1, 3)),
            random.sample("xyz", random.choice((0, 0, 1, 2))),
            random.choice((NO_LIMIT, since_ms, since_ms - 1, random.choice(times))),
            random.choice((NO_LIMIT, 1, 3)),
        )
        matches = [
            (name, it)
            for name, it in sorted(entries.items(), key=lambda it: -it[1].since_ms)
            if name.startswith(query.prefix)
            and it.since_ms <= query.until_ms
            and {*query.labels} <= {*labels[name]}
        ]
        by_state = ([it for it in matches if it[1].state == state][: query.limit] for state in query.states)
        expect(
            f"search of {query}",
            random.choice(stores).search(query),
            {n: it for some in by_state for n, it in some},
        )


def _answer(call: Callable[[], object]) -> object:
    try:
        return call()
    except Erased:
        return "Erased"


def tombstones(corner: Corner) -> None:
    """If it has `erase`, that takes a log only at its length, and for good, whoever has used it before."""
    stale, eraser = _connect(corner, "erase"), _connect(corner, "erase")
    entry = [IndexEntry("active", labels=("x",))] if hasattr(stale, "search") else []
    for log in ("other", "log"):
        stale.append(log, 0, b"first", ["key"], *entry)
        stale.append(log, 1, b"second", [])
        stale.save_checkpoint(log, b"checkpoint")
    expect("erase at other lengths", [eraser.erase("log", it) for it in (0, 1, 3)], [False] * 3)
    expect("erase of no log", eraser.erase("absent", 0), False)
    expect("read after those", stale.read("log", 0, 9), [b"first", b"second"])
    expect("erase, twice", [eraser.erase("log", 2), eraser.erase("log", 2)], [True, True])
    expect("append to a new log", stale.append("absent", 0, b"new", []), True)
    for store in (stale, eraser, corner.connect()):
        with store.turn("log"):
            expect("appends to it", [store.append("log", it, b"again", []) for it in range(3)], [False] * 3)
        store.save_checkpoint("log", b"late")
        expect("its checkpoint", store.load_checkpoint("log"), None)
        for call in (
            *(partial(store.read, "log", it, 9) for it in (0, 2)),
            partial(store.find, "log", "none", 2),
        ):
            expect(f"{call.args} of it", _answer(call), "Erased")
        expect("logs", store.logs(), ["absent", "other"])
        expect(
            "the other log",
            [store.find("other", "key", 2), store.load_checkpoint("other")],
            [b"first", b"checkpoint"],
        )
    for labels in [(), ("x",)] * len(entry):
        expect("search", [*stale.search(Query("", ["active"], labels))], ["other"])


def erasing_races(corner: Corner) -> None:
    """If it has `erase`, then of an erasure and an append at one length, exactly one wins."""
    writer, eraser, start = _connect(corner, "erase"), _connect(corner, "erase"), Barrier(2, timeout=PATIENCE)

    def together(call: Callable[[], bool]) -> bool:
        start.wait()
        return call()

    with ThreadPoolExecutor(2) as pool:
        for log in map(str, range(20)):
            writer.append(log, 0, b"first", [])
            calls = partial(writer.append, log, 1, b"second", []), partial(eraser.erase, log, 1)
            is_written, is_erased = pool.map(together, calls)
            expect("the number of winners", is_written + is_erased, 1)
            expect("read", _answer(partial(writer.read, log, 1, 9)), "Erased" if is_erased else [b"second"])


def blanks(corner: Corner) -> None:
    """If it has `blank`, that turns the records with one key to zeros, and leaves all else as it was."""
    writer, eraser = _connect(corner, "blank"), _connect(corner, "blank")
    for log in ("other", "log"):
        for position, keys in enumerate((["mine"], ["yours"], ["both", "mine"])):
            writer.append(log, position, b"note %d" % position, keys)
    for log, key in (("log", "mine"), ("log", "mine"), ("log", "absent"), ("absent", "mine")):
        eraser.blank(log, key)
    expect("append", writer.append("log", 3, b"note 3", []), True)
    for store in (writer, eraser):
        expect("read", store.read("log", 0, 9), [bytes(6), b"note 1", bytes(6), b"note 3"])
        expect("find", [store.find(log, "mine", 9) for log in ("log", "other")], [bytes(6), b"note 2"])


CLAUSES: tuple[Clause, ...] = (
    *(nothing_new, many_finds, entries_follow_appends, search_filters),
    *(tombstones, erasing_races, blanks),
)
