"""`scenario` and `replay`: run written or saved steps on the model and the kernel."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from onceward.cli import simulating
from onceward.cli.options import SOURCE, Options, taking
from onceward.cli.sources import Source
from onceward.cli.terminal import EXIT_STATUS, fail, print_json, say
from onceward.cli.tree import PACKAGE

if TYPE_CHECKING:
    from onceward.spec.playback import Playback
    from onceward.spec.report import Verdict
    from onceward.spec.scenario import Scenario
    from onceward.spec.target import Pair


@taking("model_only", "as_json", *SOURCE)
def scenario(
    options: Options,
    files: Annotated[
        list[Path] | None, Argument(help="Files, or folders of them.", show_default="specs/scenarios")
    ] = None,
) -> None:
    """Run written steps, and print each answer with the rule behind it."""
    source, model_only = options.source, options.model_only
    if options.spec and not files:
        fail("name the scenario files of that spec, or a folder of them")
    tree, paths = source.enter(), []
    for path in files or [PACKAGE / "specs/scenarios"]:
        paths += (
            (sorted(path.rglob("*.y*ml")) or fail(f"{path} holds no .yaml file")) if path.is_dir() else [path]
        )
    _finish(source, tree, {path: _play(source, path, model_only) for path in paths}, options.as_json)


@taking("store", "model_only", "as_json", *SOURCE)
def replay(
    options: Options,
    trace: Annotated[Path, Argument(help="A trace that a check saved.")],
    itf: Annotated[Path | None, Option(metavar="FILE", help="Also write it as ITF, to a *.itf.json.")] = None,
    mermaid: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a Mermaid sequence diagram.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page that steps through it.")
    ] = None,
) -> None:
    """Run a saved counterexample again. It passes once the fault is fixed."""
    source, model_only = options.source, options.model_only
    tree = source.enter()
    if episode := simulating.episode_in(trace):
        if itf or html or mermaid or model_only or not source.is_ours:
            fail(
                f"{trace} is an episode of the simulation, so it has no model's states to export or to check"
            )
        simulating.replay(episode, trace, tree, options.store, options.as_json)
    if options.store:
        fail("only an episode of the simulation takes --store")
    from onceward.spec.exports import as_itf, as_mermaid
    from onceward.spec.pool import ending_a_stall

    with ending_a_stall():
        playback = _play(source, trace, model_only, lenient=True)
    title, machine, *_ = playback.scenario
    if itf:
        _write(itf, json.dumps(as_itf(title, machine, playback.all_steps), indent=1), trace)
    if mermaid:
        broken = f"broken: {playback.violation.title()}" if playback.violation else ""
        _write(
            mermaid,
            as_mermaid(
                playback.violation.rows if playback.violation else playback.rows, broken, machine.spec.name
            ),
            trace,
        )
    if html:
        from onceward.tooling.book.pages import as_viewer
        from onceward.tooling.book.traces import Trace

        _write(
            html,
            as_viewer(Trace(playback, None if model_only else _pair_of(source, playback.scenario))),
            trace,
        )
    _finish(source, tree, {trace: playback}, options.as_json)


def _write(path: Path, text: str, source: Path) -> None:
    try:
        if path.exists() and path.samefile(source):
            fail(f"{path} is the trace itself; give the export another name")
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        fail(f"cannot write {path}: {error.strerror}")


def _play(source: Source, path: Path, model_only: bool, *, lenient: bool = False) -> "Playback":
    from onceward.spec.playback import play
    from onceward.spec.scenario import ScenarioError, load

    try:
        written = load(path, [it.spec for it in source.pairs()])
        playback = play(written, None if model_only else _pair_of(source, written), lenient=lenient)
    except ScenarioError as error:
        fail(f"{path}: {error}")
    if playback.violation and playback.violation.culprit == "adapter":
        fail(playback.violation.error)
    return playback


def _pair_of(source: Source, written: "Scenario") -> "Pair":
    return next(it for it in source.pairs() if it.spec.name == written.machine.spec.name)


def _finish(source: Source, tree: Path, playbacks: "dict[Path, Playback]", as_json: bool) -> NoReturn:
    failed = [path for path, it in playbacks.items() if not it.holds]
    gaps = [f"{path}: {it.gap}" for path, it in playbacks.items() if it.gap]
    verdict: Verdict = "violation" if failed else "incomplete" if gaps else "pass"
    if as_json:
        scenarios = [{"file": str(path), **_as_json(playback)} for path, playback in playbacks.items()]
        print_json({"verdict": verdict, "gaps": gaps, "tree": str(tree), "scenarios": scenarios})
    else:
        display, held = source.display(), sum(it.verdict == "pass" for it in playbacks.values())
        display.gaps(gaps, in_full=True)
        for playback in playbacks.values():
            _show(source, playback)
        say(f"tree {tree}")
        for path in failed if len(playbacks) > 1 else ():
            say(f"failed: {path}")
        display.verdict(verdict, f": {held} of {len(playbacks)} held")
    raise typer.Exit(EXIT_STATUS[verdict])


def _show(source: Source, playback: "Playback") -> None:
    from onceward.spec.answers import show_refusals

    say(f"{playback.scenario.title}\n", "bold")
    if playback.violation:
        source.display().violation(playback.violation, _pair_of(source, playback.scenario))
    else:
        source.display().steps(playback.rows, playback.rules)
    show_refusals(source.display(), playback.scenario.machine, playback.all_steps)
    if playback.drift:
        say(f"The model has changed since this was saved. At {playback.drift}\n", "yellow")
    if playback.surprise:
        say(f"{playback.surprise}\n", "bold red")


def _as_json(playback: "Playback") -> dict[str, Any]:
    from attrs import asdict

    from onceward.spec.answers import refusals_as_json

    return {
        "title": playback.scenario.title,
        "holds": playback.verdict == "pass",
        "steps": [
            {**asdict(row), "rules": rules} for row, rules in zip(playback.rows, playback.rules, strict=True)
        ],
        "violation": playback.violation and playback.violation.as_json(),
        "refusals": refusals_as_json(playback.scenario.machine, playback.all_steps),
        "unmet": playback.surprise,
        "cut_short": playback.cut_short,
        "drift": playback.drift,
    }
