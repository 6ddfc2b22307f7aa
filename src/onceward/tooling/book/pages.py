"""The book as a site, as one Markdown file, and one trace as a page that stands alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from onceward.spec.exports import as_mermaid
from onceward.tooling.book import core
from onceward.tooling.book.contents import Book, trace_of
from onceward.tooling.book.diagrams import lay_out
from onceward.tooling.book.markup import render
from onceward.tooling.book.prose import Prose, page_name
from onceward.tooling.book.saving import MARKDOWN_MARK
from onceward.tooling.book.search import searchable
from onceward.tooling.book.survey import NOT_YET, words_in
from onceward.tooling.book.traces import Trace


class Page(NamedTuple):
    path: str
    template: str
    values: dict[str, Any]


def as_markdown(book: Book, to_sources: str) -> str:
    """`to_sources` leads from where it is saved to the root of the model's files."""
    helpers = {"as_mermaid": as_mermaid, "core": core, "NOT_YET": NOT_YET}
    return render("rules.md", book=book, mark=MARKDOWN_MARK, to_sources=to_sources, **helpers)


def as_viewer(trace: Trace) -> str:
    return render("trace.html", book=None, root="", prose=Prose(), trace=trace)


def as_site(book: Book) -> dict[str, str]:
    """Each page by its path. Every one carries its own style, and asks for no other file."""
    shared = {"book": book, "core": core, "lay_out": lay_out, "words_in": words_in, "tabs": _tabs(book)}
    site = {}
    for path, template, values in _pages(book):
        root = "../" * path.count("/")
        prose = Prose(root, book.chapters, book.codes, book.listings.files, book.glossary)
        site[path] = render(template, root=root, here=path, prose=prose, **shared, **values)
    return site


def _tabs(book: Book) -> dict[str, str]:
    """Each page's label, if the book has that page."""
    labels = {
        "index": "Rules",
        "guide": book.guide and "Guide",
        "terms": "Terms",
        "codes": book.codes and f"{book.code_noun.capitalize()}s",
        "states": book.has_states and "States",
        "traces": "Traces",
        "check": "Check",
    }
    return {name: label for name, label in labels.items() if isinstance(label, str)}


def _pages(book: Book) -> Iterator[Page]:
    for name in _tabs(book):
        yield Page(f"{name}.html", f"{name}.html", {})
    yield Page("search.html", "search.html", {"hits": searchable(book)})
    order = list(dict.fromkeys([*(it.rule.id for it in book.in_core), *book.chapters]))
    for before, rule, after in zip([None, *order], order, [*order[1:], None], strict=False):
        values = {"chapter": book.chapters[rule], "before": before, "after": after}
        yield Page(f"rules/{page_name(rule)}.html", "rule.html", values)
    for name, trace in _traces(book):
        yield Page(f"traces/{name}.html", "trace.html", {"trace": trace})
    for file in book.listings.files:
        yield Page(f"{file}.html", "source.html", {"file": file, "source": book.listings.text(file)})


def _traces(book: Book) -> Iterator[tuple[str, Trace]]:
    yield from ((page_name(rule), trace) for rule, trace in book.witnesses.items())
    yield from ((f"scenario-{number}", trace) for number, trace in enumerate(book.scenarios, 1))
    if book.counterexample:
        yield "counterexample", book.counterexample
    arrows = [it for found in book.surveys for each in found.arrows.values() for it in each.values()]
    for scenario in (*(it.shortest for it in arrows), *book.ways_to_codes.values()):
        yield page_name(scenario.title), trace_of(scenario, None)
