"""`check`, and its three stages as commands of their own."""

import os
import re
import secrets
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Option

from onceward.cli.sources import IMPL_TIMEOUT, Impl, ImplCommand, ImplTimeout, Source, SpecOption
from onceward.cli.terminal import EXIT_STATUS, AsJson, fail, print_json
from onceward.cli.traces import save_trace

if TYPE_CHECKING:
    from onceward.spec.outcomes import Stage
    from onceward.spec.plan import Plan
    from onceward.spec.report import Report

Seed = Annotated[int | None, Option(help="Seed for fuzzing: the same seed, the same run. `fuzz` picks one.")]
Jobs = Annotated[int | None, Option(min=1, max=256, help="Processes to use.", show_default="one per core")]
Seconds = Annotated[float | None, Option(min=0, max=10**7, help="Stop after this long.")]
Shard = Annotated[str, Option(metavar="I/N", help="Do the I-th of N equal shares of the work.")]
Rules = Annotated[
    list[str] | None, Option("--rule", metavar="ID", help="Check only this rule. May be repeated.")
]
Layers = Annotated[list[str] | None, Option("--layer", metavar="NAME", help="Check only this layer.")]
Scopes = Annotated[list[str] | None, Option("--scope", metavar="NAME", help="Check only this scope.")]
MaxStates = Annotated[int, Option(min=1, help="Stop exploring a scope at this many states.")]
MAX_STATES = 2_000_000
ModelOnly = Annotated[
    bool, Option("--model-only", help="Leave the kernel out, to try a rule before it has it.")
]
Junit = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Also write a JUnit XML report.")]


def check(
    seconds: Seconds = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    rules: Rules = None,
    layers: Layers = None,
    scopes: Scopes = None,
    max_states: MaxStates = MAX_STATES,
    model_only: ModelOnly = False,
    junit: Junit = None,
    as_json: AsJson = False,
    spec: SpecOption = None,
    impl: Impl = None,
    impl_cmd: ImplCommand = None,
    impl_timeout: ImplTimeout = IMPL_TIMEOUT,
) -> None:
    """Hold the kernel against the model: explore, fuzz and prove, within quick bounds."""
    source = Source(spec, impl, impl_cmd, impl_timeout)
    proves = source.is_ours and not (model_only or scopes)
    stages: tuple[Stage, ...] = ("explore", "fuzz", "prove") if proves else ("explore", "fuzz")
    options = {"seconds": seconds, "model_only": model_only, "max_states": max_states}
    _run(
        source, stages, jobs, junit, as_json, seed=seed, rules=rules, layers=layers, scopes=scopes, **options
    )


def explore(
    seconds: Seconds = None,
    seed: Annotated[int, Option(help="Has no effect: nothing here is random.")] = 0,
    jobs: Jobs = None,
    shard: Shard = "1/1",
    rules: Rules = None,
    layers: Layers = None,
    scopes: Scopes = None,
    max_states: MaxStates = MAX_STATES,
    model_only: ModelOnly = False,
    junit: Junit = None,
    as_json: AsJson = False,
    spec: SpecOption = None,
    impl: Impl = None,
    impl_cmd: ImplCommand = None,
    impl_timeout: ImplTimeout = IMPL_TIMEOUT,
) -> None:
    """Try every interleaving, in the scopes of `check` and in wider ones."""
    source = Source(spec, impl, impl_cmd, impl_timeout)
    options = {
        "seconds": seconds,
        "model_only": model_only,
        "max_states": max_states,
        "shard": _parse_shard(shard),
    }
    _run(
        source,
        ("explore",),
        jobs,
        junit,
        as_json,
        seed=seed,
        rules=rules,
        layers=layers,
        scopes=scopes,
        **options,
    )


def fuzz(
    seconds: Seconds = 30,
    seed: Seed = None,
    jobs: Jobs = None,
    shard: Shard = "1/1",
    rules: Rules = None,
    layers: Layers = None,
    scopes: Scopes = None,
    model_only: ModelOnly = False,
    junit: Junit = None,
    as_json: AsJson = False,
    spec: SpecOption = None,
    impl: Impl = None,
    impl_cmd: ImplCommand = None,
    impl_timeout: ImplTimeout = IMPL_TIMEOUT,
) -> None:
    """Take long random walks. Ours go through the public API on real stores, with up to eight writers."""
    source = Source(spec, impl, impl_cmd, impl_timeout)
    options = {"seconds": seconds, "model_only": model_only, "shard": _parse_shard(shard)}
    _run(
        source,
        ("fuzz",),
        jobs,
        junit,
        as_json,
        seed=seed,
        rules=rules,
        layers=layers,
        scopes=scopes,
        **options,
    )


def prove(
    seconds: Seconds = None,
    seed: Annotated[int, Option(help="Has no effect: nothing here is random.")] = 0,
    jobs: Jobs = None,
    shard: Shard = "1/1",
    rules: Rules = None,
    layers: Layers = None,
    junit: Junit = None,
    as_json: AsJson = False,
) -> None:
    """Have CrossHair confirm each contract for every value of its inputs."""
    options = {"seconds": seconds, "shard": _parse_shard(shard)}
    _run(Source(), ("prove",), jobs, junit, as_json, seed=seed, rules=rules, layers=layers, **options)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(
    source: Source,
    stages: "tuple[Stage, ...]",
    jobs: int | None,
    junit: Path | None,
    as_json: bool,
    **options: Any,
) -> NoReturn:
    if junit and not os.access(junit.parent, os.W_OK):
        fail(f"cannot write {junit}: its folder is missing or read-only")
    tree = source.enter()
    from onceward.cli import progress
    from onceward.spec import pool

    plan = plan_of(source, stages, **options)
    with progress.showing(f"Checking {tree}" + f" with seed {plan.seed}" * ("fuzz" in stages)) as on_progress:
        report = pool.run(plan, jobs or cores(), on_progress)
    saved = save_trace(report.violation)
    if junit:
        from onceward.spec.junit import as_junit

        junit.write_bytes(as_junit(report))
    if as_json:
        print_json({**report.as_json(), "tree": str(tree), **({"trace": str(saved)} if saved else {})})
    else:
        _show(source, report, tree, saved)
    if report.adapter_error:
        fail(report.adapter_error)
    raise typer.Exit(EXIT_STATUS[report.verdict])


def _show(source: Source, report: "Report", tree: Path, saved: Path | None) -> None:
    display, plan = source.display(), report.plan
    if report.failure and report.adapter_error:
        display.steps(report.failure.rows)
        return
    display.findings(report)
    if saved:
        options = source.options + " --model-only" * (plan.model_only and source.spec is None)
        display.say(f"Replay it with: onceward replay {shlex.quote(str(saved))}{options}\n")
    shard = f"; shard {plan.shard[0]}/{plan.shard[1]}" * (plan.shard[1] > 1)
    display.verdict(report, f"tree     {tree}" + "; the model alone" * plan.model_only + shard)


def plan_of(
    source: Source,
    stages: "tuple[Stage, ...]",
    seed: int | None = 0,
    rules: list[str] | None = None,
    layers: list[str] | None = None,
    scopes: list[str] | None = None,
    model_only: bool = False,
    **options: Any,
) -> "Plan":
    from onceward.spec.machine import by_name
    from onceward.spec.plan import Plan

    specs = {it.spec.name: it.spec for it in source.pairs()}
    names = _chosen("layer", layers, list(specs))
    if len(names or specs) > 1 and not source.is_ours:
        fail(f"say which model to hold it against: give one --layer of {', '.join(specs)}, or --spec")
    chosen = [it for name, it in specs.items() if name in names or not names]
    if "prove" in stages:
        from onceward.tooling.prove import CrossHair

        options["prover"] = CrossHair()
    return Plan(
        source.pairs,
        stages,
        secrets.randbelow(10**9) if seed is None else seed,
        deep=len(stages) == 1,
        model_only=model_only or not any(it.adapter for it in source.pairs()),
        rules=_chosen("rule", rules, [rule.id for it in specs.values() for rule in it.book.ordered]),
        spec_names=names,
        scope_names=_chosen("scope", scopes, [name for it in chosen for name in by_name(it)]),
        **options,
    )


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        fail(f"--shard takes I/N with I from 1 to N, such as 2/4, not {text!r}")
    return int(match[1]), int(match[2])


def _chosen(noun: str, names: list[str] | None, known: list[str]) -> frozenset[str]:
    by_spelling = {name.casefold(): name for name in known}
    for name in names or ():
        if name.casefold() not in by_spelling:
            fail(f"there is no {noun} {name!r}; choose from {', '.join(known)}")
    return frozenset(by_spelling[name.casefold()] for name in names or ())
