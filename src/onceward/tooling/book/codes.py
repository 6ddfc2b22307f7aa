"""The way from a refusal or an error to its rules."""

from collections.abc import Mapping, Sequence

from attrs import frozen

from onceward.spec.scenario import Scenario
from onceward.tooling.book.survey import Survey
from onceward.tooling.book.tables import read_entries
from onceward.tooling.traceability import PACKAGE

OURS = "specs/codes.md"


@frozen
class Code:
    name: str
    rules: list[str]
    meaning: str = ""
    group: str = ""


def our_codes() -> dict[str, Code]:
    """All that the product can give, which is more than its model can. Raises ValueError."""
    entries = read_entries(PACKAGE / OURS, OURS)
    codes = [Code(name.strip("`"), it.rules, it.meaning, it.group) for it in entries for name in it.names]
    return {it.name: it for it in codes}


def answers_of(found: Survey) -> dict[str, Code]:
    """A user's model does not say which answers are refusals, so each that it was seen to give is listed."""
    return {
        name: Code(name, _behind(name, found.spec.book.answering_for([name]), found.witnesses))
        for name in sorted(found.answers)
    }


def _behind(answer: str, declared: Sequence[str], witnesses: Mapping[str, Scenario]) -> list[str]:
    """Failing a rule that says that it answers for it, those whose shortest witness ends in it."""
    return list(declared) or [rule for rule, it in witnesses.items() if it.lines[-1].expect == answer]
