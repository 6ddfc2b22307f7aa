"""Which paths a list of globs allows."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from onceward.model.authority.state import Globs


def allowed(paths: Sequence[str], globs: Globs | None) -> bool:
    """None allows anything, and an empty list nothing."""
    return globs is None or all(
        _stays_inside(path) and any(_match(_segments(path), _segments(glob)) for glob in globs)
        for path in paths
    )


def _stays_inside(path: str) -> bool:
    path = path.replace("\\", "/")
    return not path.startswith("/") and path[1:2] != ":" and ".." not in path.split("/")


def _segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment not in ("", ".")]


def _match(path: list[str], glob: list[str]) -> bool:
    """`**` stands for any number of segments. Nothing else reaches across a slash."""
    if not glob:
        return not path
    if glob[0] == "**":
        return any(_match(path[skipped:], glob[1:]) for skipped in range(len(path) + 1))
    return bool(path) and fnmatchcase(path[0], glob[0]) and _match(path[1:], glob[1:])
