"""What the search page can find."""

from collections.abc import Iterator
from typing import NamedTuple

from onceward.tooling.book.contents import Book
from onceward.tooling.book.prose import anchor, as_text, page_name, slug


class Hit(NamedTuple):
    kind: str
    names: list[str]  # The first is shown. To type one of them is to ask for this.
    page: str
    title: str
    text: str
    more: str = ""  # Searched, and shown only round a match.


def searchable(book: Book) -> list[Hit]:
    """Among matches that are as good as each other, the earlier comes first."""
    return [*_codes(book), *_terms(book), *_rules(book), *_sections(book), *_scopes(book), *_scenarios(book)]


def _rules(book: Book) -> Iterator[Hit]:
    for id, it in book.chapters.items():
        functions = [place.name for place in (*it.in_kernel, *it.enforcers, *it.contracts)]
        codes = [code.name for code in book.codes_of(id)]
        more = " · ".join([as_text(it.rule.reason), as_text(it.rule.hard_case), *codes, *functions])
        yield Hit(
            "rule", [id, it.title], f"rules/{page_name(id)}.html", it.title, as_text(it.rule.text), more
        )


def _codes(book: Book) -> Iterator[Hit]:
    """A code leads straight to each of its rules."""
    for it in book.codes.values():
        rules = [book.chapters[id] for id in it.rules if id in book.chapters]
        for rule in rules:
            page, text = f"rules/{page_name(rule.rule.id)}.html", as_text(it.meaning or rule.rule.text)
            yield Hit(book.code_noun, [it.name], page, f"→ {rule.rule.id} {rule.title}", text)
        if not rules:
            yield Hit(
                book.code_noun, [it.name], f"codes.html#code-{anchor(it.name)}", "", as_text(it.meaning)
            )


def _terms(book: Book) -> Iterator[Hit]:
    for it in book.glossary.terms:
        names = [name.strip("`") for name in it.names]
        yield Hit("term", names, f"terms.html#term-{anchor(names[0])}", "", as_text(it.meaning))


def _sections(book: Book) -> Iterator[Hit]:
    for heading, text in book.guide.sections if book.guide else ():
        yield Hit("guide", [as_text(heading)], f"guide.html#{slug(heading)}", "", "", as_text(text))
    for found in book.surveys:
        for it, arrows in found.arrows.items():
            states = " · ".join(dict.fromkeys(name for ends in arrows for name in ends))
            if arrows:
                yield Hit("states", [it.title], f"states.html#{slug(it.title)}", "", it.about, states)


def _scopes(book: Book) -> Iterator[Hit]:
    for spec, it in book.coverage.items():
        for work in {
            each.name: each for each in (*it.explored, *it.deep, *it.fuzzed, *it.simulated)
        }.values():
            if work.bounds:
                yield Hit("scope", [work.name], f"check.html#spec-{anchor(spec)}", spec, work.bounds)


def _scenarios(book: Book) -> Iterator[Hit]:
    for number, it in enumerate(book.scenarios, 1):
        yield Hit("trace", [it.title], f"traces/scenario-{number}.html", "", "")
