"""Reports for a person. Whatever a model or an implementation says is shown as text."""

import inspect
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from onceward.spec.outcomes import Outcome, Row, Violation
from onceward.spec.plan import Plan
from onceward.spec.report import Verdict
from onceward.spec.rules import Rule
from onceward.spec.target import Pair
from onceward.spec.values import ABSENT
from onceward.text import printable

MOST_CHANGES = 6
MOST_GAPS = 5
WIDTH = 140  # Where there is no terminal to go by.
_PLACES = {"prove": "contract", "simulate": "workload"}
_COLOURS = {"pass": "green", "violation": "red", "incomplete": "yellow"}

# A rule, and whether the model alone is at fault -> where it stands, each as a label and a place.
Locate = Callable[[Rule[Any], bool], Iterable[tuple[str, object]]]


def where_it_is_declared(rule: Rule[Any], model_only: bool) -> Iterable[tuple[str, object]]:
    code = getattr(inspect.unwrap(rule.invariant), "__code__", None)
    return [("model", f"{code.co_filename}:{code.co_firstlineno} {code.co_name}")] if code else []


class Display:
    def __init__(self, file: io.TextIOBase | None = None, locate: Locate = where_it_is_declared):
        self._console = Console(file=file, markup=False, emoji=False, highlight=False)  # type: ignore[arg-type]
        self._console.width = self._console.width if self._console.is_terminal else WIDTH
        self.locate = locate

    def say(self, text: object = "", style: str | None = None) -> None:
        self._console.print(printable(text), style=style, soft_wrap=True)

    def table(self, columns: list[str], rows: list[list[object]]) -> None:
        """Numbers are set to the right. A column that is empty throughout is left out."""
        kept = [at for at in range(len(columns)) if any(row[at] != "" for row in rows)]
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for at in kept:
            cells = [row[at] for row in rows]
            short = max(len(str(cell)) for cell in cells) <= 16
            numeric = any(isinstance(cell, int | float) for cell in cells)
            table.add_column(
                columns[at], justify="right" if numeric else "left", no_wrap=short, overflow="fold"
            )
        for row in rows:
            table.add_row(
                *(f"{row[at]:,}" if isinstance(row[at], int) else printable(row[at]) for at in kept)
            )
        if rows:
            self._console.print(table)
            self.say()

    def steps(
        self, rows: Sequence[Row], rules: list[list[str]] | None = None, answers: str = "the model answers"
    ) -> None:
        lines: list[list[object]] = []
        for number, row in enumerate(rows, 1):
            changes = [
                f"{it.path}: {it.left} -> {it.right}".replace(f"{ABSENT} -> ", "") for it in row.changed
            ]
            if len(changes) > MOST_CHANGES:
                changes[MOST_CHANGES:] = [f"and {len(changes) - MOST_CHANGES} more"]
            behind = " ".join(rules[number - 1]) if rules else ""
            lines.append(
                [
                    number,
                    row.who,
                    row.did,
                    row.answer,
                    behind,
                    "\n".join(it.removeprefix(": ") for it in changes),
                ]
            )
        self.table(["#", "who", "does", answers, "rule", "and changes"], lines)

    def violation(
        self,
        violation: Violation,
        pair: Pair,
        stepless: str = "At the start",
        simulated: Sequence[Rule[Any]] = (),
    ) -> None:
        if simulated:
            self.steps(violation.rows, answers="with")
        else:
            self.steps(violation.rows)
        at = f"At step {len(violation.rows)}" if violation.rows else stepless
        who = violation.who(pair.called)
        if violation.error:
            self.say(f"{at} the {who} failed: {violation.error}", "bold red")
        elif violation.culprit == "either" and violation.rules:
            differ = f"the model and the {pair.called} decide {', '.join(violation.rules)} differently"
            self.say(f"{at} {differ}. Judge from the rule which is wrong.", "bold red")
        elif violation.culprit == "either":
            self.say(f"{at} {violation.title(pair.called)}. No invariant fails.", "bold red")
        else:
            self.say(f"{at} the {who} breaks {', '.join(violation.rules)}.", "bold red")
        if violation.kernel_answer and violation.kernel_answer != violation.rows[-1].answer:
            self.say(f"The {pair.called} answers: {violation.kernel_answer}")
        self.say(f"{violation.note}\n" if violation.note else "")
        rules = {it.id: it for it in simulated} or pair.spec.book.rules
        for rule in filter(None, map(rules.get, violation.rules)):
            self.say(f"{rule.id}: {rule.text}", "bold")
            places = [
                f"{label + ':':7} {place}" for label, place in self.locate(rule, violation.culprit == "model")
            ]
            self.say("".join(f"  {line}\n" for line in filter(None, [rule.reason, *places])))
        differing: list[list[object]] = [
            [it.path or "the state", it.left, it.right] for it in violation.differences
        ]
        self.table(["what differs", "model", pair.called], differing)

    def failure(self, found: Outcome, plan: Plan) -> None:
        """Where a violation was found, and the violation."""
        assert found.violation is not None
        pair = plan.pair_named(found.spec)
        place = f" {_PLACES.get(found.stage, 'scope')} {found.name}"
        where = f"the {found.spec}{place}" if pair.spec.scopes else found.spec
        seed = f", seed {plan.seed}" * (found.stage in ("fuzz", "simulate"))
        self.say(f"Found by {found.stage} in {where}{seed}. {found.bounds}".rstrip() + "\n")
        stepless = "In the proof" if found.stage == "prove" else "At the start"
        simulated = plan.simulated_rules[found.spec] if found.stage == "simulate" else ()
        self.violation(found.violation, pair, stepless, simulated)

    def gaps(self, gaps: Sequence[str], in_full: bool = False) -> None:
        """What was not examined. It comes before anything that could be taken for a pass."""
        if not gaps:
            return
        self.say("Not examined:", "bold yellow")
        shown = gaps if in_full or len(gaps) <= MOST_GAPS else gaps[: MOST_GAPS - 1]
        for gap in shown:
            self.say(f"  {gap}")
        if len(shown) < len(gaps):
            self.say(f"  and {len(gaps) - len(shown)} more, which --verbose lists")
        self.say()

    def verdict(self, verdict: Verdict, rest: str = "") -> None:
        self.say(f"{verdict.upper()}{rest}", f"bold {_COLOURS[verdict]}")
