"""The stage `simulate`: draws each round's episodes, and turns a breach into a counterexample."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from random import Random
from typing import Any

from attrs import evolve, frozen

from onceward.spec.outcomes import OnProgress, Outcome, Row, Violation
from onceward.spec.plan import Job
from onceward.spec.rules import Rule
from onceward.tooling.simulation import stage, traces
from onceward.tooling.simulation.drawing import Theme
from onceward.tooling.simulation.episode import Episode
from onceward.tooling.simulation.playing import WORKLOADS, Verdict, rules_of
from onceward.tooling.simulation.shrink import shrink
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import Workload

EPISODES_A_ROUND = 7
MOST_DRAWS = 12
MOST_ROWS = 40


@frozen
class Simulation:
    store: str | None = None  # The URL of one to use, in place of each episode's own.
    shrinks: bool = True
    judge: Callable[..., Verdict] | None = None  # That of a `Stage`, in place of this process's own.

    def workloads(self, spec: str) -> Mapping[str, int]:
        return {
            name: it.cycles * _rounds_in_a_cycle(it) for name, it in WORKLOADS.items() if it.layer == spec
        }

    def rules(self, spec: str) -> Sequence[Rule[Any]]:
        return rules_of(spec)

    def simulate(self, job: Job, seed: int, only: frozenset[str], on_progress: OnProgress) -> Outcome:
        judge = partial(self.judge or partial(stage.judge, store=self.store), job.name, only=only)
        outcome = Outcome("simulate", job.spec, job.name, note="ran out of time")
        for theme, episodes in draws(job, seed, only):
            for episode in episodes:
                if not on_progress(outcome):
                    return outcome
                _count(outcome, verdict := judge(episode), None if self.store else episode.store)
                if verdict.breaches or verdict.error:
                    outcome.has_failed = True
                    on_progress(outcome)
                    outcome.violation = self._cut_down(
                        job.name, episode, verdict, judge, lambda: on_progress(outcome)
                    )
                    return outcome
                if outcome.witnessed[theme.hard_case]:
                    break
        return evolve(outcome, complete=True, note="")

    def _cut_down(self, name: str, episode: Episode, verdict: Verdict, judge: Any, on_try: Any) -> Violation:
        def fails(simpler: Episode) -> bool:
            nonlocal verdict
            on_try()
            found = judge(simpler)
            if is_the_same := _failure(found) == _failure(verdict):
                verdict = found
            return is_the_same

        episode = shrink(episode, fails) if self.shrinks else episode
        title = f"Counterexample to {_first_rule(verdict)}" if verdict.breaches else "Counterexample"
        return violation_of(verdict, traces.dump(traces.Saved(title, name, episode)), MOST_ROWS)


def draws(
    job: Job, seed: int, only: frozenset[str] = frozenset()
) -> Iterator[tuple[Theme, Iterator[Episode]]]:
    """Each theme of that round, with the episodes to play until its hard case is met."""
    workload = WORKLOADS[job.name]
    cycle, share = divmod(job.round, _rounds_in_a_cycle(workload))

    def draw(number: int, attempt: int) -> Episode:
        random = Random(f"{seed}/{job.name}/{cycle}/{number}/{attempt}")
        return workload.draw(random, Values(random, f"{seed}/{cycle // 3}"), workload.themes[number])

    for number, theme in list(enumerate(workload.themes))[share :: _rounds_in_a_cycle(workload)]:
        if theme.is_fixed and cycle % 4:
            continue
        is_owed = not cycle and theme.hard_case and (theme.hard_case in only or not only)
        yield theme, map(partial(draw, number), range(MOST_DRAWS if is_owed else 1))


def _rounds_in_a_cycle(workload: type[Workload]) -> int:
    return ceil(len(workload.themes) / EPISODES_A_ROUND)


def _count(outcome: Outcome, verdict: Verdict, store: str | None) -> None:
    outcome.states, outcome.steps = outcome.states + 1, outcome.steps + len(verdict.story)
    outcome.depth = max(outcome.depth, len(verdict.story))
    outcome.witnessed.update(verdict.witnessed)
    outcome.coverage.update([*verdict.faults, f"on {store or 'the store that was named'}"])


def _first_rule(verdict: Verdict) -> str | None:
    return verdict.breaches[0].rule if verdict.breaches else None


def _failure(verdict: Verdict) -> tuple[str | None, bool]:
    return _first_rule(verdict), bool(verdict.error)


def rows_of(verdict: Verdict) -> list[Row]:
    return [Row(*it, []) for it in verdict.story[: verdict.breaches[0].moment if verdict.breaches else None]]


def violation_of(verdict: Verdict, trace: str | None = None, most_rows: int = 0) -> Violation:
    rows = rows_of(verdict)
    notes = [f"{it.rule}: {it.what}." for it in verdict.breaches]
    if most_rows and len(rows) > most_rows:
        notes.append(
            f"The {len(rows) - most_rows} events before these are left out. A replay prints them all."
        )
    return Violation(
        "either" if verdict.error else "product",
        [it.rule for it in verdict.breaches],
        rows[-most_rows:],
        error=verdict.error,
        trace=trace,
        note="\n".join(notes),
    )
