"""The rule book, and the viewer, of a user's spec."""

import re
import subprocess
from pathlib import Path

import pytest

from book.test_site import assert_every_link_leads_to_a_page, text_of
from checker.conftest import Onceward
from onceward.tooling.book.provenance import provenance_of
from onceward.tooling.book.tables import read_entries

LEASE = (Path(__file__).parents[2] / "examples/lease.py").read_text()
OURS = re.compile(r"kernel|guide|planted|contract|permit|CAS-1", re.IGNORECASE)
OPTIONS = ("--spec=lease.py:spec", "--impl=lease.py:Adapter")
ODD = '''
from attrs import evolve
from onceward.spec import Lifecycle

@spec.rule()
def climbs(step):
    """../<b>a.b|c: It may be called <i>anything</i>."""
    return True

spec.rule("it is busy", lambda step: step.answer == "busy")(lambda step: step.after.token >= 0)
lock = Lifecycle("Lock", "Who has it.", lambda it: {"lock": it.holder or "free"}, lambda step, _: "a step")
spec = evolve(spec, lifecycles=[lock])
'''
LEADS_TO = '''
from onceward.spec import Fair

expiry = Fair("<b>time passes", lambda step: step.before.holder and not step.after.holder)

@spec.leads_to("the lease is held", lambda step: step.after.holder, fair=FAIR)
def freed(step):
    """LEASE-2: A lease is free in the end."""
    return not step.after.holder
'''


@pytest.fixture
def onceward(tmp_path):
    (tmp_path / "lease.py").write_text(LEASE)
    return Onceward(tmp_path)


def test_it_has_the_users_rules_and_nothing_of_ours(onceward, page):
    ran = onceward("book", "site", "--json", *OPTIONS)
    site = onceward.cwd / "site"
    assert (ran.status, ran.json["witnesses"]) == (0, 1)
    assert_every_link_leads_to_a_page(site)
    assert [it.name for it in site.rglob("*.html") if OURS.search(text_of(it))] == []
    text = text_of(site / "rules/LEASE-1.html")
    for part in ("Only the newest token writes.", "def fenced(", "on the implementation. They agreed"):
        assert part in text
    assert f"Its hard case came up {ran.json['check']['rules']['LEASE-1']['explore']} times" in text

    page.goto((site / "traces/LEASE-1.html").as_uri())
    page.keyboard.press("End")
    assert page.inner_text("#position") == "Step 4 of 4" and "fenced" in page.inner_text(
        "[aria-current=step]"
    )


def test_search_leads_from_an_answer_and_from_the_users_own_term_to_the_rule(onceward, page):
    terms = "| term | means | rules |\n| - | - | - |\n| token, <i>ticket | A <b>number</b>. | LEASE-1 |\n\n"
    (onceward.cwd / "terms.md").write_text(terms, encoding="utf-8-sig", newline="\r\n")
    assert onceward("book", "site", OPTIONS[0], "--terms=terms.md").status == 0
    site = onceward.cwd / "site"
    assert "Any real system: the model ran alone" in text_of(site / "rules/LEASE-1.html")
    assert re.search(
        r"busy A shortest trace no rule .*fenced A shortest trace LEASE-1", text_of(site / "codes.html")
    )

    page.goto((site / "search.html").as_uri())
    page.keyboard.type("<i>ticket")
    assert "A <b>number</b>." in page.inner_text("#results") and page.locator("b, i").count() == 0
    page.fill("#query", "fenced")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.click(".statement >> text='token'")
    assert page.inner_text(":target dd") == "A <b>number</b>. LEASE-1"


def test_the_commit_is_named_only_if_it_holds_the_spec_and_edits_are_admitted(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout.strip()

    (spec := tmp_path / "lease.py").write_text(LEASE)
    git("init")
    git("commit", "--allow-empty", "-m", "Begin")
    assert provenance_of(spec).commit is None
    git("add", "lease.py")
    git("commit", "-m", "Add the spec")
    assert not provenance_of(spec).is_edited
    spec.write_text(LEASE + "# An edit.\n")
    assert Onceward(tmp_path)("book", "site", OPTIONS[0]).status == 0
    said = f"on commit {git('rev-parse', 'HEAD')[:12]} with edits that were not committed"
    assert said in text_of(tmp_path / "site/check.html")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "cannot read terms.md"),
        (b"\xff", "not UTF-8"),
        (b"token: a number", "has no table"),
        (b"| a | b |\n| - | - |\n| token | |", "terms.md, line 3"),
    ],
)
def test_a_bad_file_of_terms_is_named(tmp_path, content, complaint):
    if content:
        (tmp_path / "terms.md").write_bytes(content)
    with pytest.raises(ValueError, match=complaint):
        read_entries(tmp_path / "terms.md", "terms.md")


def test_so_is_a_term_that_cites_no_rule_of_the_spec(onceward):
    (onceward.cwd / "terms.md").write_text("| a | b | c |\n| - | - | - |\n| token | A number. | LEASE-9 |")
    ran = onceward("book", "site", OPTIONS[0], "--terms=terms.md")
    assert ran.status == 2 and "LEASE-9, and there is no such rule" in ran.errors
    assert not (onceward.cwd / "site").exists()


def test_a_leads_to_rule_shows_what_it_assumes_and_claims_nothing_of_fuzzing(onceward):
    (onceward.cwd / "lease.py").write_text(LEASE + LEADS_TO.replace("FAIR", "[expiry]"))
    assert onceward("book", "site", OPTIONS[0]).status == 0
    text = text_of(onceward.cwd / "site/rules/LEASE-2.html")
    for part in ("Assuming that <b>time passes.", "no fair history puts the goal off", "Sampled Nothing."):
        assert part in text

    (onceward.cwd / "lease.py").write_text(LEASE + LEADS_TO.replace("FAIR", "[]"))
    assert onceward("book", "site", OPTIONS[0]).status == 1
    text = text_of(onceward.cwd / "site/rules/LEASE-2.html")
    assert "Broken in this check" in text and "no fair history" not in text
    assert "the model breaks LEASE-2" in text_of(onceward.cwd / "site/traces/counterexample.html")


def test_odd_rules_get_pages_of_their_own_and_states_are_drawn(onceward):
    (onceward.cwd / "lease.py").write_text(LEASE + ODD)
    ran = onceward("book", "site", OPTIONS[0])
    site = onceward.cwd / "site"
    assert ran.status == 0, ran.out + ran.errors
    assert_every_link_leads_to_a_page(site)
    assert len(list(site.glob("rules/*.html"))) == 3
    assert "on the model alone" in text_of(site / "index.html") and "free → A" in text_of(
        site / "states.html"
    )
    assert not any(re.search("<[bi]>", it.read_text()) for it in site.rglob("*.html"))


def test_a_broken_implementation_gives_a_red_book_and_a_trace_to_step_through(onceward):
    (onceward.cwd / "lease.py").write_text(LEASE.replace("return token == self.newest", "return True"))
    assert onceward("book", "site", *OPTIONS).status == 1
    assert "The check failed" in text_of(onceward.cwd / "site/index.html")
    (trace,) = onceward.cwd.glob(".onceward/traces/*")
    assert onceward("replay", trace, "--html=trace.html", *OPTIONS).status == 1
    for name in ("site/traces/counterexample.html", "trace.html"):
        assert "At step 4 the implementation breaks LEASE-1" in text_of(onceward.cwd / name)
    assert onceward("book", "--markdown=rules.md", *OPTIONS).status == 1
    assert not (onceward.cwd / "rules.md").exists()


def test_as_markdown_it_links_to_the_users_file(onceward):
    assert onceward("book", "--markdown=docs/rules.md", *OPTIONS).status == 0
    text = (onceward.cwd / "docs/rules.md").read_text()
    assert "[`fenced`](../lease.py)" in text and "Write(client: A, token: 1)\n    K-->>P0: fenced" in text
    assert not OURS.search(text)


@pytest.mark.parametrize(
    ("option", "complaint"), [("--faults", "onceward's own code"), ("--impl=lease.py:LockServer", "apply")]
)
def test_bad_input_is_named(onceward, option, complaint):
    ran = onceward("book", "site", OPTIONS[0], option)
    assert ran.status == 2 and complaint in ran.errors and not (onceward.cwd / "site").exists()
