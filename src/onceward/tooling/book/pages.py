"""The book as a site, as one Markdown file, and one trace as a page that stands alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from onceward.spec.exports import as_mermaid
from onceward.spec.summary import proof_verdict
from onceward.tooling.book.contents import Book, trace_of
from onceward.tooling.book.diagrams import lay_out
from onceward.tooling.book.markup import render, slug
from onceward.tooling.book.saving import MARKDOWN_MARK
from onceward.tooling.book.survey import NOT_YET
from onceward.tooling.book.traces import Trace
from onceward.tooling.specs import LAYERS
from onceward.tooling.traceability import PACKAGE


class Page(NamedTuple):
    path: str
    template: str
    values: dict[str, Any]


def as_markdown(book: Book) -> str:
    return render("rules.md", book=book, mark=MARKDOWN_MARK, as_mermaid=as_mermaid, NOT_YET=NOT_YET)


def as_viewer(trace: Trace) -> str:
    return render("trace.html", book=None, root="", trace=trace, layers=LAYERS)


def as_site(book: Book) -> dict[str, str]:
    """Each page by its path. Every one carries its own style, and asks for no other file."""
    shared = {"book": book, "layers": LAYERS, "lay_out": lay_out, "proof_verdict": proof_verdict}
    return {
        path: render(template, root="../" * path.count("/"), here=path, **shared, **values)
        for path, template, values in _pages(book)
    }


def _pages(book: Book) -> Iterator[Page]:
    for name in ("index", "guide", "states", "traces", "check"):
        yield Page(f"{name}.html", f"{name}.html", {})
    order = list(dict.fromkeys([*(it.rule.id for it in book.headlines), *book.chapters]))
    for before, rule, after in zip([None, *order], order, [*order[1:], None], strict=False):
        values = {"chapter": book.chapters[rule], "before": before, "after": after}
        yield Page(f"rules/{rule}.html", "rule.html", values)
    for name, trace in _traces(book):
        yield Page(f"traces/{name}.html", "trace.html", {"trace": trace})
    for path in sorted((PACKAGE / "model").rglob("*.py")):
        file = path.relative_to(PACKAGE).as_posix()
        yield Page(f"{file}.html", "source.html", {"file": file, "source": path.read_text(encoding="utf-8")})


def _traces(book: Book) -> Iterator[tuple[str, Trace]]:
    yield from book.witnesses.items()
    yield from ((f"scenario-{number}", trace) for number, trace in enumerate(book.scenarios, 1))
    if book.counterexample:
        yield "counterexample", book.counterexample
    for found in book.surveys:
        for arrows in found.arrows.values():
            yield from (
                (slug(it.shortest.title), trace_of(it.shortest, model_only=True)) for it in arrows.values()
            )
