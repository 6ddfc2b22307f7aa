"""Cuts a run into jobs that are independent, and each the same wherever and whenever it runs."""

import gc
import time
from collections.abc import Iterator
from itertools import count, zip_longest

from attrs import frozen

from onceward.checker import prove
from onceward.checker.explore import explore
from onceward.checker.layer import Layer
from onceward.checker.layers import LAYERS
from onceward.checker.outcomes import Outcome, Pulse, Stage
from onceward.checker.replay import Against, Trial
from onceward.checker.scout import scout
from onceward.contracts.registry import CONTRACTS

SCOUT = ""  # The name of a job that counts for nothing unless it finds a fault.


@frozen
class Plan:
    stages: tuple[Stage, ...]
    seed: int
    deep: bool = False  # A stage's own command goes further than `check`.
    seconds: float | None = None
    shard: tuple[int, int] = (1, 1)
    model_only: bool = False
    rules: frozenset[str] = frozenset()  # Empty means all.
    layer_names: frozenset[str] = frozenset()  # Likewise.

    @property
    def layers(self) -> list[Layer]:
        named = [layer for name, layer in LAYERS.items() if name in self.layer_names or not self.layer_names]
        return [layer for layer in named if not self.rules or self.rules & layer.book.rules.keys()]


@frozen
class Job:
    stage: Stage
    layer: str
    name: str
    round: int = 0


def jobs_of(plan: Plan) -> Iterator[Job]:
    """Cheap before costly, so that a fault is found early. A deep `fuzz` goes on until it is stopped."""
    index, shards = plan.shard
    if "explore" in plan.stages and not plan.deep:
        yield from (Job("explore", it.name, SCOUT, half) for it in plan.layers for half in (0, 1))
    if "fuzz" in plan.stages:
        for number in count(index - 1, shards) if plan.deep else [0]:
            yield from (
                Job("fuzz", it.name, scope.name, number) for it in plan.layers for scope in it.fuzz_scopes
            )
    if "explore" in plan.stages:
        by_layer = [
            [
                Job("explore", it.name, scope.name)
                for scope in (*it.scopes, *(it.deep_scopes if plan.deep else ()))
            ]
            for it in plan.layers
        ]
        yield from [job for turn in zip_longest(*by_layer) for job in turn if job][index - 1 :: shards]
    if "prove" in plan.stages:
        chosen = [
            Job("prove", layer.name, name)
            for layer in plan.layers
            for name, contract in prove.contracts(layer).items()
            if not plan.rules or plan.rules & set(CONTRACTS[contract])
        ]
        yield from [Job("prove", "", ""), *chosen[index - 1 :: shards]]


def run_job(plan: Plan, job: Job, pulse: Pulse, seconds_left: float | None) -> Outcome:
    began = time.monotonic()
    outcome = _prove(job, seconds_left) if job.stage == "prove" else _search(plan, job, pulse)
    outcome.seconds = time.monotonic() - began
    return outcome


def _prove(job: Job, seconds_left: float | None) -> Outcome:
    if not job.layer:
        return prove.check_the_prover()
    seconds = prove.SECONDS_PER_CONTRACT if seconds_left is None else seconds_left
    return prove.prove(job.layer, prove.contracts(LAYERS[job.layer])[job.name], seconds)


def _search(plan: Plan, job: Job, pulse: Pulse) -> Outcome:
    layer = LAYERS[job.layer]
    against: Against = "model" if plan.model_only else "forked" if job.stage == "explore" else "live"
    if job.name == SCOUT:
        return scout(
            [Trial(layer, scope, against, plan.rules) for scope in layer.scopes[job.round :: 2]], pulse
        )
    trial = Trial(layer, layer.scope(job.name), against, plan.rules)
    if job.stage == "fuzz":
        from onceward.checker.fuzz import fuzz

        seed = f"{plan.seed}/{job.layer}/{job.name}/{job.round}"
        examples, steps, depth = (10, 3000, 3000) if plan.deep else (6, 500, 250)
        return fuzz(trial, seed, max(examples // layer.step_cost, 1), steps // layer.step_cost, depth, pulse)
    gc.disable()  # The search keeps what it makes, so collecting would only cost time.
    try:
        return explore(trial, pulse)
    finally:
        gc.enable()
