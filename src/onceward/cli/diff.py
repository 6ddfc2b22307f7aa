"""`diff`: what does this change to the rules do?"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from onceward.cli.checking import cores, plan_of
from onceward.cli.options import SOURCE, Options, taking
from onceward.cli.terminal import EXIT_STATUS, fail, print_json, printable, say
from onceward.cli.traces import replay_command, save_trace
from onceward.cli.tree import checkout

if TYPE_CHECKING:
    from onceward.cli.sources import Source
    from onceward.spec.outcomes import Row
    from onceward.spec.plan import Plan
    from onceward.tooling.diff.changes import Changes
    from onceward.tooling.diff.lockstep import Behaviour

MAX_STATES = 500_000  # Each is a pair, and a weakened model may have no end.


@taking(
    "seconds",
    "seed",
    "jobs",
    "rules",
    "layers",
    "scopes",
    "verbose",
    "as_json",
    *SOURCE,
    max_states=MAX_STATES,
)
def diff(
    options: Options,
    ref: Annotated[str, Argument(help="The git revision to compare the working tree's model with.")] = "HEAD",
    markdown: Annotated[bool, Option("--markdown", help="Write for a pull request.")] = False,
) -> None:
    """Show the behaviour that the model has gained or lost since REF. A difference is not a failure."""
    if options.spec is None and checkout() is None:
        fail("diff compares two revisions of a model: give --spec, or run it inside a checkout of onceward")
    aside = ". Only the models are run, and not the implementation" * bool(options.impl or options.impl_cmd)
    options = options._replace(impl=None, impl_cmd=None, model_only=True)
    source = options.source
    tree = source.enter()
    from attrs import evolve

    from onceward.tooling.diff.changes import find_changes
    from onceward.tooling.diff.earlier import OUR_SPECS
    from onceward.tooling.diff.revision import RevisionError

    chosen = options.seed, options.rules, options.layers, options.scopes
    plan = plan_of(
        source, ("explore",), *chosen, True, seconds=options.seconds, max_states=options.max_states
    )
    print(printable(f"Comparing {tree} with {ref}{aside}"), file=sys.stderr, flush=True)
    try:
        near, plan = tree if tree.is_dir() else tree.parent, evolve(plan, deep=False)
        changes = find_changes(
            plan, options.spec or OUR_SPECS, near, ref, options.jobs or cores(), _show_progress
        )
    except RevisionError as error:
        fail(error)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise typer.Exit(EXIT_STATUS["incomplete"]) from None
    saved = save_trace(changes.violation)
    if options.as_json:
        print_json({**_as_json(changes), "tree": str(tree), **({"trace": str(saved)} if saved else {})})
    elif markdown:
        print(printable("\n".join(_as_markdown(changes, source))))
    else:
        _show(changes, plan, options, replay_command(saved, options) if saved else None)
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
    answers = f": {it.was or 'a value'} -> {it.now or 'a value'}" if it.was != it.now else ""
    return f"{it.verb.capitalize()}: {it.kind}{answers} ({', '.join([it.layer, *it.rules])})"


def _rewordings(changes: "Changes") -> Iterator[str]:
    for it in changes.rewordings:
        yield f"{it.rule} is " + ("new" if it.was is None else "gone" if it.now is None else "reworded")
        yield from (f"  {label}: {text}" for label, text in (("was", it.was), ("now", it.now)) if text)
    if changes.edited:
        yield f"These invariants were edited, and may ask less than they did: {', '.join(changes.edited)}"


def _vocabulary(changes: "Changes") -> dict[str, list[str]]:
    """Such as `gained_operations`, each as its name and its layer."""
    return {
        f"{verb}_{noun}s": [f"{word.name} ({layer})" for layer, word in words if word.noun == noun]
        for verb, words in (("gained", changes.words("now")), ("lost", changes.words("then")))
        for noun in ("operation", "action")
    }


def _findings(changes: "Changes") -> Iterator[str]:
    for heading, names in _vocabulary(changes).items():
        yield from [f"{heading.replace('_', ' ').capitalize()}: {', '.join(names)}"] if names else []
    if left_out := [it for it in changes.behaviours if not it.is_chosen]:
        yield "These differences were not seen to bear on the chosen rules, so their traces are left out:"
        yield from (f"  {_heading(it)}" for it in left_out)
    yield from (f"The {name} model's files are as they were." for name in changes.untouched)
    if changes.violation:
        yield f"The invariants no longer hold: {changes.violation.title()}."
    elif changes.report and not changes.report.gaps:
        yield "The invariants still hold."


def _verdict(changes: "Changes") -> str:
    """What follows the verdict's own word."""
    scopes, count = len(changes.comparisons), len(changes.behaviours)
    states, steps = sum(it.states for it in changes.comparisons), sum(it.steps for it in changes.comparisons)
    sampled = f", {steps:,} steps sampled" * bool(steps)
    bounds = f" ({scopes} scope{'s' * (scopes != 1)}, {states:,} states{sampled})" * bool(scopes)
    found = f"{count} kind{'s' * (count != 1)} of difference"
    if changes.violation:
        return f" {changes.violation.title()}: {found}{bounds}"
    if changes.gaps:
        return f": not all was examined; {found} in the rest{bounds}"
    return f": {found if count else 'no difference'} within these bounds{bounds}"


def _what_next(changes: "Changes", source: "Source") -> Iterator[str]:
    if not source.is_ours or not (changes.violation or changes.behaviours):
        return
    from onceward.tooling.specs import SPECS
    from onceward.tooling.traceability import in_model, in_product

    if changes.violation:
        rules = changes.violation.rules
        places = [in_model(it) for spec in SPECS for it in spec.book.ordered if it.id in rules]
        advice = "Undo the change, or if you mean it, restate the rule and then match the kernel."
    else:
        rules, places = list(dict.fromkeys(rule for it in changes.behaviours for rule in it.rules)), []
        advice = "Next, match the kernel, raise its rules' version if need be, and run `onceward check`."
    places = list(dict.fromkeys([*places, *(place for rule in rules for place in in_product(rule))]))
    yield advice + f" These answer for {', '.join(rules)}:" * bool(places)
    yield from (f"  {place}" for place in places)


def _show(changes: "Changes", plan: "Plan", options: Options, replay: str | None) -> None:
    display = options.source.display()
    say()
    display.gaps(changes.gaps, options.verbose)
    for it in (it for it in changes.behaviours if it.is_chosen):
        say(f"{_heading(it)}\n", "bold")
        display.steps(it.rows)
        rows: list[list[object]] = [[each.path, each.left, each.right] for each in it.differences]
        display.table(["in the last answer", "was", "now"], rows)
    if (broken := changes.broken) and broken.violation:
        say(f"Broken: {broken.violation.title()}", "bold")
        display.failure(broken, plan)
    if replay:
        say(f"Replay it with: {replay}\n")
    for line in [*_rewordings(changes), *_findings(changes), *_what_next(changes, options.source)]:
        say(line)
    display.verdict(changes.verdict, _verdict(changes))


def _as_markdown(changes: "Changes", source: "Source") -> Iterator[str]:
    yield f"## The model since {_code(changes.ref)}\n"
    gaps = ["Not examined:", *(f"  {it}" for it in changes.gaps)] if changes.gaps else []
    verdict = changes.verdict.upper() + _verdict(changes)
    for line in [*gaps, verdict, *_findings(changes), *_what_next(changes, source), *_rewordings(changes)]:
        yield f"  - {_code(line.strip())}" if line.startswith("  ") else f"- {line}"
    for it in (it for it in changes.behaviours if it.is_chosen):
        yield f"\n### {_heading(it)}\n"
        yield from _markdown_steps(it.rows)
        yield from (
            f"\n- {_code(each.path) or 'The answer'} was {_code(each.left)}, and is now {_code(each.right)}"
            for each in it.differences
        )
    if changes.violation:
        yield f"\n### Broken: {', '.join(changes.violation.rules) or 'the model'}\n"
        yield from _markdown_steps(changes.violation.rows)
        if changes.violation.error:
            yield f"\n{_code(changes.violation.error)}"


def _markdown_steps(rows: "list[Row]") -> Iterator[str]:
    if rows:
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
        "gaps": changes.gaps,
        "ref": changes.ref,
        "states": sum(it.states for it in changes.comparisons),
        "steps_sampled": sum(it.steps for it in changes.comparisons),
        **_vocabulary(changes),
        "lines_not_run": [asdict(it) for it in changes.unrun],
        "behaviours": [asdict(it) for it in changes.behaviours],
        "rules_changed": [asdict(it) for it in changes.rewordings],
        "invariants_edited": changes.edited,
        "violation": changes.violation and changes.violation.as_json(),
        "untouched_layers": changes.untouched,
        "new_layers": changes.new_specs,
        "lost_layers": changes.lost_specs,
    }
