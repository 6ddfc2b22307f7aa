"""The lines of a model's functions that differ between two revisions, and whether a step has run each."""

import linecache
import sys
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from onceward.tooling.diff.sources import with_inner


class Line(NamedTuple):
    file: str
    number: int

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).rstrip()


def changed_lines(functions: Sequence[CodeType], others: Sequence[CodeType]) -> frozenset[Line]:
    """Those that the other revision's function of the same name lacks, whichever file that is in."""
    namesakes: dict[str, list[list[str]]] = {}
    for code in others:
        namesakes.setdefault(code.co_qualname, []).append([it.text for it in _lines_of(code)])
    changed = set()
    for code in functions:
        lines = _lines_of(code)
        texts = [it.text for it in lines]
        matchers = (SequenceMatcher(None, texts, it, False) for it in namesakes.get(code.co_qualname, [[]]))
        for tag, start, end, *_ in max(matchers, key=SequenceMatcher.ratio).get_opcodes():
            changed |= set(lines[start:end] if tag != "equal" else ())
    return frozenset(changed)


def _lines_of(code: CodeType) -> list[Line]:
    """Only those that run: no comment, docstring or closing bracket."""
    numbers = {number for it in with_inner(code) for _, _, number in it.co_lines() if number}
    return [Line(code.co_filename, it) for it in sorted(numbers)]


class Watch:
    """While it is entered, it strikes off each line that runs. With none left, it costs nothing."""

    def __init__(self, lines: frozenset[Line]):
        self._unrun: dict[str, set[int]] = {}
        for file, number in lines:
            self._unrun.setdefault(file, set()).add(number)
        self._displaced: Any = None

    @property
    def unrun(self) -> frozenset[Line]:
        return frozenset(Line(file, it) for file, numbers in self._unrun.items() for it in numbers)

    def __enter__(self) -> None:
        self._displaced = sys.gettrace()
        if any(self._unrun.values()):
            sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._displaced)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        numbers = self._unrun.get(frame.f_code.co_filename)
        if numbers and not numbers.isdisjoint(_numbers_in(frame.f_code)):
            return self._on_line(frame, event, argument)
        return None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        self._unrun[frame.f_code.co_filename].discard(frame.f_lineno)
        return self._on_line


@cache
def _numbers_in(code: CodeType) -> frozenset[int | None]:
    return frozenset(number for _, _, number in code.co_lines())


@cache
def watch_of(lines: frozenset[Line]) -> Watch:
    """One in each process, since a model's own cache may spare a later job from running a line."""
    return Watch(lines)


def runs_of(lines: frozenset[Line]) -> Iterator[tuple[Line, int]]:
    """The first of each run of neighbours, and the number of its last."""
    for line in sorted(lines):
        if line._replace(number=line.number - 1) not in lines:
            last = line.number
            while line._replace(number=last + 1) in lines:
                last += 1
            yield line, last
