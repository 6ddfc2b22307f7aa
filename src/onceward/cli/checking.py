"""`check`, and its stages as commands of their own."""

import os
import re
import secrets
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from onceward.cli.options import SOURCE, Options, taking
from onceward.cli.simulating import simulation_on
from onceward.cli.sources import Source
from onceward.cli.terminal import EXIT_STATUS, fail, print_json
from onceward.cli.traces import replay_command, save_trace

if TYPE_CHECKING:
    from onceward.spec.outcomes import Stage
    from onceward.spec.plan import Plan
    from onceward.spec.report import Report

_EVERY = ("seconds", "seed", "jobs", "rules", "layers", "junit", "verbose", "as_json")
_STEPPING = (*_EVERY, "scopes", "writers", "model_only", *SOURCE)


@taking(*_STEPPING, "max_states", "symmetry", "corpus", "store")
def check(options: Options) -> None:
    """Hold the product to the rules: explore, fuzz, simulate and prove, within quick bounds."""
    proves = options.source.is_ours and not (options.scopes or options.writers)
    _run(options, ("explore", "fuzz", "simulate", "prove") if proves else ("explore", "fuzz", "simulate"))


@taking(*_STEPPING, "max_states", "symmetry", "shard")
def explore(options: Options) -> None:
    """Try every interleaving, in the scopes of `check` and in wider ones."""
    _run(options, ("explore",))


@taking(*_STEPPING, "shard", "corpus", "store", seconds=30, seed=None)
def fuzz(options: Options) -> None:
    """Take guided walks beside the model, and simulate the whole product."""
    _run(options, ("fuzz", "simulate"))


@taking(*_EVERY, "scopes", "shard", "store", seconds=30, seed=None)
def simulate(options: Options) -> None:
    """Run agents, workflows and kernels in real processes with faults, and judge them from outside."""
    _run(options, ("simulate",))


@taking(*_EVERY, "shard")
def prove(options: Options) -> None:
    """Have CrossHair confirm each contract for every value of its inputs."""
    _run(options, ("prove",))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(options: Options, stages: "tuple[Stage, ...]") -> NoReturn:
    source, junit, shard = options.source, options.junit, _parse_shard(options.shard)
    if junit and not os.access(junit.parent, os.W_OK):
        fail(f"cannot write {junit}: its folder is missing or read-only")
    tree = source.enter()
    from onceward.cli import corpora, progress
    from onceward.spec import pool

    plan = plan_of(
        source,
        stages,
        options.seed,
        options.rules,
        options.layers,
        options.scopes,
        options.model_only,
        seconds=options.seconds,
        shard=shard,
        max_states=options.max_states,
        store=options.store,
    )
    corpus = corpora.opened(plan, options.corpus)
    samples = bool({"fuzz", "simulate"} & set(stages))
    with progress.showing(f"Checking {tree}" + f" with seed {plan.seed}" * samples) as on_progress:
        report = pool.run(plan, options.jobs or cores(), on_progress, corpus)
    kept = corpora.closed(corpus, report)
    saved = save_trace(report.violation)
    if junit:
        from onceward.spec.junit import as_junit

        junit.write_bytes(as_junit(report))
    if options.as_json:
        more = ({"trace": str(saved)} if saved else {}) | ({"corpus": kept._asdict()} if kept else {})
        print_json({**report.as_json(), "tree": str(tree), **more})
    else:
        _show(options, report, tree, saved, [str(kept)] if kept else [])
    if report.adapter_error:
        fail(report.adapter_error)
    raise typer.Exit(EXIT_STATUS[report.verdict])


def _show(options: Options, report: "Report", tree: Path, saved: Path | None, notes: list[str]) -> None:
    from onceward.spec.summary import show_report

    source, plan = options.source, report.plan
    if report.failure and report.adapter_error:
        source.display().steps(report.failure.rows)
        return
    shard = f"; shard {plan.shard[0]}/{plan.shard[1]}" * (plan.shard[1] > 1)
    show_report(
        source.display(),
        report,
        [*notes, f"tree     {tree}" + "; the model alone" * plan.model_only + shard],
        headlines=source.headlines(),
        verbose=options.verbose,
        replay=_to_see_it_again(options, report, saved),
    )


def _to_see_it_again(options: Options, report: "Report", saved: Path | None) -> str | None:
    """A refuted contract has no steps to save, and a process that died took them with it."""
    if saved:  # A store's URL may hold a password.
        is_on_a_store = options.store and report.outcomes[report.failed_job].stage == "simulate"
        return replay_command(saved, options) + " --store URL" * bool(is_on_a_store)
    if report.violation is None:
        return None
    found = report.outcomes[report.failed_job]
    words = ["onceward", found.stage, *[f"--layer={found.spec}"] * bool(found.spec)]
    if found.stage == "prove":
        return shlex.join([*words, *(f"--rule={it}" for it in report.violation.rules[:1])])
    words += [f"--scope={found.name}"] * bool(found.name) + [f"--seed={report.plan.seed}"]
    return shlex.join(words) + options.again


def plan_of(
    source: Source,
    stages: "tuple[Stage, ...]",
    seed: int | None = 0,
    rules: list[str] | None = None,
    layers: list[str] | None = None,
    scopes: list[str] | None = None,
    model_only: bool = False,
    store: str | None = None,
    **options: Any,
) -> "Plan":
    from onceward.spec.machine import by_name
    from onceward.spec.plan import Plan
    from onceward.spec.sizing import affordable

    specs = {it.spec.name: it.spec for it in source.pairs()}
    names = _chosen("layer with writers" if source.writers else "layer", layers, list(specs))
    if len(names or specs) > 1 and not source.is_ours:
        fail(f"say which model to hold it against: give one --layer of {', '.join(specs)}, or --spec")
    chosen = [it for name, it in specs.items() if name in names or not names]
    if not scopes and "explore" in stages:
        scopes, options["must_reach"] = affordable(chosen)
    if "prove" in stages:
        from onceward.tooling.prove import CrossHair

        options["prover"] = CrossHair(model_only)
    known_rules = [rule.id for it in specs.values() for rule in it.book.ordered]
    known_scopes = [name for it in chosen for name in by_name(it)]
    if "simulate" in stages and source.is_ours and not (model_only or source.writers):
        options["simulator"] = simulator = simulation_on(store)
        known_rules += dict.fromkeys(rule.id for it in specs for rule in simulator.rules(it))
        workloads = [name for it in chosen for name in simulator.workloads(it.name)]
        known_scopes = workloads if stages == ("simulate",) else known_scopes + workloads
    plan = Plan(
        source.pairs,
        stages,
        secrets.randbelow(10**9) if seed is None else seed,
        deep=len(stages) == 1 or "explore" not in stages,
        model_only=model_only or not any(it.adapter for it in source.pairs()),
        rules=_chosen("rule", rules, known_rules),
        spec_names=names,
        scope_names=_chosen("scope", scopes, known_scopes),
        **options,
    ).without_idle_stages()
    if store and "simulate" not in plan.stages:
        fail("only the simulation takes --store, and these options leave it out")
    return plan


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
