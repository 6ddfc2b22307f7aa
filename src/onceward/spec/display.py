"""Reports for a person. Whatever a model or an implementation says is shown as text."""

import inspect
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from onceward.spec.outcomes import Row, Violation
from onceward.spec.report import Report
from onceward.spec.rules import Rule
from onceward.spec.target import Pair
from onceward.spec.values import ABSENT
from onceward.text import printable

MOST_CHANGES = 6
MOST_GAPS = 12
WIDTH = 140  # Where there is no terminal to go by.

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

    def steps(self, rows: Sequence[Row], rules: list[list[str]] | None = None) -> None:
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
        self.table(["#", "who", "does", "the model answers", "rule", "and changes"], lines)

    def violation(self, violation: Violation, pair: Pair) -> None:
        self.steps(violation.rows)
        at = f"At step {len(violation.rows)}" if violation.rows else "At the start"
        who = {"kernel": pair.called, "either": "check"}.get(violation.culprit, violation.culprit)
        if violation.error:
            self.say(f"{at} the {who} failed: {violation.error}", "bold red")
        elif violation.culprit == "either":
            self.say(
                f"{at} the model and the {pair.called} disagree. Decide from the rule which is wrong.",
                "bold red",
            )
        else:
            self.say(f"{at} the {who} breaks {', '.join(violation.rules)}.", "bold red")
        if violation.kernel_answer and violation.kernel_answer != violation.rows[-1].answer:
            self.say(f"The {pair.called} answers: {violation.kernel_answer}")
        self.say(f"{violation.note}\n" if violation.note else "")
        for rule in filter(None, map(pair.spec.book.rules.get, violation.rules)):
            self.say(f"{rule.id}: {rule.text}", "bold")
            places = [
                f"{label + ':':7} {place}" for label, place in self.locate(rule, violation.culprit == "model")
            ]
            self.say("".join(f"  {line}\n" for line in filter(None, [rule.reason, *places])))
        differing: list[list[object]] = [
            [it.path or "the state", it.left, it.right] for it in violation.differences
        ]
        self.table(["what differs", "model", pair.called], differing)

    def findings(self, report: Report) -> None:
        """The violation, or else what was examined."""
        self.say()
        if report.failure is None:
            self._scopes(report)
            self._rules(report)
            return
        found, pairs = report.outcomes[report.failed_job], report.plan.pairs
        pair = next((it for it in pairs if it.spec.name == found.spec), pairs[0])
        place = f" contract {found.name}" if found.stage == "prove" else f" scope {found.name}"
        where = f"the {found.spec}{place}" if pair.spec.scopes else found.spec
        seed = f", seed {report.plan.seed}" * (found.stage == "fuzz")
        self.say(f"Found by {found.stage} in {where}{seed}. {found.bounds}".rstrip() + "\n")
        self.violation(report.failure, pair)

    def verdict(self, report: Report, *notes: str) -> None:
        figures = report.as_json()
        lines = {
            "explore": "{states:,} states and {steps:,} steps, exhaustive within the bounds",
            "fuzz": "{steps:,} steps sampled, up to {depth:,} deep, seed {seed}",
            "simulate": "{episodes:,} episodes of the whole product sampled, {steps:,} events, seed {seed}",
            "prove": "{confirmed} contracts confirmed for all inputs, {unconfirmed} unconfirmed",
        }
        if report.verdict != "pass":
            lines["explore"] = "{states:,} states and {steps:,} steps so far"
        for stage in filter(report.stage, report.plan.stages):
            self.say(f"{stage:8} {lines[stage].format(**figures[stage])} ({figures[stage]['seconds']:.1f} s)")
        if report.answers_only:
            self.say("compared answers only: the implementation's state was not observed")
        for note in notes:
            self.say(note)
        if report.violation:
            named = " ".join(filter(None, ["VIOLATION", ", ".join(report.violation.rules)]))
            self.say(f"{named} ({report.seconds:.1f} s)", "bold red")
            return
        gaps = report.gaps
        for gap in gaps[:MOST_GAPS] + [f"and {len(gaps) - MOST_GAPS} more"] * (len(gaps) > MOST_GAPS):
            self.say(f"  {gap}")
        self.say(
            f"{report.verdict.upper()} ({report.seconds:.1f} s)", "bold yellow" if gaps else "bold green"
        )

    def _scopes(self, report: Report) -> None:
        stages, scopes = report.plan.stages, report.stage("explore")
        rows: list[list[object]] = [
            [it.spec, it.name, it.bounds, it.states, it.steps, it.depth, it.note] for it in scopes
        ]
        self.table(["layer", "scope", "bounds", "states", "steps", "depth", ""], rows)
        if stages == ("fuzz",):
            self.table(["situation", "times reached"], [list(it) for it in report.coverage.items()])
        if stages == ("prove",):
            rows = [[it.spec, it.name, " ".join(it.rules), it.proof, it.note] for it in report.stage("prove")]
            self.table(["layer", "contract", "rules", "verdict", ""], rows)

    def _rules(self, report: Report) -> None:
        stages = report.plan.stages
        counts = [
            report.counts(stage) if stage in stages else None for stage in ("explore", "fuzz", "simulate")
        ]
        rows: list[list[object]] = [
            [
                rule.id,
                rule.hard_case,
                *("" if it is None else it[rule.id] for it in counts),
                len(report.proofs(rule.id)) or "",
            ]
            for rule in (report.rules if stages != ("prove",) else ())
        ]
        self.table(["rule", "its hard case", "explored", "fuzzed", "simulated", "contracts"], rows)


def as_text(report: Report) -> str:
    display = Display(text := io.StringIO())
    display.findings(report)
    display.verdict(report, *["the model alone"] * report.plan.model_only)
    return "\n".join(line.rstrip() for line in text.getvalue().strip().split("\n"))
