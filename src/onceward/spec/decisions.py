"""Which rules decide an answer. A rule decides the codes that it `answers_for`, and nothing is guessed."""

from collections.abc import Callable
from typing import Any

from onceward.spec.plain import to_plain
from onceward.spec.rules import RuleBook
from onceward.spec.scenario import HEADLINES
from onceward.spec.values import is_record


def codes_in(answer: Any) -> list[object]:
    """A record's code, outcome and class, or else the answer itself."""
    if not is_record(answer):
        return [to_plain(answer)]
    return [
        *(to_plain(getattr(answer, it)) for it in HEADLINES if hasattr(answer, it)),
        type(answer).__name__,
    ]


def deciding_otherwise(book: RuleBook[Any], ours: Any, theirs: Any) -> list[str]:
    """The rules behind a code that only one of two answers has. Those of the first come first."""
    left, right = codes_in(ours), codes_in(theirs)
    return book.answering_for(
        [*(it for it in left if it not in right), *(it for it in right if it not in left)]
    )


def states_its_codes(book: RuleBook[Any]) -> bool:
    """If it does not, a rule's decision is whether an answer is its hard case."""
    return any(it.answers_for for it in book.rules.values())


def verdict_of(predicate: Callable[[Any], object], step: Any) -> bool | None:
    """None if the step, which is already known to be at fault, is too odd for it to read."""
    try:
        return bool(predicate(step))
    except Exception:
        return None
