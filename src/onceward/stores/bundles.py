"""Several logs kept in one log of any backend, so that one append writes to all of them or to none."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import cast

from msgspec import Raw

from onceward.kernel.errors import StoreError
from onceward.kernel.log import wrapped
from onceward.kernel.log.wrapped import Record
from onceward.kernel.sizes import SIZES
from onceward.stores import checkpoints
from onceward.stores.authority import now_ms
from onceward.stores.backend import Backend, Indexing
from onceward.stores.bundle_chain import FORMAT, Bundle, Checkpoint, Link, Lookback, Part
from onceward.stores.index import NO_ENTRY, IndexEntry
from onceward.stores.packing import pack

RUN_PREFIX = "run/"


class BundledLogs:
    """A backend for one thread, fixed at one point of the outer log. Appends are staged until `commit`."""

    def __init__(self, outer: Backend, log: str, *, is_short: bool = False):
        """A log that `is_short` is read whole, in one call, unless it turns out to fill a page."""
        self.outer, self.log = outer, log
        self._lookback = Lookback(outer, log)
        self._chain = self._lookback.chain
        self.permit_key = outer.permit_key
        self.position, self._digest = 0, b""
        self.entry, self.worker = NO_ENTRY, ""  # The worker is the last that had a ticket.
        self.labels: tuple[str, ...] = ()  # For its first bundle.
        self._written_ms: int | None = None
        self._lengths: dict[str, int] = {}
        self._checkpoints: dict[str, Raw] = {}
        self._opened_at = 0
        self._seen: dict[str, list[int]] = {}  # Where each key is, from there on.
        self._span_keys: list[str] = []
        self._span_has_changed_hands = False
        self._last_read: tuple[str, int, int] | None = None  # The log, its next position, and the bundle.
        self._staged: list[Part] = []
        self._staged_lengths: dict[str, int] = {}
        self._staged_keys: dict[str, list[Part]] = {}
        self._staged_checkpoints: dict[str, Raw] = {}
        if (page := outer.read(log, 0, SIZES.page if is_short else 0)) is None:
            return
        if 0 < len(page) < SIZES.page:
            self._take_in(self._chain.links(page, 0, b""))
            return
        self._restore()
        self.catch_up()
        if not self.position:
            raise StoreError("authority-head-not-found", f"{log!r} has lost its records")

    def catch_up(self) -> bool:
        """Drop what is staged, and take in what others have written. Says whether there was any."""
        self._unstage()
        before = self.position
        self._take_in(self._chain.follow(self.position, self._digest))
        return self.position != before

    @property
    def has_staged(self) -> bool:
        return bool(self._staged)

    @property
    def is_due_a_checkpoint(self) -> bool:
        """Whether one follows the next bundle. Only then are the inner logs' checkpoints stored.

        A log that changes hands is one that is opened often, so it gets one after every span.
        """
        spans = 1 if self._span_has_changed_hands else SIZES.spans_per_checkpoint
        return (self.position + 1) % (SIZES.span * spans) == 0

    @property
    def written_ms(self) -> int:
        """When its last bundle was written."""
        return self._lookback.at(self.position - 1)[0].at_ms if self._written_ms is None else self._written_ms

    def commit(self, state: str = "", owner: str = "", worker: str = "") -> bool:
        """One durable append. If another writer got there first, catches up and returns False.

        A `state` and an `owner` go to the store's index in that append, unless it has them already.
        """
        if (state, owner) == (self.entry.state, self.entry.owner):
            state = owner = worker = ""
        if not (self._staged or state):
            return not self.catch_up()
        index = self._index_of_the_span() if (self.position + 1) % SIZES.span == 0 else {}
        labels = () if self.position else self.labels
        bundle = Bundle(FORMAT, self.position, self._digest, self._staged, index, state, owner, labels)
        record, data = wrapped.seal(bundle, now_ms() if self._staged else self.written_ms, worker)
        data = pack(data)
        if state and hasattr(self.outer, Indexing.search.__name__):
            entry = IndexEntry(state, record.at_ms, owner, labels)
            is_kept = cast(Indexing, self.outer).append(self.log, self.position, data, list(index), entry)
        else:
            is_kept = self.outer.append(self.log, self.position, data, list(index))
        if not is_kept:
            if not self.catch_up():
                raise StoreError("authority-head-not-found", f"{self.log!r} has lost its last records")
            return False
        if not self.position:  # It says how the log began, which its writer soon asks.
            self._lookback.keep((record, bundle))
        self._checkpoints |= self._staged_checkpoints
        is_due_a_checkpoint = self.is_due_a_checkpoint
        self._take(self._staged_lengths, self._staged_keys, record, bundle)
        self._unstage()
        if is_due_a_checkpoint:
            self._save()
        return True

    def length(self, log: str) -> int:
        return self._staged_lengths.get(log) or self._lengths.get(log, 0)

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        if position != self.length(log):
            return False
        part = Part(log, position, keys, Raw(record))
        self._staged.append(part)
        self._staged_lengths[log] = position + 1
        for key in _outer_keys(part):
            self._staged_keys.setdefault(key, []).append(part)
        return True

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        length = self.length(log)
        if position >= length or not limit:
            return [] if length else None
        wanted = range(position, min(position + limit, length))
        durable = range(position, min(wanted.stop, self._lengths.get(log, 0)))
        parts = self._read_durable(log, durable) if durable else []
        parts += [part for part in self._staged if part.log == log and part.position in wanted]
        return [bytes(part.record) for part in parts]

    def find(self, log: str, key: str, before: int) -> bytes | None:
        outer_key = f"{log} {key}"
        if not (self._opened_at or outer_key in self._seen or outer_key in self._staged_keys):
            return None
        earlier = (self._lookback.at(position)[1].parts for position in self._positions(outer_key))
        for parts in chain([self._staged_keys.get(outer_key, ())], earlier):
            for part in reversed(parts):
                if part.position < before and part.log == log and key in part.keys:
                    return bytes(part.record)
        return None

    def logs(self) -> Sequence[str]:
        return sorted(self._lengths | self._staged_lengths)

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        self._staged_checkpoints[log] = Raw(checkpoint)

    def load_checkpoint(self, log: str) -> bytes | None:
        saved = self._staged_checkpoints.get(log) or self._checkpoints.get(log)
        return None if saved is None else bytes(saved)

    def turn(self, log: str) -> AbstractContextManager[object]:
        return nullcontext()

    def acquire_owner(self) -> str:
        return self.outer.acquire_owner()

    def release_owner(self, owner: str) -> None:
        self.outer.release_owner(owner)

    def is_alive(self, owner: str) -> bool:
        return self.outer.is_alive(owner)

    def close(self) -> None:
        """The outer backend belongs to whoever opened it."""

    def _take_in(self, links: Iterable[Link]) -> None:
        for record, bundle in map(self._lookback.keep, links):
            self._span_has_changed_hands = True
            lengths = {part.log: part.position + 1 for part in bundle.parts}
            self._take(lengths, {key for part in bundle.parts for key in _outer_keys(part)}, record, bundle)

    def _unstage(self) -> None:
        self._staged, self._staged_lengths, self._staged_keys, self._staged_checkpoints = [], {}, {}, {}

    def _take(
        self, lengths: Mapping[str, int], keys: Collection[str], record: Record, bundle: Bundle
    ) -> None:
        if bundle.state:
            self.entry = IndexEntry(bundle.state, record.at_ms, bundle.owner)
            self.worker = record.owner or self.worker
        self._lengths.update(lengths)
        for key in keys:
            self._seen.setdefault(key, []).append(self.position)
        self._span_keys += keys
        self.position, self._digest, self._written_ms = self.position + 1, record.digest, record.at_ms
        if self.position % SIZES.span == 0:
            self._span_keys, self._span_has_changed_hands = [], False

    def _index_of_the_span(self) -> dict[str, list[int]]:
        first = self.position + 1 - SIZES.span
        index = {key: [it for it in self._seen[key] if it >= first] for key in self._span_keys}
        for key in self._staged_keys:
            index.setdefault(key, []).append(self.position)
        return index

    def _positions(self, key: str) -> Iterator[int]:
        """Of the bundles that have this key, the last first."""
        yield from reversed(self._seen.get(key, ()))
        yield from self._lookback.positions(key, self._opened_at)

    def _start_of(self, log: str, position: int) -> int | None:
        """A bundle at or shortly before the one that holds this record."""
        if self._last_read is not None and self._last_read[:2] == (log, position):
            return self._last_read[2]
        return next(self._positions(f"{log}@{position - position % SIZES.stride}"), None)

    def _read_durable(self, log: str, wanted: range) -> list[Part]:
        first = self._start_of(log, wanted.start)
        parts: list[Part] = []
        for bundle in (
            () if first is None else self._lookback.between(first, self.position, 1 + len(wanted) // 16)
        ):
            parts += [part for part in bundle.parts if part.log == log and part.position in wanted]
            if len(parts) == len(wanted):
                self._last_read = log, wanted.stop, bundle.position
                return parts
        raise StoreError(
            "record-corrupted", f"{self.log!r} has lost records of {log!r} from {wanted.start} on"
        )

    def _save(self) -> None:
        saved = Checkpoint(
            self.position, self._digest, self._lengths, self._checkpoints, self.entry, self.worker
        )
        _, data = wrapped.seal(saved)
        with checkpoints.saving(self.log):
            self.outer.save_checkpoint(self.log, pack(data))

    def _restore(self) -> None:
        if saved := self._chain.restore(self.outer.load_checkpoint(self.log), checkpoints.warn_of_damage):
            self.position, self._opened_at, self._digest = saved.position, saved.position, saved.digest
            self._lengths, self._checkpoints = saved.lengths, saved.checkpoints
            self.entry, self.worker = saved.entry, saved.worker


def _outer_keys(part: Part) -> list[str]:
    keys = [f"{part.log} {key}" for key in part.keys]
    return keys if part.position % SIZES.stride else [*keys, f"{part.log}@{part.position}"]
