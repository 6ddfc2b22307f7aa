"""Adds the outcomes of a run up to a verdict."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from onceward.spec import progress
from onceward.spec.outcomes import Outcome, Stage, Violation
from onceward.spec.plan import Job, Plan, first_round
from onceward.spec.rules import Rule
from onceward.spec.target import Pair

Verdict = Literal["pass", "violation", "incomplete"]


class Report:
    """`verdict`, `states`, `steps`, `violation` and `gaps` say what was found."""

    def __init__(self, plan: Plan):
        self.plan = plan
        self.outcomes: dict[int, Outcome] = {}
        self.running: set[int] = set()
        self.failure: Violation | None = None  # The earliest job's. It may be the adapter's own.
        self.failed_job = 0
        self.stopped: str | None = None
        self.began = time.monotonic()
        self.seconds = 0.0
        self._spans: dict[Stage, tuple[float, float]] = {}

    def begin(self, number: int, job: Job) -> None:
        self.outcomes[number] = Outcome(job.stage, job.spec, job.name, note="not finished")
        self.running.add(number)
        self._touch(job.stage)

    def update(self, number: int, states: int, steps: int, has_failed: bool) -> None:
        if number in self.running:
            self.outcomes[number].states, self.outcomes[number].steps = states, steps
            self.outcomes[number].has_failed |= has_failed
            self._touch(self.outcomes[number].stage)

    def end(self, number: int, outcome: Outcome) -> None:
        self.outcomes[number] = outcome
        self.running.discard(number)
        self._touch(outcome.stage)
        if outcome.violation and (not self.failure or number < self.failed_job):
            self.failure, self.failed_job = outcome.violation, number

    def finish(self) -> None:
        self.seconds = time.monotonic() - self.began

    def _touch(self, stage: Stage) -> None:
        now = time.monotonic()
        self._spans[stage] = self._spans.get(stage, (now, now))[0], now

    def stage(self, stage: Stage) -> list[Outcome]:
        return [outcome for outcome in self.outcomes.values() if outcome.stage == stage and outcome.name]

    def total(self, stage: Stage, field: str) -> Any:
        return sum(getattr(outcome, field) for outcome in self.stage(stage))

    def counts(self, stage: Stage, field: str = "witnessed") -> Counter[str]:
        return sum((getattr(outcome, field) for outcome in self.stage(stage)), Counter())

    def stage_seconds(self, stage: Stage) -> float:
        first, last = self._spans.get(stage, (0, 0))
        return round(last - first, 2)

    @property
    def states(self) -> int:
        return int(self.total("explore", "states"))

    @property
    def steps(self) -> int:
        return int(self.total("explore", "steps") + self.total("fuzz", "steps"))

    @property
    def violation(self) -> Violation | None:
        return None if self.adapter_error else self.failure

    @property
    def finding(self) -> str:
        """The violation in a few words, if there is one."""
        if self.violation is None:
            return ""
        return self.violation.title(self.plan.pair_named(self.outcomes[self.failed_job].spec).called)

    @property
    def adapter_error(self) -> str | None:
        """Why the implementation could not be examined."""
        return self.failure.error if self.failure and self.failure.culprit == "adapter" else None

    @property
    def answers_only(self) -> bool:
        return any(it.answers_only for it in self.outcomes.values())

    @property
    def rules(self) -> list[Rule[Any]]:
        chosen = self.plan.rules
        rules = [it for pair in self.plan.pairs for it in pair.spec.book.ordered]
        simulated = {it.id: it for each in self.plan.simulated_rules.values() for it in each}
        return [*(rule for rule in rules if rule.id in chosen or not chosen), *simulated.values()]

    @property
    def coverage(self) -> dict[str, int]:
        reached = self.counts("fuzz", "coverage")
        return {name: reached[name] for pair in self.plan.pairs for name in pair.spec.coverage}

    def progress_rules(self, pair: Pair) -> list[str]:
        """Those that an exploration judged on whole histories. With none, progress was not examined."""
        was_explored = any(it.spec == pair.spec.name and it.complete for it in self.stage("explore"))
        return progress.rules_of(pair.spec, self.plan.rules) if was_explored else []

    def proofs(self, rule: str) -> list[str]:
        return [outcome.name for outcome in self.stage("prove") if outcome.complete and rule in outcome.rules]

    def is_proved_for_any_size(self, rule: str) -> bool:
        """In this run, by a prover that has also refuted a false contract."""
        proofs = [it for it in self.outcomes.values() if it.stage == "prove" and it.complete]
        return any(not it.name for it in proofs) and any(
            it.is_inductive and rule in it.rules for it in proofs
        )

    @property
    def unwitnessed(self) -> list[str]:
        witnessed = self.counts("explore") + self.counts("fuzz") + self.counts("simulate")
        return [rule.id for rule in self.rules if not witnessed[rule.id]]

    @property
    def gaps(self) -> list[str]:
        """Why a run with no violation is still not a pass."""
        if self.adapter_error:
            return [f"the adapter is at fault: {self.adapter_error}"]
        return self.unexamined or self._never_put_to_the_test()

    @property
    def unexamined(self) -> list[str]:
        """The work that was asked for and not done."""
        plan, gaps = self.plan, [self.stopped] if self.stopped else []
        if plan.is_endless:  # That ends only by running out of time.
            done = {(it.stage, it.spec, it.name) for it in self.outcomes.values() if it.complete}
            owed = [job for it in first_round(plan) if (job := (it.stage, it.spec, it.name)) not in done]
            gaps += grouped((*it, "the run ended before its first round did") for it in owed)
        else:
            gaps += grouped(
                (it.stage, it.spec, it.name, it.note) for it in self.outcomes.values() if not it.complete
            )
        stepless = [it for it in self.stage("explore") if it.complete and not it.steps]
        gaps += grouped((it.stage, it.spec, it.name, "no action is ever enabled") for it in stepless)
        for stage in plan.stages:
            did_nothing = not (self.stage(stage) if stage == "prove" else self.total(stage, "steps"))
            may_lack_contracts = plan.rules or not any(map(plan.contracts, plan.pairs))
            if did_nothing and not (stage == "prove" and may_lack_contracts and len(plan.stages) > 1):
                gaps.append(f"{stage} checked nothing")
        left_out = sorted(plan.rules - {it.id for it in self.rules})
        if plan.shard[1] == 1 and not gaps:
            skipped = sorted(plan.scope_names - {it.name for it in self.outcomes.values()})
            gaps += [f"no stage of this run takes in the scope {name}" for name in skipped]
        return gaps + [f"{rule} is a rule of a layer that was left out" for rule in left_out]

    def _never_put_to_the_test(self) -> list[str]:
        plan = self.plan
        if plan.shard[1] > 1:  # Another shard may reach them.
            return []
        if plan.stages == ("prove",):
            return [f"{rule} has no contract" for rule in sorted(plan.rules) if not self.proofs(rule)]
        if (
            "explore" not in plan.stages
        ):  # Only a whole exploration can show that a hard case is out of reach.
            return [f"{rule}: no step was its hard case" for rule in self.unwitnessed if rule in plan.rules]
        vacuous = [it for it in self.unwitnessed if it in (plan.rules or plan.must_reach or [it])]
        if vacuous and plan.scope_names and not (plan.rules or plan.must_reach):
            return [f"the hard cases of {_a_few(vacuous)}, which these scopes do not reach"]
        return [f"{rule} is vacuous: its witness was never reached" for rule in vacuous]

    @property
    def verdict(self) -> Verdict:
        return "violation" if self.violation else "incomplete" if self.gaps else "pass"

    def as_json(self) -> dict[str, Any]:
        explored, fuzzed, simulated = self.counts("explore"), self.counts("fuzz"), self.counts("simulate")
        report: dict[str, Any] = {"verdict": self.verdict}
        report |= {} if self.violation else {"gaps": self.gaps}
        report["seconds"] = round(self.seconds, 2)
        report |= {stage: self._stage_as_json(stage) for stage in self.plan.stages}
        report |= {"answers_only": True} if self.answers_only else {}
        report["progress"] = {it.spec.name: self.progress_rules(it) for it in self.plan.pairs}
        report["rules"] = {
            rule.id: {
                "witnessed": explored[rule.id] + fuzzed[rule.id] + simulated[rule.id],
                "explore": explored[rule.id],
                "fuzz": fuzzed[rule.id],
                "simulate": simulated[rule.id],
                "contracts": self.proofs(rule.id),
                "proved_for_any_size": self.is_proved_for_any_size(rule.id),
            }
            for rule in self.rules
        }
        if self.violation:
            found = self.outcomes[self.failed_job]
            report["violation"] = {
                "stage": found.stage,
                "layer": found.spec,
                "in": found.name,
                **self.violation.as_json(),
            }
        return report

    def _stage_as_json(self, stage: Stage) -> dict[str, Any]:
        outcomes, seconds = self.stage(stage), self.stage_seconds(stage)
        if stage == "prove":
            verdicts = {f"{it.spec}.{it.name}": it.proof for it in outcomes}
            confirmed = self.total(stage, "complete")
            return {
                "confirmed": confirmed,
                "unconfirmed": len(outcomes) - confirmed,
                "seconds": seconds,
                "contracts": verdicts,
            }
        figures = {
            "steps": self.total(stage, "steps"),
            "seconds": seconds,
            "depth": max((it.depth for it in outcomes), default=0),
        }
        if stage == "simulate":
            episodes, reached = self.total(stage, "states"), dict(self.counts(stage, "coverage"))
            return {"episodes": episodes, **figures, "seed": self.plan.seed, "reached": reached}
        if stage == "fuzz":
            return {**figures, "seed": self.plan.seed, "reached": self.coverage}
        fields = ("name", "bounds", "states", "steps", "depth", "complete")
        scopes = [{"layer": it.spec} | {field: getattr(it, field) for field in fields} for it in outcomes]
        return {"states": self.total(stage, "states"), **figures, "scopes": scopes}


def grouped(unfinished: Iterable[tuple[str, str, str, str]]) -> list[str]:
    """Each is a stage, a spec, a job's name and why it stopped. Only names differ within a line."""
    groups: dict[tuple[str, str, str], dict[str, None]] = {}
    for stage, spec, name, note in unfinished:
        groups.setdefault((stage, spec, note), {})[name] = None
    return [
        f"{' '.join(filter(None, [stage, spec, _a_few(list(filter(None, names)))]))}: {note}"
        for (stage, spec, note), names in groups.items()
    ]


def _a_few(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{', '.join(names[:2])} and {len(names) - 2} more"
