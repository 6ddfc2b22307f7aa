"""Cuts a run into jobs that are independent, and each the same wherever and whenever it runs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, count, takewhile, zip_longest
from typing import Any, Protocol

from attrs import evolve, frozen

from onceward.spec.machine import Machine, by_name, machines
from onceward.spec.outcomes import OnProgress, Outcome, Stage
from onceward.spec.rules import Rule
from onceward.spec.search import MAX_STATES, explore
from onceward.spec.smoke import smoke_walk
from onceward.spec.target import Pair

UNCOUNTED = ""  # The name of a job that counts for nothing unless it finds a fault.


class Prover(Protocol):
    """What runs the stage `prove`."""

    def contracts(self, spec: str) -> Mapping[str, tuple[str, ...]]:
        """Each by name, with the rules that it answers for."""

    def prove(self, spec: str, contract: str, seconds: float | None) -> Outcome: ...

    def check_itself(self) -> Outcome: ...


class Simulator(Protocol):
    """What runs the stage `simulate`. Its rules judge the product from outside."""

    def workloads(self, spec: str) -> Mapping[str, int]:
        """Each by name, with the number of rounds that `check` gives it."""

    def rules(self, spec: str) -> Sequence[Rule[Any]]: ...

    def simulate(self, job: "Job", seed: int, only: frozenset[str], on_progress: OnProgress) -> Outcome:
        """One round. The outcome's `states` counts episodes, and its `steps` what happened in them."""


@frozen
class Plan:
    load: Callable[[], Sequence[Pair]]  # Each process calls it for itself, so it is what crosses to them.
    stages: tuple[Stage, ...]
    seed: int = 0
    deep: bool = False  # A stage's own command goes further than `check`.
    seconds: float | None = None
    shard: tuple[int, int] = (1, 1)
    model_only: bool = False
    rules: frozenset[str] = frozenset()  # Empty means all.
    spec_names: frozenset[str] = frozenset()  # Likewise.
    scope_names: frozenset[str] = frozenset()  # Likewise.
    must_reach: frozenset[str] = frozenset()  # The rules that are vacuous if their hard case is not. Or all.
    max_states: int = MAX_STATES  # In one scope.
    prover: Prover | None = None
    simulator: Simulator | None = None

    @property
    def is_endless(self) -> bool:
        """It samples until it is stopped."""
        return self.deep and bool({"fuzz", "simulate"} & set(self.stages))

    @property
    def pairs(self) -> list[Pair]:
        return [
            evolve(it, adapter=None, fuzz_adapter=None) if self.model_only else it
            for it in self.load()
            if it.spec.name in self.spec_names or not self.spec_names
            if not self.rules or self.rules & it.spec.book.rules.keys()
        ]

    def pair_named(self, name: str) -> Pair:
        """A job that is no spec's own is put down to the first."""
        return next((it for it in self.load() if it.spec.name == name), self.load()[0])

    def to_explore(self, pair: Pair) -> list[Machine]:
        spec = pair.spec
        return self._named(
            machines(spec, spec.scopes, spec.deep_scopes if self.deep or self.scope_names else ())
        )

    def too_wide_to_explore(self, pair: Pair) -> list[Machine]:
        return self._named([Machine(pair.spec, it) for it in pair.spec.fuzz_scopes])

    @property
    def simulated_rules(self) -> dict[str, list[Rule[Any]]]:
        """By spec."""
        if self.simulator is None:
            return {}
        names = [it.spec.name for it in self.load() if it.spec.name in self.spec_names or not self.spec_names]
        return {
            name: [it for it in self.simulator.rules(name) if it.id in self.rules or not self.rules]
            for name in names
        }

    def simulations(self, number: int) -> "list[Job]":
        """That round of each workload. A deep run has no last round."""
        return [
            Job("simulate", spec, name, number)
            for spec, rules in self.simulated_rules.items()
            if rules and self.simulator
            for name, rounds in self.simulator.workloads(spec).items()
            if (name in self.scope_names or not self.scope_names) and (self.deep or number < rounds)
        ]

    def contracts(self, pair: Pair) -> list[str]:
        found = self.prover.contracts(pair.spec.name) if self.prover else {}
        return [name for name, rules in found.items() if not self.rules or self.rules & set(rules)]

    def _named(self, found: list[Machine]) -> list[Machine]:
        return [it for it in found if it.name in self.scope_names or not self.scope_names]


@frozen
class Job:
    stage: Stage
    spec: str
    name: str
    round: int = 0


def jobs_of(plan: Plan) -> Iterator[Job]:
    """Cheap before costly, so that a fault is found early. A deep `fuzz` goes on until it is stopped."""
    (index, shards), pairs = plan.shard, plan.pairs
    explored = {it.spec.name: plan.to_explore(it) for it in pairs}
    wide = {it.spec.name: plan.too_wide_to_explore(it) for it in pairs}
    # A scope that is explored is fuzzed only afterwards, so that a fault in it gets a shortest trace.
    narrow = {name: scopes for name, scopes in explored.items() if not wide[name]}
    if plan.is_endless:
        fuzzed = wide | narrow if "fuzz" in plan.stages else {}
        for number in count(index - 1, shards) if any(fuzzed.values()) or plan.simulations(0) else ():
            yield from _jobs("fuzz", fuzzed, number) + plan.simulations(number)
    if "explore" in plan.stages and not plan.deep:
        yield from (
            Job("explore", it, UNCOUNTED, half) for it in explored if explored[it][1:] for half in (0, 1)
        )
    if "fuzz" in plan.stages:
        yield from _jobs("fuzz", wide)
    if "explore" in plan.stages:
        by_spec = [_jobs("explore", {name: scopes}) for name, scopes in explored.items()]
        yield from [job for turn in zip_longest(*by_spec) for job in turn if job][index - 1 :: shards]
    if "fuzz" in plan.stages:
        yield from _jobs("fuzz", narrow)
    yield from chain.from_iterable(takewhile(bool, map(plan.simulations, count())))
    if "prove" in plan.stages:
        chosen = [Job("prove", it.spec.name, name) for it in pairs for name in plan.contracts(it)]
        yield from [Job("prove", "", UNCOUNTED), *chosen[index - 1 :: shards]]


def first_round(plan: Plan) -> list[Job]:
    """Of an endless plan: what has to be finished for every scope and workload to have been sampled."""
    return list(takewhile(lambda job: job.round == plan.shard[0] - 1, jobs_of(plan)))


def _jobs(stage: Stage, scopes: Mapping[str, list[Machine]], number: int = 0) -> list[Job]:
    return [Job(stage, spec, it.name, number) for spec, each in scopes.items() for it in each]


def run_job(plan: Plan, job: Job, on_progress: OnProgress, seconds_left: float | None) -> Outcome:
    began = time.monotonic()
    if job.stage == "simulate":
        assert plan.simulator is not None
        outcome = plan.simulator.simulate(job, plan.seed, plan.rules, on_progress)
    elif job.stage != "prove":
        outcome = _search(plan, job, on_progress)
    else:
        assert plan.prover is not None
        outcome = (
            plan.prover.prove(job.spec, job.name, seconds_left) if job.spec else plan.prover.check_itself()
        )
    outcome.seconds = time.monotonic() - began
    return outcome


def _search(plan: Plan, job: Job, on_progress: OnProgress) -> Outcome:
    pair = next(it for it in plan.pairs if it.spec.name == job.spec)
    if job.name == UNCOUNTED:
        targets = [pair.target(it, only=plan.rules) for it in plan.to_explore(pair)[job.round :: 2]]
        return smoke_walk(targets, on_progress, plan.max_states)
    target = pair.target(by_name(pair.spec)[job.name], fuzzing=job.stage == "fuzz", only=plan.rules)
    if job.stage == "fuzz":
        from onceward.spec.fuzzing import fuzz

        seed, cost = f"{plan.seed}/{job.spec}/{job.name}/{job.round}", pair.spec.step_cost
        examples, steps, depth = (10, 3000, 3000) if plan.deep else (6, 500, 250)
        return fuzz(target, seed, max(examples // cost, 1), steps // cost, depth, on_progress)
    return explore(target, on_progress, plan.max_states)
