"""Reads a log, and looks up its keys, a page at a time. Damage is still met at the very record."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from onceward.kernel.errors import StoreError
from onceward.kernel.log.wrapped import Record
from onceward.kernel.sizes import SIZES
from onceward.stores.backend import Backend, FindingMany

Body = TypeVar("Body")
PAGE = 32  # Records. It is small, since they may be large.


def pages(
    follow: Callable[[int, bytes, int], Iterator[tuple[Record, Body]]],
) -> Iterator[list[tuple[Record, Body]]]:
    """`follow` is a chain's."""
    position, digest, most, limit = 0, b"", PAGE, PAGE
    while True:
        try:
            page = list(islice(follow(position, digest, limit), limit))
        except StoreError:
            if limit == 1:
                raise
            most = limit = 1
            continue
        yield page
        if len(page) < limit:
            return
        position, digest = position + len(page), page[-1][0].digest
        limit = 1 if len(page[-1][0].body) > SIZES.large_record else most


class Keys:
    """Of one log."""

    def __init__(self, backend: Backend, log: str):
        self._backend, self._log = backend, log
        self._find_many = getattr(backend, FindingMany.find_many.__name__, None)
        self._found: dict[tuple[str, int], bytes | None] = {}

    def expect(self, asked: Iterable[tuple[str, int]]) -> None:
        """These will soon be looked up."""
        self._found = {}
        if self._find_many:
            with suppress(StoreError):
                self._found = dict(zip(each := list(asked), self._find_many(self._log, each), strict=True))

    def find(self, key: str, before: int) -> bytes | None:
        if (key, before) in self._found:
            return self._found[key, before]
        return self._backend.find(self._log, key, before)

    def is_known_to_lack(self, key: str, before: int) -> bool:
        return self._found.get((key, before), b"") is None
