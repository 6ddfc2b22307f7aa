"""A bundle as it is stored, and reading bundles back from their log."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec import Raw

from onceward.kernel.authority.state import Stored
from onceward.kernel.errors import StoreError
from onceward.kernel.log import wrapped
from onceward.kernel.log.chain import Chain
from onceward.kernel.log.codec import Digest
from onceward.kernel.log.wrapped import Record
from onceward.kernel.sizes import SIZES
from onceward.stores import errors
from onceward.stores.backend import Backend
from onceward.stores.index import NO_ENTRY, IndexEntry
from onceward.stores.packing import unpack

FORMAT = 2


class Part(Stored, frozen=True, array_like=True):
    """One record of an inner log. Those are all JSON."""

    log: str
    position: int
    keys: Sequence[str]
    record: Raw


class Format(Stored, frozen=True, forbid_unknown_fields=False):
    format: int


class Bundle(Stored, frozen=True):
    format: int
    position: int
    previous: bytes
    parts: Sequence[Part]
    index: dict[str, list[int]] = {}  # In the last of a span: where in the span each key is.
    # The log's entry in the store's index, if this changes it. Its time is the record's.
    state: str = ""
    owner: str = ""
    labels: tuple[str, ...] = ()


class Checkpoint(Stored, frozen=True):
    position: int
    digest: bytes
    lengths: dict[str, int]
    checkpoints: dict[str, Raw]
    entry: IndexEntry = NO_ENTRY
    worker: str = ""


class RunChain(Chain[Record, Bundle, Checkpoint]):
    codec = wrapped
    shape = Bundle

    def __init__(self, outer: Backend, log: str):
        super().__init__(repr(log), partial(outer.read, log))

    def follows(self, body: Bundle, position: int, digest: Digest) -> bool:
        return body.previous == digest

    def unseal(self, data: bytes, position: int | None) -> tuple[Record, Bundle]:
        """The position of a record that was found by its key is not known."""
        where = f"a record of {self.name}" if position is None else f"record {position} of {self.name}"
        data = unpack(data, where)
        try:
            record, bundle = self.codec.unseal(data, self.shape, where)
            found = bundle.format
        except StoreError:
            if (found := wrapped.unseal(data, Format, where)[1].format) <= FORMAT:
                raise
        errors.check_format(where, found, FORMAT)
        if position is not None and position != bundle.position:
            raise self.unlinked(position)
        return record, bundle

    def unseal_checkpoint(self, data: bytes, where: str) -> Checkpoint:
        return wrapped.unseal(unpack(data, where), Checkpoint, where)[1]


Link = tuple[Record, Bundle]


class Lookback:
    """Reads and look-ups come several to a bundle, and a bundle never changes. So the last few are kept."""

    def __init__(self, outer: Backend, log: str):
        self.chain, self._outer, self._log = RunChain(outer, log), outer, log
        self._kept: dict[int, Link] = {}  # By position, the oldest first.
        self._kept_bytes = 0
        self._spans: dict[tuple[str, int], tuple[int, Sequence[int]]] = {}
        self._last_index: tuple[bytes, Bundle] | None = None  # With what it was read from.

    def keep(self, link: Link) -> Link:
        if link[1].position not in self._kept:
            while self._kept and self._kept_bytes > SIZES.kept_bundle_bytes:
                self._kept_bytes -= len(self._kept.pop(next(iter(self._kept)))[0].body)
            self._kept[link[1].position] = link
            self._kept_bytes += len(link[0].body)
        return link

    def at(self, position: int) -> Link:
        if link := self._kept.get(position) or next(self.chain.follow(position, None, page=1), None):
            return self.keep(link)
        raise StoreError("record-corrupted", f"record {position} of {self._log!r} is missing")

    def between(self, position: int, end: int, page_size: int) -> Iterator[Bundle]:
        """Pages start small and grow, so that a short read fetches little and a long one seldom asks."""
        record, bundle = self.at(position)
        yield bundle
        while (position := bundle.position + 1) < end:
            if (link := self._kept.get(position)) and link[1].previous == record.digest:
                record, bundle = link
                yield bundle
                continue
            page_size = min(page_size, SIZES.page)
            for link in islice(self.chain.follow(position, record.digest, page_size), page_size):
                record, bundle = self.keep(link)
                yield bundle
            if bundle.position < position:
                return
            page_size *= 2

    def positions(self, key: str, before: int) -> Iterator[int]:
        """Of the bundles that have this key, the last first, by the index that ends each span."""
        while before:
            if (span := self._spans.get((key, before))) is None:
                if len(self._spans) >= SIZES.kept_look_ups:
                    self._spans.clear()
                span = self._spans[key, before] = self._last_span_with(key, before)
            before, positions = span
            yield from reversed(positions)

    def _last_span_with(self, key: str, before: int) -> tuple[int, Sequence[int]]:
        if not (data := self._outer.find(self._log, key, before)):
            return 0, ()
        if self._last_index is None or self._last_index[0] != data:
            self._last_index = data, self.chain.unseal(data, None)[1]
        return self._last_index[1].position, self._last_index[1].index[key]


def read_bundles(outer: Backend, log: str) -> Iterator[tuple[Bundle, bytes, int]]:
    """Each from the first on, with its digest and its time."""
    for record, bundle in RunChain(outer, log).follow(0, b""):
        yield bundle, record.digest, record.at_ms
