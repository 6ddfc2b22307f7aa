"""Following a log whose records each name the digest of the one before, from its start or a checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, Protocol, TypeVar

from onceward.kernel.errors import Refused, StoreError
from onceward.kernel.log.codec import Body, Codec, Digest, SealT, corrupted
from onceward.kernel.sizes import SIZES

# Up to so many records from a position on, or None if there is no such log. The host supplies it.
Read = Callable[[int, int], Sequence[bytes] | None]


class Point(Protocol):
    """What a checkpoint says of its log."""

    @property
    def position(self) -> int:
        """How many records it covers."""

    @property
    def digest(self) -> Digest:
        """Of the last of them."""


Saved = TypeVar("Saved", bound=Point)


class Chain(ABC, Generic[SealT, Body, Saved]):
    """One log. A subclass says how its records are sealed and linked, and may give damage other names."""

    codec: Codec[SealT]
    shape: type[Body]
    ends_at_a_short_page = True  # This spares a read, if the host always gives all that it has.

    def __init__(self, name: str, read: Read):
        self.name, self.read = name, read

    @abstractmethod
    def follows(self, body: Body, position: int, digest: Digest) -> bool:
        """Whether this record belongs at this position, after the one with this digest."""

    @abstractmethod
    def unseal_checkpoint(self, data: bytes, where: str) -> Saved: ...

    def follow(self, position: int, digest: Digest | None, page: int = 0) -> Iterator[tuple[SealT, Body]]:
        """Each record from `position` on. `digest` is that of the one before, or None if it is not known."""
        page = page or SIZES.page
        while records := self.read(position, page):
            for link in self.links(records, position, digest):
                yield link
                position, digest = position + 1, link[0].digest
            if len(records) < page and self.ends_at_a_short_page:
                return
        if records is None:
            self.on_no_log()

    def links(
        self, records: Sequence[bytes], position: int, digest: Digest | None
    ) -> Iterator[tuple[SealT, Body]]:
        """Of records that have been read."""
        for data in records:
            seal, body = link = self.unseal(data, position)
            if digest is not None and not self.follows(body, position, digest):
                raise self.unlinked(position)
            yield link
            position, digest = position + 1, seal.digest

    def restore(self, data: bytes | None, on_damage: Callable[[str], object] | None = None) -> Saved | None:
        """The checkpoint, once the log has confirmed it. None if the log must be read from its start.

        Losing a checkpoint costs only time, so a damaged one is passed over if there is an `on_damage` to
        tell. A sound one that the log contradicts is evidence of lost records, and is never passed over.
        """
        if data is None:
            return None
        try:
            saved = self.unseal_checkpoint(data, f"the checkpoint of {self.name}")
        except (StoreError, Refused) as error:
            if on_damage is None:
                raise
            on_damage(error.detail)
            return None
        self.verify(saved)
        return saved

    def verify(self, saved: Saved) -> None:
        last = saved.position - 1
        found = self.read(last, 1)
        if not found or self.unseal(found[0], last)[0].digest != saved.digest:
            raise self.lost(f"record {last} of {self.name} is missing, or is not what was checkpointed")

    def unseal(self, data: bytes, position: int) -> tuple[SealT, Body]:
        return self.codec.unseal(data, self.shape, f"record {position} of {self.name}", self.corrupted)

    def unlinked(self, position: int) -> Exception:
        error = self.corrupted if position else self.headless
        return error(f"record {position} of {self.name} is missing, or does not follow the one before")

    def on_no_log(self) -> None:
        """By default, a log that has never been written is an empty one."""

    def corrupted(self, detail: str) -> Exception:
        return corrupted(detail)

    def headless(self, detail: str) -> Exception:
        return self.corrupted(detail)

    def lost(self, detail: str) -> Exception:
        return StoreError("authority-head-not-found", detail)
