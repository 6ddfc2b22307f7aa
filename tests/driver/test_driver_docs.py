"""The examples in the driver's pages run as printed."""

import re
from pathlib import Path

from typer.testing import CliRunner

from onceward.cli.app import app

DOCS = Path(__file__).resolve().parents[2] / "docs"


def example(page: str, language: str) -> str:
    (block,) = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    return block


def test_the_hosting_example_publishes_a_provider_call():
    names = {}
    exec(example("driver.md", "python"), names)
    assert names["operation"].transaction.pending_effects() == (names["published"],)


def test_the_feed_example_prints_what_it_shows():
    _, envelopes, answers = re.split(r"^\$ .*\n", example("wire.md", "console"), flags=re.MULTILINE)
    assert CliRunner().invoke(app, ["feed", "-"], input=envelopes).stdout == answers
