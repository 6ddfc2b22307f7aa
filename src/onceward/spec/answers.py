"""The answers to `find` and `step`, for a person and as plain data."""

import re
from collections.abc import Collection, Iterator, Sequence
from textwrap import fill
from typing import Any

from attrs import asdict

from onceward.spec import refusals
from onceward.spec.display import Display
from onceward.spec.finding import Finding
from onceward.spec.machine import Machine
from onceward.spec.outcomes import Row, row_of
from onceward.spec.values import fields_of, show_named
from onceward.spec.vocabulary import METHOD, Entry, Vocabulary

WIDTH = 100
MOST_BOUNDS = 6


def show_steps(display: Display, machine: Machine, steps: Sequence[Any]) -> None:
    display.steps([row_of(machine, it) for it in steps])
    show_refusals(display, machine, steps)


def show_refusals(display: Display, machine: Machine, steps: Sequence[Any]) -> None:
    for number, reason in refusals.reasons(machine, steps).items():
        display.say("\n".join(reason.lines(f"Step {number}")) + "\n")


def refusals_as_json(machine: Machine, steps: Sequence[Any]) -> list[dict[str, Any]]:
    return [{"step": number, **asdict(it)} for number, it in refusals.reasons(machine, steps).items()]


def show_step(display: Display, number: int, row: Row) -> None:
    answer = f" -> {row.answer}" if row.answer else ""
    display.say(f"Step {number}: {f'{row.who} {row.did}'.strip()}{answer}", "bold")
    for it in row.changed:
        display.say(f"  {it.path or 'the state'}: {it.left} -> {it.right}")


def show_state(display: Display, state: Any) -> None:
    display.say("\n".join(_outline("state", state, "")) + "\n")


def _outline(name: object, value: Any, indent: str) -> Iterator[str]:
    line, parts = f"{indent}{name}: {show_named(value)}", fields_of(value)
    if not parts or (indent and len(line) <= WIDTH):
        yield line
        return
    yield f"{indent}{name}:"
    for field, part in parts.items():
        yield from _outline(field, part, indent + "  ")


def show_finding(
    display: Display, finding: Finding, commands: Sequence[str] = (), verbose: bool = False
) -> None:
    display.say()
    display.gaps(finding.gaps, verbose)
    states = sum(it.states for it in finding.searched)
    if machine := finding.machine:
        where = f"the {machine.spec.name} scope {machine.name}" if machine.spec.scopes else machine.spec.name
        display.say(f"Found in {where}. {machine.bounds}".rstrip() + "\n")
        show_steps(display, machine, finding.steps)
        for line in [*commands, ""] if commands else ():
            display.say(line)
        count = len(finding.steps)
        way = f"in {count} step{'s' * (count != 1)}" if count else "at the start"
        is_shortest = count and not finding.gaps
        display.say(f"FOUND {way}" + ", and no scope has a shorter way" * bool(is_shortest), "bold green")
        return
    _show_bounds(display, finding, verbose)
    for hint in finding.hints:
        display.say(hint, "yellow")
    if finding.gaps:
        display.say(f"INCOMPLETE: not in the {states:,} states that were searched", "bold yellow")
    else:
        display.say(f"NOT WITHIN THESE BOUNDS: none of {states:,} states or their steps", "bold yellow")


def _show_bounds(display: Display, finding: Finding, verbose: bool) -> None:
    if verbose or len(finding.searched) <= MOST_BOUNDS:
        rows: list[list[object]] = [[it.layer, it.scope, it.bounds, it.states] for it in finding.searched]
        display.table(["layer", "scope", "bounds", "states"], rows)
    else:
        for layer in dict.fromkeys(it.layer for it in finding.searched):
            names = "; ".join(it.scope for it in finding.searched if it.layer == layer)
            display.say(fill(f"{layer:10}{names}", WIDTH, subsequent_indent=" " * 10, break_on_hyphens=False))
        display.say("These are the scopes that were searched. --verbose gives the bounds of each.\n")
    if any(it.symmetry for it in finding.searched):
        display.say("States that differ only in names were visited once; --no-symmetry visits each.")
    for layer, why in finding.left_out.items():
        display.say(f"{layer} was left out: {why}")


def finding_as_json(finding: Finding) -> dict[str, Any]:
    report: dict[str, Any] = {"verdict": finding.verdict, "expression": finding.expression}
    if machine := finding.machine:
        report |= {"layer": machine.spec.name, "scope": machine.name, "bounds": machine.bounds}
        report["steps"] = [asdict(row_of(machine, it)) for it in finding.steps]
        report["refusals"] = refusals_as_json(machine, finding.steps)
    report |= {"searched": [asdict(it) for it in finding.searched], "left_out": finding.left_out}
    return report | {"gaps": finding.gaps, "hints": finding.hints}


def show_names(display: Display, vocabulary: Vocabulary, verbose: bool = False) -> None:
    display.table(["name", "holds", "is"], [list(it) for it in vocabulary.entries()])
    classes = vocabulary.classes()
    if verbose:
        rows: list[list[object]] = [
            [kind if it is entries[0] else "", *it] for kind, entries in classes.items() for it in entries
        ]
        display.table(["class", "field", "holds", "is"], rows)
    else:
        rows = [[kind, ", ".join(_in_short(it, classes) for it in each)] for kind, each in classes.items()]
        display.table(["class", "its fields"], rows)
    display.say("{...} is a mapping, and [...] a tuple or a set. Values are examples, from a few walks.")
    display.say("" if verbose else "--verbose gives examples for each field.")


def _in_short(field: Entry, classes: Collection[str]) -> str:
    """Its name, and the class of record that it leads to, if any."""
    if field.holds.startswith(METHOD):
        return f"{field.name}()"
    inner = "|".join(dict.fromkeys(it for it in re.findall(r"(?<!')\b\w+", field.holds) if it in classes))
    form = "{{{}}}" if "{" in field.holds else "[{}]" if "[" in field.holds else "{}"
    return f"{field.name}:{form.format(inner)}" if inner else field.name


def names_as_json(vocabulary: Vocabulary) -> dict[str, Any]:
    classes = {kind: [it._asdict() for it in entries] for kind, entries in vocabulary.classes().items()}
    return {"names": [it._asdict() for it in vocabulary.entries()], "classes": classes}
