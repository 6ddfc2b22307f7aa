"""`diff`: what does this change to the rules do?"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from onceward.cli.checking import cores, plan_of
from onceward.cli.options import Jobs, Layers, MaxStates, Scopes, Seconds
from onceward.cli.sources import IMPL_TIMEOUT, Impl, ImplCommand, ImplTimeout, Source, SpecOption
from onceward.cli.terminal import EXIT_STATUS, AsJson, fail, print_json, printable, say
from onceward.cli.tree import checkout

if TYPE_CHECKING:
    from onceward.spec.outcomes import Row
    from onceward.tooling.diff.changes import Changes
    from onceward.tooling.diff.compare import Behaviour

MAX_STATES = 500_000  # Each is a pair, and a weakened model may have no end.
MOST_GAPS = 12


def diff(
    ref: Annotated[str, Argument(help="The git revision to compare the working tree's model with.")] = "HEAD",
    markdown: Annotated[bool, Option("--markdown", help="Write for a pull request.")] = False,
    seconds: Seconds = None,
    jobs: Jobs = None,
    layers: Layers = None,
    scopes: Scopes = None,
    max_states: MaxStates = MAX_STATES,
    as_json: AsJson = False,
    spec: SpecOption = None,
    impl: Impl = None,
    impl_cmd: ImplCommand = None,
    impl_timeout: ImplTimeout = IMPL_TIMEOUT,
) -> None:
    """Show the behaviour that the model has gained or lost since REF. A difference is not a failure."""
    if spec is None and checkout() is None:
        fail("diff compares two revisions of a model: give --spec, or run it inside a checkout of onceward")
    source = Source(spec)
    tree = source.enter()
    from attrs import evolve

    from onceward.tooling.diff.changes import find_changes
    from onceward.tooling.diff.earlier import OUR_SPECS
    from onceward.tooling.diff.revision import RevisionError

    options = {"seconds": seconds, "max_states": max_states}
    plan = evolve(plan_of(source, ("explore",), 0, None, layers, scopes, True, **options), deep=False)
    aside = ". Only the models are run, and not the implementation" * bool(impl or impl_cmd)
    print(printable(f"Comparing {tree} with {ref}{aside}"), file=sys.stderr, flush=True)
    try:
        near = tree if tree.is_dir() else tree.parent
        changes = find_changes(plan, spec or OUR_SPECS, near, ref, jobs or cores(), _show_progress)
    except RevisionError as error:
        fail(error)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise typer.Exit(EXIT_STATUS["incomplete"]) from None
    if as_json:
        print_json({**_as_json(changes), "tree": str(tree)})
    elif markdown:
        print(printable("\n".join(_as_markdown(changes, source))))
    else:
        _show(changes, source)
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


def _conclusions(changes: "Changes", source: Source) -> Iterator[str]:
    yield from (f"The {name} model is new since {changes.ref}." for name in changes.new_specs)
    yield from (f"The {name} model's files are as they were." for name in changes.untouched)
    scopes, states = len(changes.comparisons), sum(it.states for it in changes.comparisons)
    bounds = f" ({scopes} scope{'s' * (scopes != 1)}, {states:,} states)" * bool(scopes)
    count = len(changes.behaviours)
    found = f"{count} kind{'s' * (count != 1)} of difference"
    if changes.unfinished:
        yield f"INCOMPLETE: the comparison stopped early, with {found} so far{bounds}"
    elif count or not changes.new_specs:
        yield f"{found if count else 'no difference'} within these bounds{bounds}"
    yield from changes.gaps[:MOST_GAPS]
    if changes.violation:
        yield f"The invariants no longer hold: {', '.join(changes.violation.rules) or 'the model fails'}."
    elif changes.report and not changes.report.gaps:
        yield "The invariants still hold."
    if source.is_ours:
        yield from _what_next(changes)


def _what_next(changes: "Changes") -> Iterator[str]:
    from onceward.tooling.specs import SPECS
    from onceward.tooling.traceability import in_model, in_product

    if changes.violation:
        rules = changes.violation.rules
        places = [in_model(it) for spec in SPECS for it in spec.book.ordered if it.id in rules]
        advice = "Undo the change, or if you mean it, restate the rule and then match the kernel."
    else:
        rules, places = list(dict.fromkeys(rule for it in changes.behaviours for rule in it.rules)), []
        advice = "Next, match the kernel and run `onceward check`."
    if places := list(dict.fromkeys([*places, *(place for rule in rules for place in in_product(rule))])):
        yield f"{advice} These answer for {', '.join(rules)}:"
        yield from (f"  {place}" for place in places)


def _show(changes: "Changes", source: Source) -> None:
    display = source.display()
    say()
    for it in changes.behaviours:
        say(f"{_heading(it)}\n", "bold")
        display.steps(it.rows)
        rows: list[list[object]] = [[each.path, each.left, each.right] for each in it.differences]
        display.table(["in the last answer", "was", "now"], rows)
    if changes.report and changes.violation:
        say(f"Broken: {', '.join(changes.violation.rules) or 'the model'}", "bold")
        display.failure(changes.report)
    for line in [*_rewordings(changes), *_conclusions(changes, source)]:
        say(line)


def _as_markdown(changes: "Changes", source: Source) -> Iterator[str]:
    yield f"## The model since {_code(changes.ref)}\n"
    for line in [*_conclusions(changes, source), *_rewordings(changes)]:
        yield f"  - {_code(line.strip())}" if line.startswith("  ") else f"- {line}"
    for it in changes.behaviours:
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
        "ref": changes.ref,
        "states": sum(it.states for it in changes.comparisons),
        "behaviours": [asdict(it) for it in changes.behaviours],
        "rules_changed": [asdict(it) for it in changes.rewordings],
        "violation": changes.violation and changes.violation.as_json(),
        "gaps": changes.gaps,
        "untouched_layers": changes.untouched,
        "new_layers": changes.new_specs,
    }
