"""Markdown as HTML, in which rule ids, codes and terms lead to their places in the book."""

import re
from collections.abc import Container, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

from attrs import Factory, define
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup, escape

from onceward.tooling.book.glossary import Glossary
from onceward.tooling.book.tables import Entry
from onceward.tooling.traceability import RULE_ID

# The guide's neighbours in a checkout, and the pages that take their place.
_PAGES = {"rules.md": "index.html", "codes.md": "codes.html", "terms.md": "terms.html"}


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


def page_name(text: str) -> str:
    """A user's rule may have any id, and each needs a file of its own."""
    if RULE_ID.fullmatch(text) and len(text) < 60:
        return text
    return _unique(text)


def anchor(name: str) -> str:
    """Of a code or a term. No two names share one."""
    name = name.strip("`")
    return name.replace(" ", ".") if re.fullmatch(r"[\w -]{1,60}", name, re.ASCII) else _unique(name)


def _unique(text: str) -> str:
    return f"{slug(text)[:60]}-{sha256(text.encode(errors='replace')).hexdigest()[:6]}".lstrip("-")


@define
class Prose:
    """For one page. A term is linked where the page first uses it."""

    root: str = ""  # From the page to the top of the book.
    rules: Container[str] = ()
    codes: Container[str] = ()
    files: Container[str] = ()
    glossary: Glossary | None = None
    _linked: set[str] = Factory(set)

    def block(self, text: str) -> Markup:
        return Markup(_markdown().render(text, {"prose": self}))

    def inline(self, text: str) -> Markup:
        return Markup(_markdown().renderInline(text, {"prose": self}))

    def afresh(self, defining: Entry | None = None) -> "Prose":
        """For a passage that is read on its own, which may be `defining` a term."""
        linked = {defining.names[0]} if defining else set()
        return Prose(self.root, self.rules, self.codes, self.files, self.glossary, linked)

    def name(self, name: str) -> Markup:
        """Of a state, say. It is linked however often it comes."""
        term = self.glossary and self.glossary.named(name)
        return self.afresh()._term(term, name) if term else escape(name)

    def words(self, text: str) -> Markup:
        parts, at = [], 0
        for use, term in self.glossary.uses_in(text) if self.glossary else ():
            parts += [self._with_rules(text[at : use.start()]), self._term(term, use[0])]
            at = use.end()
        return Markup().join([*parts, self._with_rules(text[at:])])

    def code(self, text: str) -> Markup:
        shown = Markup("<code>{}</code>").format(text)
        if term := self.glossary and self.glossary.as_code(text):
            return self._term(term, shown)
        return self._link(f"codes.html#code-{anchor(text)}", shown) if text in self.codes else shown

    def target(self, written: str) -> str | None:
        """Where a link leads from this page. None if it is to a file that the book does not have."""
        file = written.partition("#")[0]
        if not file or re.match(r"https?:|mailto:", file):
            return written
        if f"model/{file}" in self.files:
            return f"{self.root}model/{file}.html"
        page = _PAGES.get(file.rpartition("/")[2])
        return page and f"{self.root}{page}"

    def _term(self, term: Entry, shown: str) -> Markup:
        if (name := term.names[0]) in self._linked:
            return escape(shown)
        self._linked.add(name)
        link = Markup('<a class="term" href="{}terms.html#term-{}" title="{}">{}</a>')
        return link.format(self.root, anchor(name), as_text(term.meaning), shown)

    def _with_rules(self, text: str) -> Markup:
        def link(id: re.Match[str]) -> str:
            return self._link(f"rules/{page_name(id[0])}.html", id[0], "id") if id[0] in self.rules else id[0]

        return Markup(RULE_ID.sub(link, str(escape(text))))

    def _link(self, page: str, shown: str, kind: str = "") -> Markup:
        return Markup('<a class="{}" href="{}{}">{}</a>').format(kind, self.root, page, shown)


def as_text(markdown: str) -> str:
    """With its markup left out."""
    blocks = (it.children or [it] for it in _markdown().parse(markdown))
    return " ".join(" ".join("".join(it.content for it in block) for block in blocks).split())


@cache
def _markdown() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    markdown.core.ruler.before("text_join", "unwrap", _unwrap)
    rules = {"text": _text, "code_inline": _code, "link_open": _link, "link_close": _end_of_link}
    for name, rule in (rules | {"heading_open": _heading, "heading_close": _end_of_heading}).items():
        markdown.add_render_rule(name, rule)
    return markdown


def _unwrap(state: StateCore) -> None:
    """A term of two words may have a line's end between them."""
    for token in (it for block in state.tokens for it in block.children or () if it.type == "softbreak"):
        token.type, token.content = "text", " "


# These are markdown-it's render rules. Nothing is linked "within" a link or a heading.


def _text(renderer: Any, tokens: Sequence[Token], at: int, options: Any, page: dict[str, Any]) -> str:
    prose: Prose = Prose() if page.get("within") else page["prose"]
    return str(prose.words(tokens[at].content))


def _code(renderer: Any, tokens: Sequence[Token], at: int, options: Any, page: dict[str, Any]) -> str:
    prose: Prose = Prose() if page.get("within") else page["prose"]
    return str(prose.code(tokens[at].content))


def _link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, page: dict[str, Any]) -> str:
    page["within"], target = True, page["prose"].target(str(tokens[at].attrs["href"]))
    return f'<a href="{escape(target)}">' if target else "<a>"


def _end_of_link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, page: dict[str, Any]) -> str:
    page["within"] = False
    return "</a>"


def _heading(renderer: Any, tokens: Sequence[Token], at: int, options: Any, page: dict[str, Any]) -> str:
    """People jump to a section, so its terms are linked again."""
    page["within"], page["prose"] = True, page["prose"].afresh()
    return f'<{tokens[at].tag} id="{slug(tokens[at + 1].content)}">'


def _end_of_heading(
    renderer: Any, tokens: Sequence[Token], at: int, options: Any, page: dict[str, Any]
) -> str:
    page["within"] = False
    return f"</{tokens[at].tag}>\n"
