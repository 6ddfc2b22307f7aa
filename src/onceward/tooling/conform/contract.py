"""The backend contract within one process. Each docstring is a clause of it."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from random import Random
from reprlib import repr as brief
from threading import Barrier

from onceward.stores.backend import Backend
from onceward.stores.memory import MemoryBackend
from onceward.tooling.conform.scratch import Corner

Clause = Callable[[Corner], None]

PATIENCE = 60  # Seconds, for what should take a moment.
ODD_NAMES = (
    *("a", "A", "a ", "a/", ".", "..", "../../a", "%", "_", "a%", "'; --", '"\\', "NUL", "é", "e\u0301"),
    *("\N{PILE OF POO}" * 512, "".join(map(chr, range(0x20000, 0x40000, 256)))),
)


class BrokenContractError(AssertionError):
    """A backend did not do what the contract says."""


def expect(what: str, found: object, wanted: object) -> None:
    found = list(found) if isinstance(found, tuple) else found
    if found != wanted:
        raise BrokenContractError(f"{what} gave {brief(found)}, not {brief(wanted)}")


def permit_key(corner: Corner) -> None:
    """The permit key is at least 16 bytes, and the same for everyone who opens the store."""
    key = corner.connect().permit_key
    expect("a permit key of at least 16 bytes", isinstance(key, bytes) and len(key) >= 16, True)
    expect("comparing the keys of two connections", corner.connect().permit_key == key, True)


def append_position(corner: Corner) -> None:
    """An append lands only at the log's length, and one that is refused leaves nothing behind."""
    one, other = corner.connect(), corner.connect()
    expect("append at 1 to no log", one.append("log", 1, b"early", ["lost"]), False)
    expect("read of no log", other.read("log", 0, 9), None)
    for length in range(3):
        expect(f"append at {length} of {length}", one.append("log", length, b"%d" % length, []), True)
        for position in (*range(length + 1), length + 2):
            refused = other.append("log", position, b"%d" % length, ["lost"])
            expect(f"append at {position} of {length + 1}", refused, False)
    expect("read", other.read("log", 0, 9), [b"0", b"1", b"2"])
    expect("find of a refused key", other.find("log", "lost", 9), None)


def absent_or_empty(corner: Corner) -> None:
    """A read gives None only if there has never been such a log."""
    store = corner.connect()
    expect("read of no log", store.read("log", 0, 0), None)
    expect("find in no log", store.find("log", "key", 1), None)
    expect("the checkpoint of no log", store.load_checkpoint("log"), None)
    with store.turn("log"):
        expect("logs", store.logs(), [])
    corner.connect().append("log", 0, b"first", [])
    for position, limit in ((0, 0), (1, 5), (7, 5)):
        expect(f"read of {limit} from {position} of 1", store.read("log", position, limit), [])


def exact_bytes(corner: Corner) -> None:
    """Records and checkpoints come back byte for byte, large ones too."""
    writer, records = corner.connect(), [bytes(range(256)), b"\0", b"\\x00'", Random(0).randbytes(1_200_000)]
    for position, record in enumerate(records):
        writer.append("log", position, record, [str(position)])
        writer.save_checkpoint("log", record)
        expect("load_checkpoint", corner.connect().load_checkpoint("log"), record)
    reader = corner.connect()
    expect("read", reader.read("log", 0, 9), records)
    expect("find", [reader.find("log", str(position), 9) for position in range(4)], records)


def any_name(corner: Corner) -> None:
    """Names that differ in any way are different logs, or different keys, and logs are listed sorted."""
    writer, reader = corner.connect(), corner.connect()
    for position, name in enumerate(ODD_NAMES):
        expect(f"append to {brief(name)}", writer.append(name, 0, name.encode(), [name]), True)
        writer.append("keys", position, name.encode(), [name])
    for name in ODD_NAMES:
        expect(f"read of {brief(name)}", reader.read(name, 0, 9), [name.encode()])
        for log in (name, "keys"):
            expect(f"find of {brief(name)}", reader.find(log, name, len(ODD_NAMES)), name.encode())
    expect("logs", reader.logs(), sorted([*ODD_NAMES, "keys"]))


def long_history(corner: Corner) -> None:
    """Over a long history, through several connections, reads and finds agree with a log in memory."""
    random, truth = Random(0), MemoryBackend()
    stores, lengths = [corner.connect() for _ in range(3)], {"long": 0, "short": 0}
    for step in range(900):
        log = "long" if random.randrange(8) else "short"
        keys = [f"k{random.randrange(1 + step)}" for _ in range(random.randrange(4))]
        anywhere = random.randrange(lengths[log] + 3)
        for method, *arguments in (
            ("append", lengths[log], b"%d" % step, keys),
            ("read", anywhere, random.randrange(9)),
            ("find", f"k{random.randrange(1 + step // 2)}", random.choice([anywhere, lengths[log] + 1])),
        ):
            found, wanted = (getattr(it, method)(log, *arguments) for it in (random.choice(stores), truth))
            expect(f"{method}{(log, *arguments)}", found, wanted)
        lengths[log] += 1
        if step % 100 == 0:
            stores[0].close()
            stores.pop().close()
            stores.append(corner.connect())


def one_winner(corner: Corner) -> None:
    """Of writers that race for a position, exactly one wins, whether or not they share a connection."""
    stores, rounds = [corner.connect() for _ in range(3)] * 2, 60
    start = Barrier(len(stores), timeout=PATIENCE)

    def race(number: int) -> list[bytes]:
        won = []
        for turn in range(rounds):
            start.wait()
            record = b"%02d by %d" % (turn, number)
            won += [record] * stores[number].append(f"log {turn // 10}", turn % 10, record, [])
        return won

    with ThreadPoolExecutor(len(stores)) as pool:
        races = [pool.submit(race, number) for number in range(len(stores))]
        wait(races, return_when="FIRST_EXCEPTION")
        errors = [it.exception() for it in races if it.done()]
        start.abort()
    for error in filter(None, errors):
        raise error
    kept = [record for log in range(rounds // 10) for record in stores[0].read(f"log {log}", 0, 99) or ()]
    expect("the appends that said they won", sorted(record for it in races for record in it.result()), kept)
    expect("the number of records", len(kept), rounds)


def turns(corner: Corner) -> None:
    """A writer that has its turn wins, however slow it is. Its turn ends even if it raises."""
    slow = corner.connect()
    slow.append("log", 0, b"first", [])
    with ThreadPoolExecutor(1) as pool:
        for position, rival in enumerate((corner.connect(), slow), 1):
            with slow.turn("log"):
                racing = pool.submit(rival.append, "log", position, b"rival", [])
                time.sleep(0.15)
                expect("read in a turn", slow.read("log", position, 9), [])
                expect("append in a turn", slow.append("log", position, b"slow", []), True)
            expect("the rival's append", racing.result(PATIENCE), False)
        with suppress(LookupError), slow.turn("log"):
            raise LookupError
        after = pool.submit(corner.connect().append, "log", 3, b"rival", [])
        expect("append after a turn that raised", after.result(PATIENCE), True)


def owners(corner: Corner) -> None:
    """An owner is alive, to everyone, from its acquiring to its release. Closing does not release it."""
    holder, onlooker = corner.connect(), corner.connect()
    first, second = holder.acquire_owner(), holder.acquire_owner()

    def alive(store: Backend) -> list[bool]:
        return [store.is_alive(owner) for owner in (first, second, first, "nobody")]

    holder.close()
    for store in (holder, onlooker):
        expect("is_alive", alive(store), [True, True, True, False])
    holder.release_owner(first)
    holder.release_owner(first)
    third = onlooker.acquire_owner()
    expect("the number of different ids among three owners", len({first, second, third}), 3)
    for store in (holder, onlooker):
        expect("is_alive after one release", alive(store), [False, True, False, False])
    holder.release_owner(second)
    onlooker.release_owner(third)


CLAUSES: tuple[Clause, ...] = (
    *(permit_key, append_position, absent_or_empty, exact_bytes, any_name),
    *(long_history, one_winner, turns, owners),
)
