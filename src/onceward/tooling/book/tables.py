"""Reads the Markdown tables in which terms and codes are written: a name, what it means, and its rules."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

COLUMNS = ("name", "meaning", "rules")


class Entry(NamedTuple):
    group: str  # The heading above its table.
    names: list[str]
    meaning: str
    rules: list[str]


def read_entries(path: Path, shown_as: str) -> list[Entry]:
    """Raises ValueError if the file cannot be read, or is not such tables."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot read {shown_as}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"cannot read {shown_as}: it is not UTF-8") from None
    entries = []
    for line, group, cells in _rows(text):
        name, meaning, rules = (*cells, "", "")[:3]
        if len(cells) > len(COLUMNS) or not (_listed(name) and meaning):
            raise ValueError(
                f"{shown_as}, line {line}: a row is | {' | '.join(COLUMNS)} |, and needs the first two"
            )
        entries.append(Entry(group, _listed(name), meaning, _listed(rules)))
    if not entries:
        raise ValueError(f"{shown_as} has no table, with the columns | {' | '.join(COLUMNS)} |")
    return entries


def _listed(cell: str) -> list[str]:
    return [it for it in re.split(r"\s*,\s*", cell.strip()) if it.strip("` ")]


def _rows(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each row below a table's head, with its line and the heading above it."""
    tokens, group, line, cells = _parser().parse(text), "", 0, list[str]()
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            group = "" if token.tag == "h1" else following.content
        elif token.type == "tr_open" and token.map:
            line, cells = token.map[0] + 1, []
        elif token.type == "td_open":
            cells.append(following.content)
        elif token.type == "tr_close" and any(cells):
            yield line, group, cells


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table")
