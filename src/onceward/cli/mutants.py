"""`mutants`: would the check have caught it?"""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from statistics import median
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from onceward.cli.checking import cores
from onceward.cli.options import Jobs
from onceward.cli.terminal import (
    BAD_INPUT,
    EXIT_STATUS,
    AsJson,
    display,
    fail,
    print_json,
    printable,
    say,
    show_table,
)
from onceward.cli.tree import PACKAGE, enter_tree

if TYPE_CHECKING:
    from onceward.spec.report import Verdict
    from onceward.tooling.mutants.catalogue import Mutant
    from onceward.tooling.mutants.trial import Finding


def mutants(
    chosen: Annotated[
        list[str] | None, Argument(metavar="[FAULT]...", help="Only these: numbers or rule ids.")
    ] = None,
    generated: Annotated[
        int | None, Option(min=1, metavar="N", help="Sample N mechanical mutants instead.")
    ] = None,
    model: Annotated[
        bool, Option("--model", help="Plant in the model, and check it by its invariants alone.")
    ] = False,
    under: Annotated[str, Option(metavar="PATH", help="With --generated: a part of kernel/ or model/.")] = "",
    seed: Annotated[int, Option(help="With --generated: which sample.")] = 0,
    seconds: Annotated[float | None, Option(min=0, help="Give each check only this long.")] = None,
    anchor: Annotated[
        bool,
        Option("--anchor", help="Instead, record where each listed fault sits, so that it outlives renames."),
    ] = False,
    record: Annotated[
        bool, Option("--record", help="Keep the episode or the scope that catches each, to try first.")
    ] = False,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Plant faults, each in its own copy of the code, and run the check on each."""
    tree, workers = enter_tree(), jobs or cores()
    if anchor:
        if chosen or generated or model:
            fail("--anchor is for every listed fault, so it takes no FAULT, --generated or --model")
        _anchor(as_json)
    if generated:
        options = ["--model-only"] * model + [f"--seconds={seconds}"] * (seconds is not None)
        sample = _generate(("model" if model else "kernel") + "/" + under, seed)
        found = _try_generated(sample, generated, options, workers)
    else:
        found = _try_listed(_listed(chosen or [], model), model, seconds, record, workers)
    findings: list[Finding] = []
    try:
        for finding in found:
            findings.append(finding)
            print(
                printable(f"{len(findings):4} {finding.status:8} {finding.mutant.title}"),
                file=sys.stderr,
                flush=True,
            )
        gaps = [f"only {len(findings)} faults could be planted"] * (len(findings) < (generated or 1))
    except KeyboardInterrupt:
        gaps = [f"interrupted after {len(findings)} faults"]
    gaps += [f"{it.mutant.title}: {it.note}" for it in findings if it.status in ("incomplete", "error")]
    statuses = {finding.status for finding in findings}
    verdict: Verdict = "violation" if "survived" in statuses else "incomplete" if gaps else "pass"
    _report(findings, verdict, gaps, str(tree), as_json, listed=not generated)
    raise typer.Exit(BAD_INPUT if "error" in statuses else EXIT_STATUS[verdict])


def _anchor(as_json: bool) -> NoReturn:
    from onceward.tooling.mutants.catalogue import ANCHORS, CannotPlantError, every_fault, save_anchors

    try:
        faults, errors = every_fault(), []
        for at, fault in enumerate(faults):
            try:
                faults[at] = fault.anchored()
            except CannotPlantError as error:
                errors.append(f"{fault.title}: {error}")
        save_anchors(faults)
    except ValueError as error:
        fail(error)
    except OSError as error:
        fail(f"cannot write {ANCHORS}: {error.strerror}")
    if as_json:
        print_json({"anchored": len(faults) - len(errors), "errors": errors})
    else:
        for problem in errors:
            say(problem, "red")
        say(f"{len(faults) - len(errors)} of {len(faults)} faults are anchored in {ANCHORS}")
    raise typer.Exit(BAD_INPUT if errors else 0)


def _listed(chosen: list[str], model: bool) -> "list[Mutant]":
    from onceward.tooling.mutants.catalogue import listed

    try:
        faults = listed(in_model=model)
    except ValueError as error:
        fail(error)
    names = [name.upper() for name in chosen]
    for name in names:
        if not any(name in (str(fault.number), fault.rule) for fault in faults):
            fail(f"no listed fault has the number or rule {name!r}")
    faults = [fault for fault in faults if not names or {str(fault.number), fault.rule} & set(names)]
    if adrift := sum(fault.placed() is None for fault in faults):
        advice = "a rename would break them until `onceward mutants --anchor` is run"
        print(f"{adrift} of these faults have no anchor in today's code: {advice}", file=sys.stderr)
    return faults


def _try_listed(
    faults: "list[Mutant]", model: bool, seconds: float | None, records: bool, workers: int
) -> "Iterator[Finding]":
    from onceward.model.promises import LAYERS
    from onceward.tooling.mutants.catalogue import record_scope
    from onceward.tooling.mutants.hunting import Hunt

    hunt = Hunt(seconds=seconds, shrinks=records, jobs=workers)

    def attempt(fault: "Mutant") -> "Finding":
        return hunt.catch(fault, ["--model-only", f"--rule={fault.rule}"] * model)

    for finding in _side_by_side(attempt, faults, workers, hunt.stop):
        fault = finding.mutant
        if records and finding.stage == "simulate" and (fault.rule in LAYERS or fault.episode.exists()):
            fault.episode.parent.mkdir(exist_ok=True)
            fault.episode.write_text(finding.trace, encoding="utf-8")
        elif records and finding.stage in ("explore", "fuzz", "simulate") and finding.scope:
            record_scope(fault, finding.scope)
        yield finding


def _generate(folder: str, seed: int) -> "Iterator[Mutant]":
    if ".." in folder or not (PACKAGE / folder).exists():
        fail(f"there is no {folder} in the package")
    try:
        from onceward.tooling.mutants.generated import generate
    except ImportError:
        fail("--generated needs mutmut: install onceward with its `mutants` extra")
    return generate(folder, seed)


def _try_generated(
    sample: "Iterator[Mutant]", count: int, options: list[str], workers: int
) -> "Iterator[Finding]":
    """One that does not even load tests nothing, and another is drawn in its place."""
    from onceward.tooling.mutants.trial import DOES_NOT_LOAD, try_mutant
    from onceward.tooling.specs import specs_that_notice

    def attempt(mutant: "Mutant") -> "Finding":
        layers = [f"--layer={name}" for name in specs_that_notice(mutant.edit[0].file)]
        return try_mutant(mutant, [*options, *layers, "--jobs=1"])

    while count and (batch := list(islice(sample, count))):
        for finding in _side_by_side(attempt, batch, workers):
            if finding.note != DOES_NOT_LOAD:
                count -= 1
                yield finding


def _side_by_side(
    attempt: "Callable[[Mutant], Finding]",
    faults: "list[Mutant]",
    workers: int,
    stop: Callable[[], None] = lambda: None,
) -> "Iterator[Finding]":
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(attempt, faults)
    finally:
        stop()
        pool.shutdown(cancel_futures=True)


def _report(
    findings: "list[Finding]", verdict: "Verdict", gaps: list[str], tree: str, as_json: bool, *, listed: bool
) -> None:
    caught = [finding for finding in findings if finding.status == "caught"]
    typical = round(median(finding.seconds for finding in caught), 2) if caught else None
    if as_json:
        totals = {name: sum(it.status == status for it in findings) for name, status in _TOTALS.items()}
        print_json(
            {
                "verdict": verdict,
                "gaps": gaps,
                "planted": len(findings),
                **totals,
                "median_seconds": typical,
                "tree": tree,
                "faults": _as_json(findings),
            }
        )
        return
    rows: list[list[object]] = [
        [
            it.mutant.number or "",
            it.mutant.title,
            it.status,
            it.stage,
            " ".join(it.rules),
            it.steps or "",
            round(it.seconds, 1),
            it.note,
        ]
        for it in findings
        if listed or it.status != "caught"
    ]
    say()
    display().gaps(gaps, in_full=True)
    if rows:
        show_table(["#", "fault", "verdict", "stage", "rule", "steps", "seconds", ""], rows)
    say(f"tree {tree}")
    summary = f"{len(caught)} of {len(findings)} caught" + f", the median in {typical} s" * bool(caught)
    display().verdict(verdict, f": {summary}")


_TOTALS = {"caught": "caught", "survived": "survived", "incomplete": "incomplete", "errors": "error"}


def _as_json(findings: "Iterable[Finding]") -> list[dict[str, object]]:
    return [
        {
            "number": it.mutant.number,
            "title": it.mutant.title,
            "expected_rule": it.mutant.rule,
            "status": it.status,
            "stage": it.stage,
            "rules": it.rules,
            "steps": it.steps,
            "seconds": round(it.seconds, 2),
            "note": it.note,
        }
        for it in findings
    ]
