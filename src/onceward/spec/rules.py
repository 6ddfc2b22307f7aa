"""How a rule is written down: a statement, a reason, an invariant and a witness."""

import re
from collections.abc import Callable, Iterable
from inspect import cleandoc
from typing import Generic, TypeVar

from attrs import Factory, frozen

Step = TypeVar("Step")
_NAMED = re.compile(r"(\S+): (.+)")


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

    def speaks_of(self, kind: type) -> bool:
        return kind in self.on or not self.on


@frozen
class RuleBook(Generic[Step]):
    """The rules of one model. A step has `before`, `action`, `answer` and `after`."""

    rules: dict[str, Rule[Step]] = Factory(dict)

    def rule(
        self,
        hard_case: str = "any step is taken",
        witness: Callable[[Step], object] = lambda step: True,
        *,
        on: tuple[type, ...] = (),
        answers_for: tuple[str, ...] = (),
    ) -> Callable[[Callable[[Step], object]], Rule[Step]]:
        """Declare an invariant whose docstring reads "ID: the rule", a blank line, then the reason."""
        if not isinstance(hard_case, str):
            raise TypeError("write @spec.rule(...), with the hard case in words and a witness of it")

        def declare(invariant: Callable[[Step], object]) -> Rule[Step]:
            paragraph, _, rest = cleandoc(invariant.__doc__ or "").partition("\n\n")
            statement, reason = " ".join(paragraph.split()), " ".join(rest.split())
            named = _NAMED.fullmatch(statement)
            rule_id, text = named.groups() if named else (invariant.__name__, statement)
            if rule_id in self.rules:
                raise ValueError(f"there is already a rule {rule_id}")
            self.rules[rule_id] = Rule(rule_id, text, reason, invariant, hard_case, witness, on, answers_for)
            return self.rules[rule_id]

        return declare

    @property
    def ordered(self) -> list[Rule[Step]]:
        return sorted(self.rules.values(), key=lambda it: (it.id.rstrip("0123456789"), len(it.id), it.id))

    def answering_for(self, words: Iterable[object]) -> list[str]:
        """The rules that answer for these codes or field names."""
        rules = self.rules.values()
        return list(dict.fromkeys(rule.id for word in words for rule in rules if word in rule.answers_for))
