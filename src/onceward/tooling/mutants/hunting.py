"""What one job of the check catches, the whole catches. So a listed fault is put to the likeliest first."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache, partial
from itertools import islice
from math import inf
from pathlib import Path
from threading import Event, Lock

from attrs import Factory, field, frozen

from onceward.model.promises import LAYERS
from onceward.spec import yaml_files
from onceward.spec.plan import Job
from onceward.tooling.mutants import trial
from onceward.tooling.mutants.catalogue import Mutant, recorded_scopes
from onceward.tooling.mutants.trial import Finding
from onceward.tooling.simulation import traces
from onceward.tooling.simulation.simulator import Simulation, draws
from onceward.tooling.simulation.stage import Stage
from onceward.tooling.specs import SPECS

# The jobs of the default check that `--scope` leaves as they are.
JOBS = {("explore", it.name) for spec in SPECS for it in spec.scopes} | {
    ("fuzz", it.name) for spec in SPECS for it in spec.fuzz_scopes
}
SEED = 0  # That of the default check.
_LIKELY_DRAWS = 4  # Of one theme. It is seldom drawn more often.
_one_draw_at_a_time = Lock()  # The first patches Hypothesis.


@frozen
class Hunt:
    """Several threads may share one."""

    run: trial.Runner = trial.run_command
    seconds: float | None = None  # For each check.
    shrinks: bool = False  # An episode that is to be kept is worth cutting down.
    jobs: int = 1  # For the whole check.
    _stopped: Event = field(default=Factory(Event), init=False)

    def catch(self, fault: Mutant, options: Sequence[str] = ()) -> Finding:
        """What `onceward check` finds, with those options."""
        options = [*options, *[f"--seconds={self.seconds}"] * (self.seconds is not None)]
        if rounds := _likely_rounds(fault):
            finding = trial.on_a_copy(fault, partial(self._simulate, fault, rounds))
            if finding.status == "caught":
                return finding
        elif scope := recorded_scopes().get(fault.title):
            finding = trial.try_mutant(fault, [*options, "--jobs=1", f"--scope={scope}"], self.run)
            if finding.status == "caught" and (finding.stage, scope) in JOBS:
                return finding
        if self._stopped.is_set():
            return Finding(fault, "incomplete", note="interrupted")
        return trial.try_mutant(fault, [*options, f"--jobs={self.jobs}"], self.run)

    def stop(self) -> None:
        self._stopped.set()

    def _simulate(self, fault: Mutant, rounds: Sequence[Job], folder: Path) -> Finding:
        deadline = time.monotonic() + (inf if self.seconds is None else self.seconds)

        def go_on(_: object) -> bool:
            return time.monotonic() < deadline and not self._stopped.is_set()

        # If the stage itself fails, the whole check will say why.
        with closing(Stage(None, folder)) as stage, suppress(EOFError, OSError):
            simulation = Simulation(shrinks=self.shrinks, judge=stage.judge)
            for job in rounds:
                if found := simulation.simulate(job, SEED, frozenset(), go_on).violation:
                    (trace := folder / "episode.yaml").write_text(found.trace or "", encoding="utf-8")
                    violation = {**found.as_json(), "stage": job.stage, "in": job.name}
                    return trial.weigh(fault, violation, trace, [], self.run)
        return Finding(fault, "incomplete")


def _likely_rounds(fault: Mutant) -> list[Job]:
    """First the one that drew its recorded episode, as the seed tells. Then those that aim at its rule."""
    if fault.episode.exists():
        _, workload, episode = traces.load(yaml_files.read(fault.episode))
        rounds, seed = [it for it in _rounds() if it.name == workload], episode.seed
    else:
        scope, layers = recorded_scopes().get(fault.title), LAYERS.get(fault.rule or "", ())
        rounds, seed = [it for it in _rounds() if it.name == scope or it.spec in layers], None
    with _one_draw_at_a_time:
        return sorted(rounds, key=lambda it: (seed not in _aims(it), fault.rule not in _aims(it), it.round))


def _rounds() -> list[Job]:
    return [
        Job("simulate", spec.name, name, number)
        for spec in SPECS
        for name, rounds in Simulation().workloads(spec.name).items()
        for number in range(rounds)
    ]


@cache
def _aims(job: Job) -> set[int | str]:
    """The seeds of its episodes, and the rules whose hard cases they are drawn for."""
    found = set[int | str]()
    for theme, episodes in draws(job, SEED):
        found |= {theme.hard_case, *(it.seed for it in islice(episodes, _LIKELY_DRAWS))}
    return found
