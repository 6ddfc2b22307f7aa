"""Reads YAML within bounds, so that a small file cannot stand for a huge value."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

MAX_BYTES = 4 * 2**20
MAX_VALUES = 250_000  # With those that aliases and merge keys repeat.
MAX_DEPTH = 50
MAX_DIGITS = 100
_CHARACTERS_PER_VALUE = 16  # A long text that is repeated counts as several values.
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class _OutOfBoundsError(MarkedYAMLError):
    def __init__(self, problem: str, mark: Any):
        super().__init__(problem=problem, problem_mark=mark)


class _BoundedComposer(Composer):
    """Measures each value as if its aliases were written out, before anything is built from it."""

    def __init__(self, loader: Any = None):
        super().__init__(loader)
        self.warn_double_anchors = False  # YAML allows them.
        self._extents: dict[int, tuple[int, int]] = {}  # The size and the height of each finished node.
        self._values = self._level = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        self._level += 1
        self._check_depth(self._level, event.start_mark)
        node = super().compose_node(parent, index)
        self._level -= 1
        if isinstance(event, AliasEvent):
            self._repeat(node, event.start_mark)
        else:
            self._count(1, event.start_mark)
            self._extents[id(node)] = self._measure(node)
        return node

    def _repeat(self, node: Node, mark: Any) -> None:
        if id(node) not in self._extents:
            raise _OutOfBoundsError("this alias is inside the value that it stands for", mark)
        size, height = self._extents[id(node)]
        self._check_depth(self._level + height, mark)
        self._count(size, mark)

    def _count(self, values: int, mark: Any) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            problem = f"a file may hold at most {MAX_VALUES:,} values, with its aliases written out"
            raise _OutOfBoundsError(problem, mark)

    def _measure(self, node: Node) -> tuple[int, int]:
        if isinstance(node, ScalarNode):
            if len(node.value) > MAX_DIGITS and str(node.tag).endswith((":int", ":float")):
                problem = f"a number may have at most {MAX_DIGITS} digits; quote it if it is text"
                raise _OutOfBoundsError(problem, node.start_mark)
            if _SURROGATE.search(node.value):
                raise _OutOfBoundsError(
                    "a surrogate is not text; write the character itself", node.start_mark
                )
            return 1 + len(node.value) // _CHARACTERS_PER_VALUE, 1
        children = [it for pair in node.value for it in pair] if isinstance(node, MappingNode) else node.value
        extents = [self._extents[id(it)] for it in children]
        return 1 + sum(size for size, _ in extents), 1 + max((height for _, height in extents), default=0)

    def _check_depth(self, depth: int, mark: Any) -> None:
        if depth > MAX_DEPTH:
            raise _OutOfBoundsError(f"it is nested too deeply; the limit is {MAX_DEPTH} levels", mark)


def read(path: Path) -> Any:
    """Raises ValueError, naming the place and the cause."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"a file may have at most {MAX_BYTES:,} bytes")
    return parse(data)


def parse(data: bytes) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _BoundedComposer
    try:
        return yaml.load(data)
    except Exception as error:  # For an odd tag, key or date the loader raises Python's own errors.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        kind = "" if isinstance(error, _OutOfBoundsError) else "not valid YAML: "
        raise ValueError(f"{where}{kind}{problem or ' '.join(str(error).split()):.300}") from None
