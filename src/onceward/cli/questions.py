"""`find` and `step`: questions to the model."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from onceward.cli.checking import plan_of
from onceward.cli.options import SOURCE, Options, taking
from onceward.cli.terminal import fail, print_json, say
from onceward.cli.traces import save_as, save_text

if TYPE_CHECKING:
    from onceward.spec.by_hand import HandWalk
    from onceward.spec.finding import Finding
    from onceward.spec.machine import Machine

FIND_STATUS = {"found": 0, "not-found": 1, "incomplete": 3}
FIND_EPILOG = "Exit status: 0 found, 1 not within these bounds, 2 bad usage or input, 3 not all was searched."
_WHERE = ("layers", "scopes", "writers", "symmetry")
Save = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Save the steps here.")]


@taking(*_WHERE, "seconds", "max_states", "verbose", "as_json", "spec")
def find(
    options: Options,
    expression: Annotated[
        str | None, Argument(metavar="EXPR", help="In Python, such as: answer.code == 'ticket-lost'")
    ] = None,
    names: Annotated[bool, Option("--names", help="Instead, list the names that EXPR can use.")] = False,
    save: Save = None,
) -> None:
    """Find a shortest trace to a step or a state of the model for which EXPR is true."""
    if names == (expression is not None):
        fail("give an expression, or else --names to see what one can use")
    options.source.enter()
    from onceward.cli import progress
    from onceward.spec import answers, finding

    machines = _machines(options)
    with _asking(options):
        if expression is None:
            _show_names(machines, options)
            return
        with progress.counting_states() as on_progress:
            found = finding.search(
                expression,
                machines,
                symmetry=options.symmetry,
                max_states=options.max_states,
                seconds=options.seconds,
                on_progress=on_progress,
            )
    saved = _save(found, save)
    if options.as_json:
        print_json(answers.finding_as_json(found) | ({"trace": str(saved)} if saved else {}))
    else:
        again = f"{shlex.quote(str(saved))}{options.source.options}"
        commands = [f"Replay it with: onceward replay {again}", f"Go on from it: onceward step {again}"]
        answers.show_finding(options.source.display(), found, commands if saved else [], options.verbose)
    raise typer.Exit(FIND_STATUS[found.verdict])


def _save(found: "Finding", path: Path | None) -> Path | None:
    if found.trace is None:
        return None
    try:
        return save_as(path, found.trace) if path else save_text(found.trace, "found")
    except ValueError as error:
        fail(f"{error}; the trace is in {save_text(found.trace, 'found')}")


def _show_names(machines: "list[Machine]", options: Options) -> None:
    """Of the first layer alone: three layers' names would not fit a few screens."""
    from onceward.spec import answers
    from onceward.spec.vocabulary import Vocabulary

    first, *others = dict.fromkeys(it.spec.name for it in machines)
    vocabulary = Vocabulary([it for it in machines if it.spec.name == first])
    if options.as_json:
        print_json({"layer": first, **answers.names_as_json(vocabulary)})
        return
    answers.show_names(options.source.display(), vocabulary, options.verbose)
    say(f"These are the names of {first}." + "".join(f" For {it}, add --layer {it}." for it in others))


@taking(*_WHERE, "model_only", *SOURCE)
def step(
    options: Options,
    trace: Annotated[Path | None, Argument(help="A saved trace or a scenario, to go on from.")] = None,
    save: Save = None,
) -> None:
    """Walk by hand among the enabled actions, with undo. Commands come from a terminal or a pipe."""
    if save and trace and save.resolve() == trace.resolve():
        fail(f"{save} is the trace itself; give the walk another name")
    options.source.enter()
    from onceward.cli.prompt import Prompt

    with _asking(options):
        walk = _begin(options, trace)
        prompt = Prompt(walk, options.source, is_a_terminal=sys.stdin is not None and sys.stdin.isatty())
        raise typer.Exit(prompt.run(save))


def _begin(options: Options, trace: Path | None) -> "HandWalk":
    from onceward.spec.by_hand import HandWalk
    from onceward.spec.target import Target

    if len(options.scopes or ()) > 1 or len(options.layers or ()) > 1:
        fail("a walk is in one scope of one layer")
    machine, actions = _end_of(trace, options) if trace else (_machines(options)[0], [])
    pair = next(it for it in options.source.pairs() if it.spec.name == machine.spec.name)
    return HandWalk(Target(machine, None if options.model_only else pair.adapter), actions)


def _end_of(trace: Path, options: Options) -> "tuple[Machine, list[Any]]":
    from onceward.spec.by_hand import actions_in, home_of
    from onceward.spec.scenario import ScenarioError, load

    if options.writers and not options.scopes:
        fail("a trace has its own number of writers; to go on with another, give --scope as well")
    try:
        written = load(trace, [it.spec for it in options._replace(writers=None).source.pairs()])
        if options.scopes:
            (machine, *_) = _machines(options._replace(layers=[written.machine.spec.name]))
            written = written._replace(machine=machine)
        actions, cut_short = actions_in(written, lenient=True)
    except ScenarioError as error:
        fail(f"{trace}: {error}")
    if cut_short:
        say(f"The trace can be followed only up to {cut_short}", "yellow")
    return home_of(written.machine, actions), actions


def _machines(options: Options) -> "list[Machine]":
    """Those that `check` explores, or else those that are named."""
    plan = plan_of(options.source, ("explore", "fuzz"), layers=options.layers, scopes=options.scopes)
    named = plan.too_wide_to_explore if options.scopes else lambda pair: []
    return [it for pair in plan.pairs for it in (*plan.to_explore(pair), *named(pair))]


@contextmanager
def _asking(options: Options) -> Iterator[None]:
    from onceward.spec.expressions import ExpressionError
    from onceward.spec.mismatch import Mismatch

    try:
        yield
    except ExpressionError as error:
        fail(f"{error}\n`onceward find --names{options.source.options}` lists what an expression can use")
    except Mismatch as mismatch:
        fail(f"the model failed: {mismatch.error}; `onceward check` gives the way there")
