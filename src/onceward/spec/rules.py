"""How a rule is written down: a statement, a reason, an invariant and a witness."""

import dis
import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import wraps
from inspect import cleandoc
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar

from attrs import Factory, evolve, field, frozen

Step = TypeVar("Step")
_NAMED = re.compile(r"(\S+): (.+)")


@frozen(eq=False)
class Fair:
    """An assumption that someone keeps acting: if one of these steps is always possible, one is taken.

    A step that changes nothing does not count, unless it does what is due.
    """

    words: str  # Such as "the worker keeps acting".
    covers: Callable[[Any], object]  # step -> it is one of theirs
    each: Callable[[Any], Hashable] | None = field(default=None, kw_only=True)  # step -> whose, of several
    strong: bool = field(default=False, kw_only=True)  # It need only be possible again and again.


@frozen
class LeadsTo:
    trigger: Callable[[Any], object]
    goal: Callable[[Any], object]
    fair: tuple[Fair, ...]

    @property
    def assumptions(self) -> str:
        *others, last = [it.words for it in self.fair] or [""]
        return f"{', '.join(others)} and {last}" if others else last


@frozen
class Broken:
    """What an invariant may give in place of False, to say what is wrong with the step."""

    why: str

    def __bool__(self) -> bool:
        return False


@frozen
class Rule(Generic[Step]):
    id: str
    text: str
    reason: str
    invariant: Callable[[Step], object]  # True of every step.
    hard_case: str
    witness: Callable[[Step], object]  # True of some step, or the rule was never put to the test.
    on: tuple[type, ...]  # The kinds of action that it speaks of; empty means all.
    answers_for: tuple[str, ...]  # The codes and outcomes that it decides.
    leads_to: LeadsTo | None = None  # If it speaks of whole histories. Then no single step breaks it.

    def speaks_of(self, kind: type) -> bool:
        return kind in self.on or not self.on

    @property
    def is_of_a_state(self) -> bool:
        """Whether its code shows that nothing of a step matters to it but the state after it."""
        return not self.on and all(
            type(it) is FunctionType
            and it.__code__.co_argcount > 0
            and _reads_only_after(it.__code__, it.__code__.co_varnames[0])
            for it in (self.invariant, self.witness)
        )


def _reads_only_after(code: CodeType, step: str) -> bool:
    """Each use of that variable, here or in a function within, is `step.after`."""
    if not {"locals", "vars", "eval", "exec", "f_locals"}.isdisjoint(code.co_names):
        return False
    for it, following in pairwise(dis.get_instructions(code)):
        names = it.argval if type(it.argval) is tuple else (it.argval,)
        if step in names and it.opname not in ("MAKE_CELL", "LOAD_CLOSURE"):
            is_loaded_last = it.opname.startswith("LOAD_") and step not in names[:-1]
            if not (is_loaded_last and (following.opname, following.argval) == ("LOAD_ATTR", "after")):
                return False
    return all(_reads_only_after(it, step) for it in code.co_consts if isinstance(it, CodeType))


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

    def leads_to(
        self, case: str, trigger: Callable[[Step], object], *, fair: Iterable[Fair] = ()
    ) -> Callable[[Callable[[Step], object]], Rule[Step]]:
        """Declare a goal: in a `fair` history it holds of each step that is a `trigger`, or of a later one.

        `case` is the trigger in words. The goal's docstring reads as an invariant's does.
        """
        assumed = (fair,) if isinstance(fair, Fair) else tuple(fair)
        if not (isinstance(case, str) and callable(trigger) and all(isinstance(it, Fair) for it in assumed)):
            raise TypeError("write @spec.leads_to(CASE IN WORDS, TRIGGER, fair=[Fair(WORDS, COVERS), ...])")

        def declare(goal: Callable[[Step], object]) -> Rule[Step]:
            rule = self.rule(case, lambda step: trigger(step) and not goal(step))(wraps(goal)(lambda _: True))
            self.rules[rule.id] = evolve(rule, leads_to=LeadsTo(trigger, goal, assumed))
            return self.rules[rule.id]

        return declare

    @property
    def ordered(self) -> list[Rule[Step]]:
        return sorted(self.rules.values(), key=lambda it: (it.id.rstrip("0123456789"), len(it.id), it.id))

    def answering_for(self, words: Iterable[object]) -> list[str]:
        """The rules that answer for these codes."""
        rules = self.rules.values()
        return list(dict.fromkeys(rule.id for word in words for rule in rules if word in rule.answers_for))


def reasons(book: RuleBook[Step], rule_ids: Iterable[str], step: Step) -> str | None:
    """What those of these invariants that give `Broken` say is wrong with the step."""
    said = []
    for rule in filter(None, map(book.rules.get, rule_ids)):
        with suppress(Exception):  # The step is known to be at fault, and may be too odd for a rule to read.
            if isinstance(verdict := rule.invariant(step), Broken):
                said.append(verdict.why)
    return "\n".join(said) or None
