"""`book`: the rules with their evidence, as a site or as Markdown."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from onceward.cli.checking import cores, plan_of
from onceward.cli.options import MAX_STATES, Jobs, Layers, MaxStates, Rules, Seconds
from onceward.cli.sources import IMPL_TIMEOUT, Impl, ImplCommand, ImplTimeout, Source, SpecOption
from onceward.cli.terminal import EXIT_STATUS, AsJson, fail, print_json, printable, say
from onceward.cli.traces import save_trace

if TYPE_CHECKING:
    from onceward.spec.outcomes import Stage
    from onceward.tooling.book.contents import Book

MOST_PROBLEMS = 12


def book(
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="A new or empty folder, or an earlier book.")
    ] = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Instead, write it as Markdown, with no check.")
    ] = None,
    faults: Annotated[
        bool, Option("--faults", help="Also plant each listed fault, and check again. Takes minutes.")
    ] = False,
    terms: Annotated[
        Path | None, Option(metavar="FILE", help="Your terms, as a Markdown table: name, meaning, rules.")
    ] = None,
    seconds: Seconds = None,
    seed: Annotated[int, Option(help="Seed for fuzzing: the same seed, the same run.")] = 0,
    jobs: Jobs = None,
    rules: Rules = None,
    layers: Layers = None,
    max_states: MaxStates = MAX_STATES,
    as_json: AsJson = False,
    spec: SpecOption = None,
    impl: Impl = None,
    impl_cmd: ImplCommand = None,
    impl_timeout: ImplTimeout = IMPL_TIMEOUT,
) -> None:
    """Run the check, and write the rule book: a static site that needs no network."""
    target = folder or markdown
    if target is None or (folder and markdown):
        fail("give a folder for the site, or --markdown FILE, but not both")
    source = Source(spec, impl, impl_cmd, impl_timeout)
    if markdown and (faults or rules or (layers and source.is_ours) or seconds is not None):
        fail("--markdown runs no check, so it takes no --faults, --rule, --layer or --seconds")
    if markdown and terms:
        fail("only the site defines terms, so --markdown takes no --terms")
    if faults and not source.is_ours:
        fail(
            "the listed faults are in onceward's own code, so --faults takes no --spec, --impl or --impl-cmd"
        )
    tree = source.enter()
    from onceward.tooling.book.contents import outline

    _refuse_to_overwrite(target, is_site=not markdown)
    options: dict[str, Any] = {"seconds": seconds, "max_states": max_states}
    stages: tuple[Stage, ...] = ("explore", "fuzz", "simulate", *(("prove",) if source.is_ours else ()))
    plan = plan_of(source, stages, seed, rules, layers, **options)
    try:
        contents = outline(plan, tree if spec else None, terms, has_our_kernel=source.is_ours)
    except ValueError as error:
        fail(error)
    try:
        if folder:
            _gather(contents, tree, jobs or cores(), faults)
        written = _write_site(contents, target) if folder else _write_markdown(contents, target)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise typer.Exit(EXIT_STATUS["incomplete"]) from None
    _finish(contents, tree, written, as_json)


def _refuse_to_overwrite(target: Path, *, is_site: bool) -> None:
    """Before the check, so that nobody waits a minute to hear it."""
    from onceward.tooling.book import saving

    try:
        objection = saving.objection_to_folder(target) if is_site else saving.objection_to_file(target)
        nearest = next(it for it in (target, *target.absolute().parents) if it.exists())
    except OSError as error:
        fail(f"cannot write {target}: {error.strerror}")
    if objection:
        fail(f"will not write to {target}: {objection}")
    if not os.access(nearest, os.W_OK) or not (nearest == target or nearest.is_dir()):
        fail(f"cannot write {target}: {nearest} is read-only, or is not a folder")


def _gather(contents: "Book", tree: Path, workers: int, faults: bool) -> None:
    from onceward.cli import progress
    from onceward.spec import pool
    from onceward.tooling.book.contents import find_witnesses, play_counterexample, play_scenarios, weigh
    from onceward.tooling.book.provenance import provenance_of

    contents.provenance = provenance_of(tree if tree.is_file() else tree / "model/README.md")
    try:
        play_scenarios(contents)
    except ValueError as error:
        fail(error)
    with progress.showing(f"Checking {tree} with seed {contents.plan.seed}") as on_progress:
        report = pool.run(contents.plan, workers, on_progress)
    if report.stopped:
        raise KeyboardInterrupt
    if report.adapter_error:
        fail(report.adapter_error)
    weigh(contents, report)
    if saved := save_trace(report.violation):
        play_counterexample(contents, saved)
    print("Finding witnesses", file=sys.stderr, flush=True)
    find_witnesses(contents, whole=report.verdict == "pass")
    if faults and report.verdict == "pass":  # A check that is red anyway would catch everything.
        _plant_faults(contents, workers)


def _plant_faults(contents: "Book", workers: int) -> None:
    from onceward.tooling.mutants.trial import try_mutant

    for chapter in contents.chapters.values():
        for fault in (*chapter.kernel_faults, *chapter.model_faults):
            alone = ["--model-only"] * (fault in chapter.model_faults)
            finding = try_mutant(fault, [f"--rule={fault.rule}", f"--jobs={workers}", *alone])
            contents.findings[fault] = finding
            print(printable(f"{finding.status:8} {fault.title}"), file=sys.stderr, flush=True)


def _write_site(contents: "Book", folder: Path) -> Path:
    from onceward.tooling.book import pages, saving

    try:
        saving.save_site(pages.as_site(contents), folder)
    except OSError as error:
        fail(f"cannot write {error.filename or folder}: {error.strerror}")
    return folder / "index.html"


def _write_markdown(contents: "Book", file: Path) -> Path | None:
    """It has no place for a verdict, so it is written only when nothing is wrong or missing."""
    from onceward.tooling.book import pages, saving
    from onceward.tooling.book.contents import find_witnesses

    find_witnesses(contents, whole=False)
    for violation in (it.playback.violation for it in contents.witnesses.values()):
        if violation and violation.culprit == "adapter":
            fail(violation.error)
    if contents.verdict != "pass":
        return None
    # Ours is kept in specs/, and reads the same wherever it is written.
    to_sources = ".." if contents.guide else os.path.relpath(contents.listings.root, file.resolve().parent)
    try:
        saving.save_file(pages.as_markdown(contents, to_sources), file)
    except OSError as error:
        fail(f"cannot write {file}: {error.strerror}")
    return file


def _finish(contents: "Book", tree: Path, written: Path | None, as_json: bool) -> NoReturn:
    verdict, problems = contents.verdict, [*contents.failures, *contents.gaps]
    caught = sum(finding.status == "caught" for finding in contents.findings.values())
    if as_json:
        print_json(
            {
                "verdict": verdict,
                "written": written and str(written),
                "tree": str(tree),
                "rules": len(contents.chapters),
                "witnesses": len(contents.witnesses),
                "faults": {
                    "listed": len(contents.faults),
                    "planted": len(contents.findings),
                    "caught": caught,
                },
                "problems": problems,
                "check": contents.report and contents.report.as_json(),
            }
        )
        raise typer.Exit(EXIT_STATUS[verdict])
    say(f"tree {tree}")
    for problem in problems[:MOST_PROBLEMS]:
        say(f"  {problem}")
    if len(problems) > MOST_PROBLEMS:
        say(f"  and {len(problems) - MOST_PROBLEMS} more")
    simulated = sum(it.is_simulated for it in contents.chapters.values())
    witnessed = f"{len(contents.witnesses)} of {len(contents.chapters) - simulated} rules have a witness"
    witnessed += f", beside {simulated} for the simulation" if simulated else ""
    outcome = f"wrote {written}" if written else "nothing was written"
    say(
        f"{verdict.upper()}: {witnessed}; {outcome}",
        {"pass": "bold green", "violation": "bold red", "incomplete": "bold yellow"}[verdict],
    )
    raise typer.Exit(EXIT_STATUS[verdict])
