"""`check`, and its three stages as commands of their own."""

import os
import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Option

from onceward.cli.terminal import EXIT_STATUS, AsJson, fail, print_json
from onceward.cli.tree import enter_tree

if TYPE_CHECKING:
    from onceward.checker.jobs import Plan
    from onceward.checker.outcomes import Stage

Seed = Annotated[int | None, Option(help="Seed for fuzzing: the same seed, the same run. `fuzz` picks one.")]
Jobs = Annotated[int | None, Option(min=1, max=256, help="Processes to use.", show_default="one per core")]
Seconds = Annotated[float | None, Option(min=0, max=10**7, help="Stop after this long.")]
Shard = Annotated[str, Option(metavar="I/N", help="Do the I-th of N equal shares of the work.")]
Rules = Annotated[
    list[str] | None, Option("--rule", metavar="ID", help="Check only this rule. May be repeated.")
]
Layers = Annotated[list[str] | None, Option("--layer", metavar="NAME", help="Check only this layer.")]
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
    model_only: ModelOnly = False,
    junit: Junit = None,
    as_json: AsJson = False,
) -> None:
    """Hold the kernel against the model: explore, fuzz and prove, within quick bounds."""
    stages: tuple[Stage, ...] = ("explore", "fuzz") if model_only else ("explore", "fuzz", "prove")
    _run(stages, seed, jobs, rules, layers, junit, as_json, seconds=seconds, model_only=model_only)


def explore(
    seconds: Seconds = None,
    seed: Annotated[int, Option(help="Has no effect: nothing here is random.")] = 0,
    jobs: Jobs = None,
    shard: Shard = "1/1",
    rules: Rules = None,
    layers: Layers = None,
    model_only: ModelOnly = False,
    junit: Junit = None,
    as_json: AsJson = False,
) -> None:
    """Try every interleaving, in the scopes of `check` and in wider ones."""
    _run(
        ("explore",), seed, jobs, rules, layers, junit, as_json, shard, seconds=seconds, model_only=model_only
    )


def fuzz(
    seconds: Seconds = 30,
    seed: Seed = None,
    jobs: Jobs = None,
    shard: Shard = "1/1",
    rules: Rules = None,
    layers: Layers = None,
    model_only: ModelOnly = False,
    junit: Junit = None,
    as_json: AsJson = False,
) -> None:
    """Take long random walks through the public API on SQLite, with up to eight writers."""
    _run(("fuzz",), seed, jobs, rules, layers, junit, as_json, shard, seconds=seconds, model_only=model_only)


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
    _run(("prove",), seed, jobs, rules, layers, junit, as_json, shard, seconds=seconds)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(
    stages: "tuple[Stage, ...]",
    seed: int | None,
    jobs: int | None,
    rules: list[str] | None,
    layers: list[str] | None,
    junit: Path | None,
    as_json: bool,
    shard: str = "1/1",
    **options: Any,
) -> NoReturn:
    share = _parse_shard(shard)
    if junit and not os.access(junit.parent, os.W_OK):
        fail(f"cannot write {junit}: its folder is missing or read-only")
    tree = enter_tree()
    from onceward.checker import pool
    from onceward.cli import progress, report

    plan = plan_of(stages, seed, rules, layers, shard=share, **options)
    with progress.showing(f"Checking {tree}" + f" with seed {plan.seed}" * ("fuzz" in stages)) as on_progress:
        summary = pool.run(plan, jobs or cores(), on_progress)
    saved = report.save_trace(summary.violation[1]) if summary.violation else None
    if junit:
        from onceward.checker.junit import as_junit

        junit.write_bytes(as_junit(summary))
    if as_json:
        print_json({**summary.as_json(), "tree": str(tree), **({"trace": str(saved)} if saved else {})})
    else:
        report.show_summary(summary, tree, saved)
    raise typer.Exit(EXIT_STATUS[summary.verdict])


def plan_of(
    stages: "tuple[Stage, ...]",
    seed: int | None,
    rules: list[str] | None,
    layers: list[str] | None,
    **options: Any,
) -> "Plan":
    from onceward.checker.jobs import Plan
    from onceward.checker.layers import LAYERS

    return Plan(
        stages,
        secrets.randbelow(10**9) if seed is None else seed,
        deep=len(stages) == 1,
        rules=_chosen("rule", rules, [rule.id for layer in LAYERS.values() for rule in layer.ordered_rules]),
        layer_names=_chosen("layer", layers, list(LAYERS)),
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
