"""Fills the templates, and turns Python into HTML. Whatever is not ours is escaped."""

from base64 import b64encode
from difflib import ndiff
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from textwrap import dedent
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from onceward.spec.values import ABSENT
from onceward.tooling.book.chapters import without_docstring
from onceward.tooling.book.prose import anchor, page_name, slug
from onceward.tooling.mutants.catalogue import Edit
from onceward.tooling.traceability import in_checkout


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
    scripts = {it: (assets / f"{it}.js").read_text(encoding="utf-8") for it in ("keys", "search", "viewer")}
    environment.globals |= {
        "stylesheet": Markup((assets / "book.css").read_text(encoding="utf-8")),
        "scripts": {name: Markup(it) for name, it in scripts.items()},
        "script_digests": [b64encode(sha256(it.encode()).digest()).decode() for it in scripts.values()],
        "version": version("onceward"),
        "ABSENT": ABSENT,
    }
    environment.filters |= {
        "anchor": anchor,
        "python": _python,
        "without_docstring": without_docstring,
        "diff": _diff,
        "in_checkout": in_checkout,
        "grouped": "{:,}".format,
        "slug": slug,
        "page": page_name,
    }
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}
    return environment


@cache
def _python(source: str, numbered: bool = False) -> Markup:
    formatter = HtmlFormatter(linespans="L") if numbered else HtmlFormatter()
    html = highlight(dedent(source), PythonLexer(), formatter)
    return Markup(html.replace("<pre>", '<pre tabindex="0">', 1))  # So that keys can scroll it.


def _diff(edit: Edit) -> list[tuple[str, str]]:
    old, new = (text.strip("\n").splitlines() for text in (edit.old, edit.new))
    return [(line[0], line[2:]) for line in ndiff(old, new) if line[0] != "?"]
