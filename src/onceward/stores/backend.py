"""What a store has to do. It keeps named, append-only logs of opaque records, and decides nothing."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from hashlib import sha256
from typing import Protocol, runtime_checkable

from onceward.stores.index import IndexEntry, Query

FORMAT = 2  # Of the built-in stores.


@runtime_checkable
class Backend(Protocol):
    """Threads may share a backend. Every method may raise `StoreError`."""

    @property
    def permit_key(self) -> bytes:
        """Random bytes, fixed when the store was made."""

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        """Durably add `record`, findable by `keys`, if the log holds exactly `position` records."""

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        """Up to `limit` records from `position` on, or None if there has never been such a log."""

    def find(self, log: str, key: str, before: int) -> bytes | None:
        """The last record with this key among the first `before`."""

    def logs(self) -> Sequence[str]:
        """The name of every log, sorted."""

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        """Replace the log's checkpoint. Losing one costs only time."""

    def load_checkpoint(self, log: str) -> bytes | None: ...

    def turn(self, log: str) -> AbstractContextManager[object]:
        """Hold other writers off until this thread's next append, so that a slow writer cannot starve.

        Safety never rests on it: `append` checks the position regardless.
        """

    def acquire_owner(self) -> str:
        """A new owner id, alive until it is released or this process dies."""

    def release_owner(self, owner: str) -> None: ...

    def is_alive(self, owner: str) -> bool:
        """Whether the owner's lock is still held. Time never decides this.

        An owner that was released, or whose process died, stays dead.
        """

    def close(self) -> None:
        """Let go of connections and files. Owners stay alive, and a later call opens what it needs again."""


class Glancing(Protocol):
    """Optional, for a backend on which each call is costly. It spares a `read`, and a `find` for each key."""

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        """Whether the log holds exactly `length` records, and none of them has any of these keys."""


class FindingMany(Protocol):
    """Optional, for a backend on which each call is costly. It makes `audit` quicker."""

    def find_many(self, log: str, asked: Sequence[tuple[str, int]]) -> Sequence[bytes | None]:
        """What `find` gives for each key and `before`."""


class Indexing(Protocol):
    """Optional. Without it, finding a run by its state means reading every run."""

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None = None
    ) -> bool:
        """The entry replaces the log's last one, if and only if the record is kept."""

    def search(self, query: Query) -> Mapping[str, IndexEntry] | None:
        """The entry of each log that matches, or None if this store has no index yet."""


class Erasing(Protocol):
    """Optional. Without it, nothing can be erased."""

    def erase(self, log: str, length: int) -> bool:
        """Durably replace the log by a tombstone, if it holds just `length` records. True if it is erased.

        From then on `read` and `find` raise `Erased`, `append` returns False, and it is not listed.
        """

    def blank(self, log: str, key: str) -> None:
        """Durably turn each byte of the records that have this key to zero."""

    def scrub(self) -> None:
        """Leave in the store's files nothing that anyone has erased or blanked. Cheap if it is so."""


class Migrating(Protocol):
    """For a backend with several formats. It reads an older store as it is, until it first writes."""

    def migrate(self) -> None: ...


def length_of(backend: Backend, log: str) -> int:
    """By doubling and then halving, so that a long log takes few reads."""

    def is_past_the_end(position: int) -> bool:
        return not backend.read(log, position, 1)

    upper = 1
    while not is_past_the_end(upper):
        upper *= 2
    return bisect_left(range(upper), True, lo=upper // 2, key=is_past_the_end)


def tombstone(log: str) -> bytes:
    """All that is kept of an erased log. Its name may say whose it was."""
    return sha256(log.encode()).digest()[:16]
