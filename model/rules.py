"""How a rule is written down: a statement, a reason, an invariant and a witness."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Generic, TypeVar

from attrs import Factory, frozen

Step = TypeVar("Step")


@frozen
class Rule(Generic[Step]):
    id: str
    text: str
    reason: str
    invariant: Callable[[Step], object]  # True of every step.
    hard_case: str
    witness: Callable[[Step], object]  # True of some step, or the rule was never put to the test.
    on: tuple[type, ...]  # The kinds of action that it speaks of; empty means all.
    answers_for: tuple[str, ...]  # Codes and field names: a disagreement about one is laid at this rule.


@frozen
class RuleBook(Generic[Step]):
    """The rules of one machine. A step has `before`, `action`, `answer` and `after`."""

    rules: dict[str, Rule[Step]] = Factory(dict)

    def rule(
        self,
        hard_case: str,
        witness: Callable[[Step], object],
        *,
        on: tuple[type, ...] = (),
        answers_for: tuple[str, ...] = (),
    ) -> Callable[[Callable[[Step], object]], Rule[Step]]:
        """Declare an invariant whose docstring reads "ID: the rule", a blank line, then the reason."""

        def declare(invariant: Callable[[Step], object]) -> Rule[Step]:
            statement, _, reason = cleandoc(invariant.__doc__ or "").partition("\n\n")
            rule_id, _, text = " ".join(statement.split()).partition(": ")
            if not (text and reason) or rule_id in self.rules:
                raise ValueError(f"{invariant.__name__} needs an id of its own, a statement and a reason")
            self.rules[rule_id] = Rule(
                rule_id, text, " ".join(reason.split()), invariant, hard_case, witness, on, answers_for
            )
            return self.rules[rule_id]

        return declare
