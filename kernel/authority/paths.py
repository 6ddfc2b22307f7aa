"""Matches paths against globs, segment by segment."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

_LEAVES_THE_TREE = re.compile(r"^[/\\]|^.:|(?:^|[/\\])\.\.(?:[/\\]|\Z)", re.DOTALL)


def first_outside(paths: Iterable[str], globs: Sequence[str] | None) -> str | None:
    """BUDGET-1."""
    if globs is not None:
        for path in paths:
            if _LEAVES_THE_TREE.search(path) or not any(_matches(path, glob) for glob in globs):
                return path
    return None


def _matches(path: str, glob: str) -> bool:
    segments = _split(path)
    reached = {0}  # How many segments the glob so far can have matched.
    for pattern in _split(glob):
        if pattern == "**" and reached:
            reached = set(range(min(reached), len(segments) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(segments) and fnmatchcase(segments[at], pattern)}
    return len(segments) in reached


def _split(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment and segment != "."]
