"""What the site says, and where the command will write it."""

import re
import shutil
from html import unescape
from urllib.parse import urldefrag

import pytest

from book.small import HEADLINES, SmallOnceward
from checker.conftest import Onceward
from onceward.tooling.book import saving
from onceward.tooling.mutants.catalogue import PACKAGE, Edit, Mutant, listed
from onceward.tooling.prove import contracts
from onceward.tooling.specs import PAIRS

ONE_SCOPE = {"authority": ["permits"]}


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    body = re.sub(r"<script.*?</script>", "", body, flags=re.DOTALL)
    body = re.sub(r"</(dt|dd|td|th)>", " ", body)
    return " ".join(unescape(re.sub(r"<[^>]+>", "", body)).split())


def test_every_link_leads_to_a_page_of_the_book_and_nothing_else_is_asked_for(site):
    assert len(list(site.rglob("*.html"))) > 40
    assert_every_link_leads_to_a_page(site)


def assert_every_link_leads_to_a_page(site):
    pages = {path.resolve(): path.read_text(encoding="utf-8") for path in site.rglob("*.html")}
    for path, html in pages.items():
        assert "default-src 'none'" in html
        assert not re.search(r"<[^>]+\ssrc=|@import|url\((?!#)", html), path
        assert str(site.parent) not in html and str(PACKAGE) not in html, path
        for link in set(re.findall(r'<[^>]+ href="([^"]*)"', html)) - {"data:,"}:
            file, anchor = urldefrag(link)
            target = pages[(path.parent / file).resolve() if file else path]
            assert not anchor or f'id="{anchor}"' in target, (path, link)


def test_a_rule_page_has_its_evidence_and_the_figures_of_the_run(built):
    site, report = built
    text, check = text_of(site / "rules/CAS-1.html"), report["check"]
    assert (report["verdict"], report["witnesses"]) == ("pass", len(HEADLINES) + 1)
    for part in ("def compare(", "def single_winner(", "def swap_refusal(", "blocked: cas-conflict"):
        assert part in text
    assert len(proofs := check["rules"]["CAS-1"]["contracts"]) > 1
    assert all(re.search(rf"{name} \S+ confirmed", text) for name in proofs)
    assert "Proved for any size" in text and "did not run all the rules that test that" in text
    assert "for any size" not in text_of(site / "rules/JOURNAL-4.html")
    assert f"Its hard case came up {check['rules']['CAS-1']['explore']:,} times" in text
    scope = check["explore"]["scopes"][0]
    assert f"{scope['name']} {scope['bounds']} {scope['states']:,}" in text
    assert "the commit does not compare revisions in the kernel not run" in text
    assert "The check passed within its bounds, for some rules only" in text


def test_the_checks_page_counts_what_it_lacks_and_lists_the_scopes_that_it_did_not_run(built):
    site, report = built
    text, rules = text_of(site / "check.html"), report["check"]["rules"]
    of_the_kernel = {
        name for it in PAIRS for name in contracts(it).keys() - contracts(it, model_only=True).keys()
    }
    lacks = {
        "Not proved for any size": [not it["proved_for_any_size"] for it in rules.values()],
        "No contract on the kernel": [of_the_kernel.isdisjoint(it["contracts"]) for it in rules.values()],
        "Hard case never fuzzed": [not it["fuzz"] for it in rules.values()],
    }
    for lack, lacking in lacks.items():
        assert f"{lack}: {sum(lacking)} of {len(rules)} rules" in text
    for rule, it in rules.items():
        is_admitted = "Fuzzing did not reach its hard case" in text_of(site / f"rules/{rule}.html")
        assert is_admitted == (not it["fuzz"]), rule
    deep = PAIRS["authority"].spec.deep_scopes[0]
    assert "Explored: 2 of its 3 scopes" in text
    assert f"no part of this check. {deep.name} {deep.bounds}" in text
    assert re.search(r"ran for this book on \d{4}-\d\d-\d\d at .* in no git commit", text)


def test_the_states_page_defines_its_words_and_leads_to_their_rules(site):
    html = (site / "states.html").read_text()
    defined = set(re.findall(r"<dt>(?:<code>)?([^<]+)", html))
    assert {"unknown", "in doubt", "completed"} <= defined
    assert 'href="rules/JOURNAL-1.html"' in html


def test_the_diagrams_hold_the_explored_changes_and_no_others(site):
    text = text_of(site / "states.html")
    journal = text[text.index("Journal entries") : text.index("The driver's focus")]
    assert "started → unknown" in journal and "unknown → completed" in journal
    assert "completed →" not in journal
    assert "agent → nested workflow" in text
    assert "pending → invalidated" not in text  # The small scopes invalidate nothing.


def test_a_broken_kernel_marks_every_page_and_replaces_a_green_book(site, tmp_path):
    fault = next(fault for fault in listed(in_model=False) if fault.number == 1)
    onceward = SmallOnceward(tmp_path, fault, scopes=ONE_SCOPE)
    folder = shutil.copytree(site, tmp_path / "site")
    (folder / "CNAME").write_text("mine")
    ran = onceward("book", "site", "--rule=CAS-1", "--faults", "--json")
    assert (ran.status, ran.json["verdict"], ran.json["faults"]["planted"]) == (1, "violation", 0)
    for page in folder.rglob("*.html"):
        assert "The check failed" in text_of(page) and "The check passed" not in text_of(page), page
    assert "the kernel breaks CAS-1" in text_of(folder / "traces/counterexample.html")
    text = text_of(folder / "rules/CAS-1.html")
    assert "Broken in this check" in text and "They agreed" not in text and "Every interleaving" not in text
    assert (folder / "CNAME").read_text() == "mine"


def test_a_core_that_is_refuted_is_not_said_to_be_proved(tmp_path):
    late = Edit("model/core.py", "revision=it.revision + 1", "revision=(it.revision + 1) % 1000")
    ran = SmallOnceward(tmp_path, Mutant("", (late,)), {"authority": ["misuse"]})(
        "book", "site", "--rule=CAS-1"
    )
    assert ran.status == 1, ran.out + ran.errors
    assert "revision=999" in text_of(tmp_path / "site/check.html")
    assert "CAS-1 Single winner fails Of all" in text_of(tmp_path / "site/index.html")
    assert re.search(r"The contract \w+: refuted", text_of(tmp_path / "site/rules/CAS-1.html"))


def test_a_rule_of_the_simulation_has_what_was_sampled_and_claims_no_more(tmp_path):
    small = Edit(
        "tooling/simulation/simulator.py", "it.cycles * _rounds_in_a_cycle(it)", 'int(name == "logs")'
    )
    onceward = SmallOnceward(tmp_path, Mutant("", (small,)), ONE_SCOPE)
    ran = onceward("book", "site", "--rule=LOG-3", "--json")
    assert ran.status == 0, ran.out + ran.errors
    assert_every_link_leads_to_a_page(tmp_path / "site")
    text, check = text_of(tmp_path / "site/rules/LOG-3.html"), ran.json["check"]
    assert f"Proved Nothing. Explored Nothing. Sampled {check['simulate']['episodes']} episodes" in text
    assert f"Its hard case came up in {check['rules']['LOG-3']['simulate']} of them" in text
    assert "Promises of the whole product" in text_of(tmp_path / "site/index.html")


def test_a_check_that_is_cut_short_is_not_green(tmp_path):
    ran = SmallOnceward(tmp_path, scopes=ONE_SCOPE)("book", "site", "--rule=JOURNAL-1", "--seconds=0")
    assert ran.status == 3 and "INCOMPLETE" in ran.out
    text = text_of(tmp_path / "site/rules/JOURNAL-1.html")
    assert "The check is incomplete" in text and "Proved Nothing. Explored Nothing. Sampled Nothing." in text
    assert "1 scope that this check did not get through: permits" in text and "not run" in text
    assert "not proved in this check" in text_of(tmp_path / "site/index.html")
    assert "was not put to the test" in text


def test_faults_are_said_to_be_caught_only_once_planted(tmp_path):
    onceward = SmallOnceward(tmp_path, scopes=ONE_SCOPE)
    ran = onceward("book", "site", "--rule=PERMIT-2", "--faults", "--json")
    faults = ran.json["faults"]
    assert ran.status == 0 and faults["caught"] == faults["planted"] == faults["listed"] > 1
    text = text_of(tmp_path / "site/rules/PERMIT-2.html")
    assert "in the kernel caught" in text and "in the model caught" in text and "not run" not in text


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["mine"], "is not a book"),
        (["mine/notes.md"], "is not a folder"),
        (["mine/notes.md/site"], "is not a folder"),
        (["--markdown", "mine/notes.md"], "is not a book"),
        ([], "give a folder"),
        (["site", "--rule", "CAS-99"], "there is no rule"),
    ],
)
def test_bad_input_is_named_and_nothing_is_touched(tmp_path, arguments, complaint):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.md").write_text("mine")
    ran = Onceward(tmp_path)("book", *arguments)
    assert ran.status == 2 and complaint in ran.errors
    assert {path.name for path in tmp_path.rglob("*")} == {"mine", "notes.md"}
    assert (tmp_path / "mine/notes.md").read_text() == "mine"


def test_an_edited_manifest_removes_nothing_outside_the_book(tmp_path):
    folder, outside = tmp_path / "site", tmp_path / "outside.html"
    outside.write_text("mine")
    saving.save_site({"old.html": "old"}, folder)
    with (folder / saving.MANIFEST).open("a") as manifest:
        manifest.write(f"../outside.html\n{outside}\n")
    saving.save_site({"new.html": "new"}, folder)
    assert outside.exists() and [path.name for path in folder.glob("*.html")] == ["new.html"]
