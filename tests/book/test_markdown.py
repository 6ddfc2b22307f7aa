"""specs/rules.md and the model's guide keep up with the model."""

import re
from inspect import getsource

import pytest

from book.small import HEADLINES, MODEL_RULES, RULES, SmallOnceward
from checker.conftest import Onceward
from onceward.tooling.book.guide import read_guide
from onceward.tooling.traceability import PACKAGE, PRODUCT, RULE_ID, in_model


def test_the_book_is_fresh_and_every_rule_has_a_witness_and_a_counterpart(tmp_path):
    ran = Onceward(tmp_path)("book", "--markdown", "rules.md", "--json")
    assert ran.json["problems"] == [] and ran.json["witnesses"] == len(MODEL_RULES)
    fresh, saved = (
        it.read_text(encoding="utf-8") for it in (tmp_path / "rules.md", PACKAGE / "specs/rules.md")
    )
    if fresh != saved:
        pytest.fail("specs/rules.md is stale: run `onceward book --markdown specs/rules.md`")
    sections = re.findall(r"^### ([A-Z]+-\d+)$", fresh, re.MULTILINE)
    assert sections[:5] == HEADLINES and sorted(sections) == sorted(RULES)
    assert len(fresh.partition("### ")[0].split()) < 150 and len(fresh.split()) < 100 * len(RULES)


def test_it_is_not_written_while_a_rule_lacks_either(tmp_path):
    onceward = SmallOnceward(tmp_path, scopes={"authority": ["misuse"]})
    for path in (tmp_path / "copy/onceward/kernel").rglob("*.py"):
        path.write_text(path.read_text().replace("CANON-3", "a rule"))
    ran = onceward("book", "--markdown", "rules.md", "--json")
    assert ran.status == 3 and not (tmp_path / "rules.md").exists()
    assert {"CAS-1 has no witness", "CANON-3 has no kernel counterpart"} <= set(ran.json["problems"])


def test_every_rule_that_is_cited_has_an_invariant_that_looks_at_the_step():
    folders = ("model", "contracts", *PRODUCT)
    files = [PACKAGE / "model/README.md", *(path for it in folders for path in (PACKAGE / it).rglob("*.py"))]
    cited = {it for path in files for it in RULE_ID.findall(path.read_text(encoding="utf-8"))}
    assert {it for it in cited if not it.startswith(("SHA-", "UTF-", "ISO-", "RFC-"))} == set(RULES)
    for rule in MODEL_RULES.values():
        assert "step" in getsource(rule.invariant).rpartition('"""')[2], rule.id


def test_the_guide_links_to_every_file_that_states_a_rule_and_to_none_that_is_gone():
    linked = {f"model/{it}" for it in re.findall(r"\]\(([^)]+)\)", read_guide().text)}
    assert linked >= {in_model(rule).file for rule in RULES.values()}
    assert [it for it in linked if not (PACKAGE / it).is_file()] == []
