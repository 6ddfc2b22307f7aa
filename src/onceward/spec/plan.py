"""Cuts a run into jobs that are independent, and each the same wherever and whenever it runs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, count, takewhile, zip_longest
from typing import Any, Protocol

from attrs import evolve, frozen

from onceward.spec.machine import Machine, by_name, machines
from onceward.spec.moves import Route
from onceward.spec.outcomes import OnProgress, Outcome, Stage
from onceward.spec.rules import Rule
from onceward.spec.search import MAX_STATES, explore
from onceward.spec.smoke import smoke_walk
from onceward.spec.target import Pair

UNCOUNTED = ""  # The name of a job that counts for nothing unless it finds a fault.
HARD_CASES = "(hard cases)"  # The name of the job that fuzzes onward from them, in any explored scope.
# Each spec has this many steps in a first round of fuzzing, if they are cheap. Its scopes share them equally.
STEPS_PER_SPEC = 2500
FEWEST_STEPS_PER_SCOPE = 200
LONGEST_ROUND = 8  # Rounds double until they are this many times as long.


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

    def to_search_for_hard_cases(self, pair: Pair) -> list[Machine]:
        return self.to_explore(pair) if self.scope_names else machines(pair.spec, pair.spec.scopes)

    def to_fuzz(self, pair: Pair) -> list[str]:
        """The names of its jobs in each round."""
        scopes = [it.name for it in self.too_wide_to_explore(pair) or self.to_explore(pair)]
        return [HARD_CASES, *scopes] if pair.spec.book.rules and self.to_explore(pair) else scopes

    def turn_of(self, job: "Job") -> int:
        """How many rounds this shard has had before that job's."""
        return job.round // self.shard[1]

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

    def without_idle_stages(self) -> "Plan":
        """What is chosen may be for the simulation alone, or may have nothing for it."""
        if self.stages == ("simulate",) or "simulate" not in self.stages:
            return self
        if not self.simulations(0):
            return evolve(self, stages=tuple(it for it in self.stages if it != "simulate"))
        has_scopes = any(self.to_explore(it) or self.too_wide_to_explore(it) for it in self.pairs)
        return self if has_scopes else evolve(self, stages=("simulate",))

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
    corpus: Sequence[Route] = ()  # For `fuzz`. It is filled in when the job begins.


def jobs_of(plan: Plan) -> Iterator[Job]:
    """Cheap before costly, so that a fault is found early. A deep `fuzz` goes on until it is stopped."""
    (index, shards), pairs = plan.shard, plan.pairs
    explored = {it.spec.name: plan.to_explore(it) for it in pairs}
    fuzzed = _in_turn("fuzz", {it.spec.name: plan.to_fuzz(it) for it in pairs if "fuzz" in plan.stages})
    wide = {(it.spec.name, scope.name) for it in pairs for scope in plan.too_wide_to_explore(it)}
    if plan.is_endless:
        for number in count(index - 1, shards) if fuzzed or plan.simulations(0) else ():
            yield from [evolve(it, round=number) for it in fuzzed] + plan.simulations(number)
    if "explore" in plan.stages and not plan.deep:
        yield from (
            Job("explore", it, UNCOUNTED, half) for it in explored if explored[it][1:] for half in (0, 1)
        )
    yield from (it for it in fuzzed if (it.spec, it.name) in wide)
    if "explore" in plan.stages:
        names = {spec: [it.name for it in scopes] for spec, scopes in explored.items()}
        yield from _in_turn("explore", names)[index - 1 :: shards]
    # A scope that is explored is fuzzed only afterwards, so that a fault in it gets a shortest trace.
    yield from (it for it in fuzzed if (it.spec, it.name) not in wide)
    yield from chain.from_iterable(takewhile(bool, map(plan.simulations, count())))
    if "prove" in plan.stages:
        chosen = [Job("prove", it.spec.name, name) for it in pairs for name in plan.contracts(it)]
        yield from [Job("prove", "", UNCOUNTED), *chosen[index - 1 :: shards]]


def first_round(plan: Plan) -> list[Job]:
    """Of an endless plan: what has to be finished for every scope and workload to have been sampled."""
    return list(takewhile(lambda job: job.round == plan.shard[0] - 1, jobs_of(plan)))


def _in_turn(stage: Stage, names: Mapping[str, list[str]]) -> list[Job]:
    """One of each spec's, and then the next of each, so that a run that is cut short slights none."""
    by_spec = [[Job(stage, spec, name) for name in each] for spec, each in names.items()]
    return [job for turn in zip_longest(*by_spec) for job in turn if job]


def run_job(
    plan: Plan,
    job: Job,
    on_progress: OnProgress,
    seconds_left: float | None,
    spare_cores: Callable[[], int] = lambda: 0,
) -> Outcome:
    began = time.monotonic()
    if job.stage == "simulate":
        assert plan.simulator is not None
        outcome = plan.simulator.simulate(job, plan.seed, plan.rules, on_progress)
    elif job.stage != "prove":
        outcome = _search(plan, job, on_progress, spare_cores)
    else:
        assert plan.prover is not None
        outcome = (
            plan.prover.prove(job.spec, job.name, seconds_left) if job.spec else plan.prover.check_itself()
        )
    outcome.seconds = time.monotonic() - began
    return outcome


def _search(plan: Plan, job: Job, on_progress: OnProgress, spare_cores: Callable[[], int]) -> Outcome:
    pair = next(it for it in plan.pairs if it.spec.name == job.spec)
    if job.name == UNCOUNTED:
        targets = [pair.target(it, only=plan.rules) for it in plan.to_explore(pair)[job.round :: 2]]
        return smoke_walk(targets, on_progress, plan.max_states)
    if job.stage == "fuzz":
        return _fuzz(plan, pair, job, on_progress)
    target = pair.target(by_name(pair.spec)[job.name], only=plan.rules)
    return explore(target, on_progress, plan.max_states, spare_cores)


def _fuzz(plan: Plan, pair: Pair, job: Job, on_progress: OnProgress) -> Outcome:
    from onceward.spec.fuzzing import Round, fuzz, fuzz_from_hard_cases

    if pair.spec.staging and not plan.too_wide_to_explore(pair):
        # An implementation that is held to some small scopes need not know any value beyond them.
        pair = evolve(pair, spec=evolve(pair.spec, staging=evolve(pair.spec.staging, vary=None)))
    spec, turn = pair.spec, plan.turn_of(job)
    # The share is of all the spec's scopes, so that `--scope` does not change what a seed does in one.
    share = max(
        STEPS_PER_SPEC // (1 + len(spec.fuzz_scopes or spec.scopes or [None])), FEWEST_STEPS_PER_SCOPE
    )
    steps = max(share // spec.step_cost, 1) * min(2 ** min(turn, LONGEST_ROUND), LONGEST_ROUND)
    round = Round(f"{plan.seed}/{job.spec}/{job.name}/{job.round}", steps, job.corpus, is_first=turn == 0)
    if job.name != HARD_CASES:
        return fuzz(pair.target(by_name(spec)[job.name], fuzzing=True, only=plan.rules), round, on_progress)
    targets = [pair.target(it, fuzzing=True, only=plan.rules) for it in plan.to_search_for_hard_cases(pair)]
    return fuzz_from_hard_cases(HARD_CASES, targets, round, on_progress)
