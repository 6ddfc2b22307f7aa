"""specs/codes.md and specs/terms.md keep up with the product and the rules."""

import ast
import re
from typing import get_args

from book.small import RULES
from onceward.kernel.driver.wire.faults import FaultCode
from onceward.model.authority.state import Code
from onceward.tooling.book.codes import our_codes
from onceward.tooling.book.glossary import read_glossary
from onceward.tooling.book.prose import Prose
from onceward.tooling.traceability import PACKAGE, PRODUCT

CODES, GLOSSARY = our_codes(), read_glossary(None, is_ours=True)
TREES = [
    ast.parse(it.read_text())
    for folder in (*PRODUCT, "cli/operating")
    for it in (PACKAGE / folder).rglob("*.py")
]

# Each call that makes an error, and which of its arguments is the code.
MAKERS = dict.fromkeys(["Refusal", "Refused", "InvalidInput", "StoreError", "Rejection", "fault"], 0)
MAKERS |= {"TerminalFailure": 0, "Ending": 2, "reject": 3}
# A code may also reach one by way of a variable, so in such a file whatever is spelled like a code is one.
SPELLED_LIKE_ONE = re.compile(r"[a-z]+(-[a-z]+)+|[A-Z]+(_[A-Z]+)*_(EXHAUSTED|VIOLATION)")
OTHER_WORDS = re.compile(
    r"(onceward|before|after)-.*|add-nodes|invalidate-node|raise-limit|idempotent-keyed|zero-delta-attempt|wf-node|not-started"
    r"|cannot-tell|no-usage|not-happened|nothing-to-undo|refused|pydantic-ai|x-stainless-retry-count"
)


def strings(node):
    return {it.value for it in ast.walk(node) if isinstance(it, ast.Constant) and isinstance(it.value, str)}


def codes_in(tree):
    calls = [it for it in ast.walk(tree) if isinstance(it, ast.Call)]
    made = [(it, MAKERS[name]) for it in calls if (name := ast.unparse(it.func).split(".")[-1]) in MAKERS]
    given = [it for call, at in made for it in call.args[at : at + 1] if isinstance(it, ast.Constant)]
    spelled = filter(SPELLED_LIKE_ONE.fullmatch, strings(tree) if made or "Refusal" in ast.dump(tree) else ())
    return {it for it in (*spelled, *(it.value for it in given)) if it and not OTHER_WORDS.fullmatch(it)}


def test_every_code_that_the_product_can_give_is_listed_and_no_other():
    from onceward.agent.outcomes import _ENDINGS

    given = {*get_args(Code), *get_args(FaultCode), *_ENDINGS}.union(*map(codes_in, TREES))
    assert given == set(CODES), "specs/codes.md needs a row for each code"


def test_a_code_cites_every_rule_that_answers_for_it_and_each_of_the_models_has_one():
    answering = {(word, it.id) for it in RULES.values() for word in it.answers_for if word in CODES}
    assert answering - {(it.name, rule) for it in CODES.values() for rule in it.rules} == set()
    assert [it for it in (*get_args(Code), *get_args(FaultCode)) if not CODES[it].rules] == []


def test_both_tables_cite_only_rules_that_exist_and_every_term_of_ours_has_one():
    assert {rule for it in (*CODES.values(), *GLOSSARY.terms) for rule in it.rules} - set(RULES) == set()
    assert [
        it.names for it in GLOSSARY.terms if not it.rules and it.group not in ("The check", "Evidence")
    ] == []
    assert all(map(GLOSSARY.named, ["unknown", "in doubt", "decide", "permit", "ticket", "owner"]))


def linked(text):
    html = Prose(rules=RULES, codes=CODES, glossary=GLOSSARY).block(text)
    return re.findall(r'href="([^"]*)"', html)


def test_a_term_is_linked_once_and_only_where_it_is_the_term():
    assert linked("Permits, a permit, and one\nin\ndoubt.") == [
        "terms.html#term-permit",
        "terms.html#term-in.doubt",
    ]
    assert linked("We decide that it failed, and permitted a permit-like thing.") == []
    assert linked("`decide`, `ticket-lost`") == ["terms.html#term-decide", "codes.html#code-ticket-lost"]
    assert linked("an unknown dimension") == ["terms.html#term-dimension"]
    assert linked("# A permit\n[the ticket of CAS-1](#here)") == ["#here"]
