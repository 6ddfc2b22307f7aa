"""`diff`: what does this change to the rules do?"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from onceward.cli.checking import Jobs, Seconds, cores
from onceward.cli.terminal import EXIT_STATUS, AsJson, fail, print_json, printable, say
from onceward.cli.tree import checkout, enter_tree

if TYPE_CHECKING:
    from onceward.spec.outcomes import Row
    from onceward.tooling.diff.changes import Changes
    from onceward.tooling.diff.compare import Behaviour


def diff(
    ref: Annotated[str, Argument(help="The git revision to compare the working tree's model with.")] = "HEAD",
    markdown: Annotated[bool, Option("--markdown", help="Write for a pull request.")] = False,
    seconds: Seconds = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Show the behaviour that the model has gained or lost since REF. A difference is not a failure."""
    if checkout() is None:
        fail("diff compares two revisions of model/, so it has to be run inside a checkout of onceward")
    tree = enter_tree()
    from onceward.tooling.diff.changes import find_changes
    from onceward.tooling.diff.earlier import RevisionError

    print(printable(f"Comparing {tree} with {ref}"), file=sys.stderr, flush=True)
    try:
        changes = find_changes(tree, ref, jobs or cores(), seconds, _show_progress)
    except RevisionError as error:
        fail(error)
    if as_json:
        print_json({**_as_json(changes), "tree": str(tree)})
    elif markdown:
        print(printable("\n".join(_as_markdown(changes))))
    else:
        _show(changes)
    raise typer.Exit(EXIT_STATUS[changes.verdict])


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(
            f"\r{done} of {total} scopes\x1b[K" if done < total else "\r\x1b[K",
            end="",
            file=sys.stderr,
            flush=True,
        )
    elif done % 5 == 0:
        print(f"{done} of {total} scopes", file=sys.stderr, flush=True)


def _heading(it: "Behaviour") -> str:
    answers = f": {it.was} -> {it.now}" if it.was != it.now else ""
    return f"{it.verb.capitalize()}: {it.kind}{answers} ({', '.join([it.layer, *it.rules])})"


def _rewordings(changes: "Changes") -> Iterator[str]:
    for it in changes.rewordings:
        yield f"{it.rule} is " + ("new" if it.was is None else "gone" if it.now is None else "reworded")
        yield from (f"  {label}: {text}" for label, text in (("was", it.was), ("now", it.now)) if text)


def _conclusions(changes: "Changes") -> Iterator[str]:
    yield from (f"The {name} model is new since {changes.ref}." for name in changes.new_layers)
    yield from (f"The {name} model's files are as they were." for name in changes.untouched)
    states = sum(it.states for it in changes.comparisons)
    bounds = f" ({len(changes.comparisons)} scopes, {states:,} states)" if changes.comparisons else ""
    count = len(changes.behaviours)
    yield (
        f"{count} kind{'s' * (count != 1)} of difference" if count else "no difference"
    ) + f" within these bounds{bounds}"
    if changes.violation:
        yield f"The invariants no longer hold: {', '.join(changes.violation.rules) or 'see above'}."
    elif changes.comparisons:
        yield from changes.gaps or ["The invariants still hold."]
    yield from _what_next(changes)


def _what_next(changes: "Changes") -> Iterator[str]:
    from onceward.tooling.specs import LAYERS
    from onceward.tooling.traceability import in_model, in_product

    if changes.violation:
        rules = changes.violation.rules
        places = [in_model(it) for layer in LAYERS.values() for it in layer.ordered_rules if it.id in rules]
        advice = "Undo the change, or if you mean it, restate the rule and then match the kernel."
    else:
        rules, places = list(dict.fromkeys(rule for it in changes.behaviours for rule in it.rules)), []
        advice = "Next, match the kernel and run `onceward check`."
    if places := list(dict.fromkeys([*places, *(place for rule in rules for place in in_product(rule))])):
        yield f"{advice} These answer for {', '.join(rules)}:"
        yield from (f"  {place}" for place in places)


def _show(changes: "Changes") -> None:
    from onceward.cli import report
    from onceward.cli.terminal import show_table

    say()
    for it in changes.behaviours:
        say(f"{_heading(it)}\n", "bold")
        report.show_steps(it.rows)
        if it.differences:
            show_table(
                ["in the last answer", "was", "now"],
                [[each.path, each.left, each.right] for each in it.differences],
            )
    if changes.violation:
        say(f"Broken: {', '.join(changes.violation.rules)}\n", "bold")
        report.show_violation(changes.violation)
    for line in [*_rewordings(changes), *_conclusions(changes)]:
        say(line)


def _as_markdown(changes: "Changes") -> Iterator[str]:
    yield f"## The model since {_code(changes.ref)}\n"
    for line in [*_conclusions(changes), *_rewordings(changes)]:
        yield f"  - {_code(line.strip())}" if line.startswith("  ") else f"- {line}"
    for it in changes.behaviours:
        yield f"\n### {_heading(it)}\n"
        yield from _markdown_steps(it.rows)
        yield from (
            f"\n- {_code(each.path)} was {_code(each.left)}, and is now {_code(each.right)}"
            for each in it.differences
        )
    if changes.violation:
        yield f"\n### Broken: {', '.join(changes.violation.rules)}\n"
        yield from _markdown_steps(changes.violation.rows)


def _markdown_steps(rows: "list[Row]") -> Iterator[str]:
    yield "| # | who | does | the model now answers |\n| --- | --- | --- | --- |"
    for number, row in enumerate(rows, 1):
        yield (
            f"| {number} | "
            + " | ".join(_code(it).replace("|", "\\|") for it in (row.who, row.did, row.answer))
            + " |"
        )


def _code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`" if text else ""


def _as_json(changes: "Changes") -> dict[str, object]:
    from attrs import asdict

    return {
        "verdict": changes.verdict,
        "ref": changes.ref,
        "states": sum(it.states for it in changes.comparisons),
        "behaviours": [asdict(it) for it in changes.behaviours],
        "rules_changed": [asdict(it) for it in changes.rewordings],
        "violation": changes.violation and asdict(changes.violation),
        "gaps": changes.gaps,
        "untouched_layers": changes.untouched,
        "new_layers": changes.new_layers,
    }
