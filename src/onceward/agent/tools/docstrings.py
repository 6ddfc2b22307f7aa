"""Divides a docstring into a note on each parameter, and a description that holds all the rest."""

import inspect
import re
from collections.abc import Collection, Iterator
from functools import partial
from types import MethodType
from typing import Any

_HEADING = re.compile(r"(Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Other Parameters):?")
_GOOGLE = re.compile(r"(\w+)\s*(?:\(.*?\))?\s*:(.*)")
_NUMPY = re.compile(r"(\w+)\s*(?::.*)?()")
_FIELD = re.compile(r"[:@](?:param|parameter|arg|argument|key|keyword) (?:[^:]* )?(\w+):(.*)")
_TYPE_FIELD = re.compile(r"[:@]type \w+:.*")


def docstring_of(chain: list[Any]) -> str:
    """That of the outermost layer that has one. An object has its class's, and its `__call__`'s."""
    for layer, inner in zip(chain, [*chain[1:], None], strict=True):
        if text := _own(layer):
            more = _own(inner) if getattr(inner, "__self__", None) is layer else ""
            return f"{text}\n\n{more}" if more not in text else text
    return ""


def _own(layer: Any) -> str:
    """Not `inspect.getdoc`, which binds a method anew, and so would make its tool anew without end."""
    texts = [layer.__doc__]
    if type(layer) is MethodType:
        owner, name = layer.__self__, getattr(layer, "__name__", "")
        bases = (owner if isinstance(owner, type) else type(owner)).__mro__
        texts += [vars(base)[name].__doc__ for base in bases if name in vars(base)]
    return next((inspect.cleandoc(it) for it in texts if isinstance(it, str) and it != partial.__doc__), "")


def divide(text: str, known: Collection[str]) -> tuple[str, dict[str, str]]:
    """Only the notes on known parameters are taken out, so nothing else can be lost."""
    lines: list[str | None] = list(text.splitlines())
    notes = {}
    for at, name, first, heading in _entries(text.splitlines()):
        if name not in known or lines[at] is None:
            continue
        end, depth = at + 1, _indent(lines[at] or "")
        while end < len(lines) and (not (line := lines[end] or "").strip() or _indent(line) > depth):
            end += 1
        while not (lines[end - 1] or "").strip():
            end -= 1
        rest = inspect.cleandoc("\n".join(["", *(it or "" for it in lines[at + 1 : end])]))
        notes[name] = f"{first.strip()}\n{rest}".strip()
        lines[at:end] = [None] * (end - at)
        for line_number in heading:
            lines[line_number] = None
    kept = "\n".join(it for it in lines if it is not None and not _TYPE_FIELD.fullmatch(it))
    return re.sub(r"\n{3,}", "\n\n", kept).strip(), notes


def _entries(lines: list[str]) -> Iterator[tuple[int, str, str, list[int]]]:
    """Each line that starts a note, in Google's, NumPy's or Sphinx's style, with the lines of its heading."""
    heading: list[int] = []
    style, depth = None, None
    for at, line in enumerate(lines):
        text, is_underlined = line.strip(), set("".join(lines[at + 1 : at + 2]).strip()) == {"-"}
        if _HEADING.fullmatch(text):
            style, heading = (_NUMPY, [at, at + 1]) if is_underlined else (_GOOGLE, [at])
            depth = None
        elif found := _FIELD.fullmatch(text):
            yield at, found[1], found[2], []
        elif style and text and at not in heading:
            depth = _indent(line) if depth is None else depth
            if is_underlined or _indent(line) < depth:
                style = None
            elif _indent(line) == depth and (found := style.fullmatch(text)):
                yield at, found[1], found[2], heading


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
