"""Values from the whole of a domain, weighted towards its edges.

They come from a `Random`, so that a kept walk has only to remember a seed.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar
from unicodedata import normalize

Item = TypeVar("Item")

_ODD_TEXT = (
    *("", " ", "null", "nul\0 and \\u0000", "'; DROP TABLE records; --", "a\r\nb\n"),
    *("\N{PILE OF POO}\u202e", "\x1b[2J[red]", '{"a": 1}'),
)
# Pairs that a careless comparison, file name or query would take for one.
_ODD_IDS = ("e", "E", "\xe9", "e\u0301", "1", "01", "e ", "e%", "e_", "../e", "'e\"", "e:1", "e@1")
_PRINTABLE = (range(0x20, 0x7F), range(0xA1, 0xD800), range(0x10000, 0x110000))


def text(random: Random) -> str:
    match random.randrange(4):
        case 0:
            return random.choice(_ODD_TEXT)
        case 1:
            return _alike(random, random.choices((70, 300, 5000, 70_000), (8, 8, 4, 1))[0])
    return _word(random)


def identifier(random: Random, longest: int) -> str:
    match random.randrange(3):
        case 0:
            return random.choice(_ODD_IDS)
        case 1:
            return _alike(random, longest)
    return _word(random)


def nearly(random: Random, value: str, longest: int = 2**20) -> str:
    """Another, which a careless comparison would take for the same."""
    last = value[:-1] + ("b" if value.endswith("a") else "a")
    others = (last, last, value.swapcase(), value + " ", value[:-1], normalize("NFD", value))
    return random.choice([it for it in others if it != value and 0 < len(it) <= longest])


def number(random: Random, greatest: int) -> int:
    """From 1 up. Mostly small, since a large one tends to end what a walk can do."""
    if random.randrange(12):
        return min(random.choice((1, 1, 2, 3, 7, 40)), greatest)
    return random.choice((greatest, min(1 + random.getrandbits(random.randrange(64)), greatest)))


def size(random: Random, most: int) -> int:
    """Of a collection: mostly a few, and now and then many."""
    return min(random.choice((0, 1, 1, 2, 2, 3, random.randint(0, most))), most)


def some(random: Random, items: Sequence[Item], most: int = 8) -> tuple[Item, ...]:
    """In any order, and perhaps repeated."""
    return tuple(random.choices(items, k=size(random, most)))


def distinct(random: Random, items: Sequence[Item]) -> tuple[Item, ...]:
    return tuple(random.sample(items, size(random, len(items))))


def _alike(random: Random, length: int) -> str:
    """One of a few that differ only in their last byte."""
    return "x" * (length - 1) + random.choice("abc")


def _word(random: Random) -> str:
    return "".join(map(chr, random.choices(random.choice(_PRINTABLE), k=random.randint(1, 6))))
