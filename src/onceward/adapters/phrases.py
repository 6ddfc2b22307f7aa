"""Whether a text that the kernel words freely says what it must."""

import re
from collections.abc import Sequence
from functools import lru_cache

_HOLE = re.compile(r"\bNone\b")  # A value that was missing when the text was put together.


@lru_cache(4096)
def _word(word: str) -> re.Pattern[str]:
    return re.compile(r"\b" * word[0].isalnum() + re.escape(word) + r"\b" * word[-1].isalnum())


def _has(text: str, words: Sequence[str]) -> bool:
    return all(_word(word).search(text) for word in words)


@lru_cache(4096)
def _says(text: str, words: tuple[str, ...]) -> bool:
    if not text.strip() or _HOLE.search(text):
        return False
    if "\n" not in words:
        return _has(text, words)
    groups, lines = "\0".join(words).split("\n"), iter(text.split("\n"))
    wanted = ([word for word in group.split("\0") if word] for group in groups)
    return all(any(_has(line, group) for line in lines) for group in wanted if group)


def says(text: object, words: tuple[str, ...]) -> bool:
    """Each word must be there, whole. Where newlines part them into groups, each has a line, in order."""
    return isinstance(text, str) and _says(text, words)
