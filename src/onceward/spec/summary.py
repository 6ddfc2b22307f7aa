"""A run's report on one screen: what was not examined, the headline rules, the totals and the verdict."""

import io
from collections.abc import Mapping, Sequence
from textwrap import shorten, wrap
from typing import Any

from onceward.spec.display import Display
from onceward.spec.extent import extent
from onceward.spec.outcomes import Stage
from onceward.spec.report import Report
from onceward.spec.rules import Rule

WIDTH = 100
MOST_RULES = 6
_WITNESSING: dict[Stage, str] = {"explore": "explored", "fuzz": "fuzzed", "simulate": "simulated"}


def show_report(
    display: Display,
    report: Report,
    notes: Sequence[str] = (),
    *,
    headlines: Mapping[str, str] | None = None,
    verbose: bool = False,
    replay: str | None = None,
) -> None:
    """`headlines` are the rules to lead with, each with its name in short. `replay` is a command."""
    display.say()
    if report.verdict == "incomplete":
        display.gaps(report.gaps, verbose)
    if report.failure:
        display.failure(report.outcomes[report.failed_job], report.plan)
    elif verbose:
        _show_tables(display, report)
    else:
        _show_rules(
            display, report, "says" if report.plan.rules else "in short", _leading(report, headlines or {})
        )
    if replay:
        display.say(f"Replay it with: {replay}\n")
    for line in [*_totals(report), *notes]:
        display.say(line)
    display.verdict(report.verdict, f" {report.finding}".rstrip() + f" ({report.seconds:.1f} s)")


def as_text(report: Report) -> str:
    show_report(Display(text := io.StringIO()), report, ["the model alone"] * report.plan.model_only)
    return "\n".join(line.rstrip() for line in text.getvalue().strip().split("\n"))


def _leading(report: Report, headlines: Mapping[str, str]) -> dict[str, str]:
    """Where none of the headline rules was checked, the first few that were."""
    rules = {it.id: it for it in report.rules}
    named = [it for it in headlines if it in rules]
    if report.plan.rules:
        return {it: rules[it].text for it in list(rules)[:MOST_RULES]}
    return {it: headlines.get(it) or _in_short(rules[it]) for it in named or list(rules)[:MOST_RULES]}


def _in_short(rule: Rule[Any]) -> str:
    return shorten(rule.text, 40, placeholder="...")


def _show_rules(display: Display, report: Report, heading: str, rules: Mapping[str, str]) -> None:
    stages = [it for it in _WITNESSING if it in report.plan.stages]
    counts = {it: report.counts(it) for it in stages}
    simulated = {it.id for each in report.plan.simulated_rules.values() for it in each}

    def times(rule: str, stage: Stage) -> object:
        """The simulation has rules of its own."""
        return counts[stage][rule] if (stage == "simulate") == (rule in simulated) else ""

    rows: list[list[object]] = [
        [rule, words, *(times(rule, it) for it in stages), _proved(report, rule)]
        for rule, words in rules.items()
    ]
    display.table(["rule", heading, *(_WITNESSING[it] for it in stages), "proved"], rows)


def _proved(report: Report, rule: str) -> str:
    if report.is_proved_for_any_size(rule):
        return "proved for any size"
    count = len(report.proofs(rule))
    return f"{count} contract{'s' * (count != 1)}" if count else ""


def _show_tables(display: Display, report: Report) -> None:
    rows: list[list[object]] = [
        [it.spec, it.name, it.bounds, it.states, it.steps, it.depth, it.note]
        for it in report.stage("explore")
    ]
    display.table(["layer", "scope", "bounds", "states", "steps", "depth", ""], rows)
    if report.stage("fuzz"):
        display.table(["situation", "times reached"], [list(it) for it in report.coverage.items()])
    rows = [[it.spec, it.name, " ".join(it.rules), it.proof, it.note] for it in report.stage("prove")]
    display.table(["layer", "contract", "rules", "verdict", ""], rows)
    _show_rules(display, report, "its hard case", {it.id: it.hard_case for it in report.rules})


def _totals(report: Report) -> list[str]:
    figures = report.as_json()
    forms = {
        "explore": "{states:,} states and {steps:,} steps, exhaustive within the bounds",
        "fuzz": "{steps:,} steps sampled, up to {depth:,} deep, seed {seed}",
        "simulate": "{episodes:,} episodes of the whole product sampled, {steps:,} events, seed {seed}",
        "prove": "{confirmed} contracts confirmed for all inputs, {unconfirmed} unconfirmed",
    }
    if not all(it.complete for it in report.stage("explore")) or report.verdict == "violation":
        forms["explore"] = "{states:,} states and {steps:,} steps so far"
    lines = [] if report.failure else wrap(_reach(report), WIDTH, subsequent_indent=" " * 9)
    for stage in filter(report.stage, report.plan.stages):
        lines.append(f"{stage:8} {forms[stage].format(**figures[stage])} ({figures[stage]['seconds']:.1f} s)")
    lines += [] if report.failure else extent(report)
    if report.answers_only:
        lines.append("compared answers only: the implementation's state was not observed")
    return lines


def _reach(report: Report) -> str:
    """For how many rules each stage did something."""
    rules, stages = [it.id for it in report.rules], report.plan.stages
    reached = [
        f"{len((+report.counts(stage)).keys() & rules)} {done}"
        for stage, done in _WITNESSING.items()
        if stage in stages
    ]
    parts = [f"hard cases met: {', '.join(reached)}"] if reached else []
    if report.stage("prove"):
        parts.append(f"{sum(bool(report.proofs(it)) for it in rules)} with a contract")
    return f"rules    {'; '.join([str(len(rules)), *parts])}"
