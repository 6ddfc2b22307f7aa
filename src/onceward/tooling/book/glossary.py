"""The terms that a book defines, and how they are recognised in its prose."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from onceward.tooling.book.tables import Entry, read_entries
from onceward.tooling.traceability import PACKAGE

OURS = "specs/terms.md"
_OF_THE_CHECK = Path(__file__).parent / "assets/terms.md"


class Glossary:
    """A name in backticks is a term only where it is written as code, since `failed` is also a plain word."""

    def __init__(self, terms: Sequence[Entry]):
        self._by_name = {_folded(name): term for term in reversed(terms) for name in term.names}
        self.terms = [it for it in terms if self._by_name[_folded(it.names[0])] is it]
        words = sorted((it for it in self._by_name if not it.startswith("`")), key=len, reverse=True)
        choices = "|".join(r"\s+".join(map(re.escape, it.split())) for it in words)
        self._words = re.compile(rf"(?<![\w-])({choices})s?(?![\w-])", re.IGNORECASE)

    def as_code(self, code: str) -> Entry | None:
        return self._by_name.get(_folded(f"`{code}`"))

    def named(self, name: str) -> Entry | None:
        return self.as_code(name) or self._by_name.get(_folded(name))

    def defining(self, names: Iterable[str], text: str) -> list[Entry]:
        """The terms among those names, and those that the text uses."""
        used = [*map(self.named, names), *(term for _, term in self.uses_in(text))]
        return [it for it in self.terms if it in used]

    def uses_in(self, text: str) -> Iterator[tuple[re.Match[str], Entry]]:
        return ((it, term) for it in self._words.finditer(text) if (term := self.named(it[1])))


def read_glossary(file: Path | None, *, is_ours: bool) -> Glossary:
    """A user's `file` first, so that it can give any word a meaning of its own. Raises ValueError."""
    given = read_entries(file, str(file)) if file else []
    ours = read_entries(PACKAGE / OURS, OURS) if is_ours else []
    return Glossary([*given, *ours, *read_entries(_OF_THE_CHECK, _OF_THE_CHECK.name)])


def _folded(name: str) -> str:
    return " ".join(name.lower().split())
