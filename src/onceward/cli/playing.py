"""`scenario` and `replay`: run written or saved steps on the model and the kernel."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from onceward.cli.checking import ModelOnly
from onceward.cli.terminal import EXIT_STATUS, AsJson, fail, print_json, say
from onceward.cli.tree import PACKAGE, enter_tree

if TYPE_CHECKING:
    from onceward.checker.playback import Playback


def scenario(
    files: Annotated[
        list[Path] | None, Argument(help="Files, or folders of them.", show_default="specs/scenarios")
    ] = None,
    model_only: ModelOnly = False,
    as_json: AsJson = False,
) -> None:
    """Run written steps, and print each answer with the rule behind it."""
    tree, paths = enter_tree(), []
    for path in files or [PACKAGE / "specs/scenarios"]:
        paths += (
            (sorted(path.rglob("*.y*ml")) or fail(f"{path} holds no .yaml file")) if path.is_dir() else [path]
        )
    _finish(tree, {path: _play(path, model_only) for path in paths}, as_json)


def replay(
    trace: Annotated[Path, Argument(help="A trace that a check saved.")],
    itf: Annotated[Path | None, Option(metavar="FILE", help="Also write it as ITF, to a *.itf.json.")] = None,
    mermaid: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a Mermaid sequence diagram.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page that steps through it.")
    ] = None,
    model_only: ModelOnly = False,
    as_json: AsJson = False,
) -> None:
    """Run a saved counterexample again. It passes once the fault is fixed."""
    tree, playback = enter_tree(), _play(trace, model_only, lenient=True)
    from onceward.checker.exports import as_itf, as_mermaid

    title, layer, scope, *_ = playback.scenario
    if itf:
        _write(itf, json.dumps(as_itf(title, layer, scope, playback.all_steps), indent=1), trace)
    if mermaid:
        broken = f"broken: {', '.join(playback.violation.rules)}" if playback.violation else ""
        _write(
            mermaid,
            as_mermaid(playback.violation.rows if playback.violation else playback.rows, broken),
            trace,
        )
    if html:
        from onceward.checker.book.pages import as_viewer
        from onceward.checker.book.traces import Trace

        _write(html, as_viewer(Trace(playback, model_only)), trace)
    _finish(tree, {trace: playback}, as_json)


def _write(path: Path, text: str, source: Path) -> None:
    try:
        if path.exists() and path.samefile(source):
            fail(f"{path} is the trace itself; give the export another name")
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        fail(f"cannot write {path}: {error.strerror}")


def _play(path: Path, model_only: bool, *, lenient: bool = False) -> "Playback":
    from onceward.checker.layers import LAYERS
    from onceward.checker.playback import play
    from onceward.checker.scenario import ScenarioError, load

    try:
        return play(load(path, LAYERS), model_only=model_only, lenient=lenient)
    except ScenarioError as error:
        fail(f"{path}: {error}")


def _finish(tree: Path, playbacks: "dict[Path, Playback]", as_json: bool) -> NoReturn:
    failed = [path for path, playback in playbacks.items() if not playback.holds]
    verdict = "violation" if failed else "pass"
    if as_json:
        scenarios = [{"file": str(path), **_as_json(playback)} for path, playback in playbacks.items()]
        print_json({"verdict": verdict, "tree": str(tree), "scenarios": scenarios})
    else:
        for playback in playbacks.values():
            _show(playback)
        say(f"tree {tree}")
        for path in failed if len(playbacks) > 1 else ():
            say(f"failed: {path}")
        say(
            f"{verdict.upper()}: {len(playbacks) - len(failed)} of {len(playbacks)} held",
            "bold red" if failed else "bold green",
        )
    raise typer.Exit(EXIT_STATUS[verdict])


def _show(playback: "Playback") -> None:
    from onceward.cli import report

    say(f"{playback.scenario.title}\n", "bold")
    if playback.violation:
        report.show_violation(playback.violation)
        return
    report.show_steps(playback.rows, playback.rules)
    if playback.cut_short:
        say(f"The trace can no longer be followed, at {playback.cut_short}\n", "yellow")
    if playback.surprise:
        say(f"{playback.surprise}\n", "bold red")


def _as_json(playback: "Playback") -> dict[str, Any]:
    from attrs import asdict

    return {
        "title": playback.scenario.title,
        "holds": playback.holds,
        "steps": [
            {**asdict(row), "rules": rules} for row, rules in zip(playback.rows, playback.rules, strict=True)
        ],
        "violation": playback.violation and asdict(playback.violation),
        "unmet": playback.surprise,
        "cut_short": playback.cut_short,
    }
