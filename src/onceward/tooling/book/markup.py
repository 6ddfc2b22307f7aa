"""Turns Markdown and Python into HTML, and fills the templates. Whatever is not ours is escaped."""

import re
from base64 import b64encode
from collections.abc import Container, Sequence
from difflib import ndiff
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from textwrap import dedent
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context, select_autoescape
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from onceward.spec.values import ABSENT
from onceward.tooling.mutants.catalogue import Edit
from onceward.tooling.traceability import RULE_ID, in_checkout


def render(template: str, **values: Any) -> str:
    """A lone surrogate could not be saved, and a browser would drop a NUL, so both are spelled out."""
    text = _environment().get_template(template).render(values)
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    assets = files(__package__) / "assets"
    script = (assets / "viewer.js").read_text(encoding="utf-8")
    environment.globals |= {
        "stylesheet": Markup((assets / "book.css").read_text(encoding="utf-8")),
        "script": Markup(script),
        "script_digest": b64encode(sha256(script.encode()).digest()).decode(),
        "version": version("onceward"),
        "ABSENT": ABSENT,
    }
    environment.filters |= {
        "prose": _prose,
        "python": _python,
        "diff": _diff,
        "in_checkout": in_checkout,
        "grouped": "{:,}".format,
        "slug": slug,
        "page": page_name,
        "cell": _cell,
        "heading": _heading_anchor,
    }
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}
    return environment


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


def page_name(text: str) -> str:
    """A user's rule may have any id, and each needs a file of its own."""
    if RULE_ID.fullmatch(text) and len(text) < 60:
        return text
    return f"{slug(text)[:60]}-{sha256(text.encode(errors='replace')).hexdigest()[:6]}".lstrip("-")


def _heading_anchor(text: str) -> str:
    """As GitHub makes one."""
    return re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")


def _cell(text: str) -> str:
    """Of a table in Markdown."""
    return " ".join(text.split()).replace("|", "\\|")


@cache
def _python(source: str, numbered: bool = False) -> Markup:
    formatter = HtmlFormatter(linespans="L") if numbered else HtmlFormatter()
    html = highlight(dedent(source), PythonLexer(), formatter)
    return Markup(html.replace("<pre>", '<pre tabindex="0">', 1))  # So that keys can scroll it.


def _diff(edit: Edit) -> list[tuple[str, str]]:
    old, new = (text.strip("\n").splitlines() for text in (edit.old, edit.new))
    return [(line[0], line[2:]) for line in ndiff(old, new) if line[0] != "?"]


@pass_context
def _prose(context: Context, text: str, inline: bool = False) -> Markup:
    """Rule ids become links to their pages, and links to the model's files lead to the book's copies."""
    book = context.get("book")
    links = {"root": context.get("root"), "rules": book.chapters if book else ()}
    return Markup(_markdown().renderInline(text, links) if inline else _markdown().render(text, links))


@cache
def _markdown() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    markdown.add_render_rule("text", _text)
    markdown.add_render_rule("link_open", _link)
    markdown.add_render_rule("heading_open", _heading)
    return markdown


def _text(renderer: Any, tokens: Sequence[Token], at: int, options: Any, links: dict[str, Any]) -> str:
    rules: Container[str] = links["rules"]
    return RULE_ID.sub(
        lambda it: (
            f'<a class="id" href="{links["root"]}rules/{page_name(it[0])}.html">{it[0]}</a>'
            if it[0] in rules
            else it[0]
        ),
        str(escape(tokens[at].content)),
    )


def _link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, links: dict[str, Any]) -> str:
    target = str(tokens[at].attrs["href"])
    return Markup('<a href="{}">').format(
        f"{links['root']}model/{target}.html" if target.endswith(".py") else target
    )


def _heading(renderer: Any, tokens: Sequence[Token], at: int, options: Any, links: dict[str, Any]) -> str:
    return f'<{tokens[at].tag} id="{slug(tokens[at + 1].content)}">'
