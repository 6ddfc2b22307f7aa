"""What one run of the check did for each rule and in each scope. Only the report can add to it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from attrs import Factory, define, frozen

from onceward.spec.declarations import Spec
from onceward.spec.machine import Machine, machines
from onceward.spec.outcomes import Outcome, Stage
from onceward.spec.report import Report
from onceward.tooling.book import core
from onceward.tooling.book.chapters import Chapter
from onceward.tooling.traceability import Place

Status = Literal["done", "fails", "not finished", "not run"]


@define
class Work:
    """All the rounds of one stage in one scope, or in one workload of the simulation."""

    name: str
    bounds: str = ""
    status: Status = "not run"
    states: int = 0  # In the simulation, episodes.
    steps: int = 0
    witnessed: Counter[str] = Factory(Counter)


@frozen
class Coverage:
    """Of one spec. A scope that the check never reached is here too."""

    explored: list[Work]
    deep: list[Work]
    fuzzed: list[Work]
    simulated: list[Work]


@frozen
class Proof:
    contract: Place
    verdict: str  # Only "confirmed" is a proof.

    @property
    def is_of_the_core(self) -> bool:
        return self.contract.file == core.CONTRACTS


@frozen
class Evidence:
    """For one rule."""

    rule: str
    is_broken: bool
    is_proved_for_any_size: bool  # Of the core.
    proofs: list[Proof]
    coverage: Coverage

    @property
    def confirmed(self) -> list[Proof]:
        return [it for it in self.proofs if it.verdict == "confirmed"]

    @property
    def of_the_kernel(self) -> list[Proof]:
        return [it for it in self.proofs if not it.is_of_the_core]

    @property
    def unconfirmed(self) -> list[Proof]:
        return [it for it in self.proofs if it.verdict != "confirmed"]

    @property
    def explored_in_full(self) -> list[Work]:
        return [it for it in self.coverage.explored if it.status == "done"]

    @property
    def unexplored(self) -> list[Work]:
        return [it for it in self.coverage.explored if it.status != "done"]

    @property
    def is_explored(self) -> bool:
        return bool(self.times(self.explored_in_full))

    @property
    def is_fuzzed(self) -> bool:
        return bool(self.times(self.coverage.fuzzed))

    def reaching(self, work: Iterable[Work]) -> list[Work]:
        """That in which the hard case came up."""
        return [it for it in work if it.witnessed[self.rule]]

    def times(self, work: Iterable[Work]) -> int:
        return sum(it.witnessed[self.rule] for it in work)


def coverage_of(spec: Spec[Any], report: Report) -> Coverage:
    plan = report.plan

    def work(stage: Stage, planned: Iterable[Work]) -> list[Work]:
        return _totals(planned, [it for it in report.stage(stage) if it.spec == spec.name])

    simulated = work("simulate", (Work(it.name) for it in plan.simulations(0) if it.spec == spec.name))
    pair = next((it for it in plan.pairs if it.spec is spec), None)
    if pair is None:  # Only the simulation's rules were asked for.
        return Coverage([], [], [], simulated)
    return Coverage(
        work("explore", _to_do(machines(spec, spec.scopes))),
        _to_do(Machine(spec, it) for it in spec.deep_scopes),
        work("fuzz", map(Work, plan.to_fuzz(pair))),
        simulated,
    )


def _to_do(scopes: Iterable[Machine]) -> list[Work]:
    return [Work(it.name, it.bounds) for it in scopes]


def _totals(planned: Iterable[Work], outcomes: list[Outcome]) -> list[Work]:
    totals = {it.name: it for it in planned}
    for it in outcomes:
        total = totals.setdefault(it.name, Work(it.name, it.bounds))
        total.bounds = total.bounds or it.bounds
        total.states += it.states
        total.steps += it.steps
        total.witnessed += it.witnessed
        if it.violation or it.has_failed:
            total.status = "fails"
        elif total.status in ("not run", "done"):
            total.status = "done" if it.complete else "not finished"
    return list(totals.values())


def evidence_for(chapter: Chapter, by_spec: Mapping[str, Coverage], report: Report) -> Evidence:
    rule, whole = chapter.rule.id, by_spec[chapter.spec.name]
    verdicts = {it.name: it.proof for it in report.stage("prove") if rule in it.rules}
    # The model's rules do not judge the simulation, nor its rules the model.
    if chapter.is_simulated:
        coverage = Coverage(
            [], [], [], [it for name in chapter.simulated_in for it in by_spec[name].simulated]
        )
    else:
        # No walk can break a leads-to rule.
        coverage = Coverage(whole.explored, whole.deep, [] if chapter.rule.leads_to else whole.fuzzed, [])
    return Evidence(
        rule,
        bool(report.violation and rule in report.violation.rules),
        report.is_proved_for_any_size(rule),
        [Proof(it, verdicts.get(it.name, "not run")) for it in chapter.contracts],
        coverage,
    )
