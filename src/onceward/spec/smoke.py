"""A few quick walks through each scope, to find out which one to explore first.

A walk reaches in a moment the depths that a breadth-first search comes to last. It proves nothing, so it
is not counted, but it brings most faults to light in a second or two.
"""

from collections.abc import Sequence
from random import Random

from onceward.spec.outcomes import OnProgress, Outcome, shortest_violation
from onceward.spec.search import explore
from onceward.spec.target import Target
from onceward.spec.walk import TimeIsUp, WalkFailedError, take_walks

STEPS_PER_SCOPE = 300
DEPTH = 40


def smoke_walk(targets: Sequence[Target], on_progress: OnProgress, max_states: int) -> Outcome:
    walked = Outcome("explore", "", "", complete=True)
    for target in targets:
        until = walked.steps + STEPS_PER_SCOPE // target.machine.spec.step_cost
        try:
            take_walks(target, walked, Random(target.machine.name), until, DEPTH, on_progress)
        except TimeIsUp:
            break
        except WalkFailedError as failed:
            walked.has_failed = True
            on_progress(walked)
            outcome = explore(target, on_progress, max_states)  # For the shortest trace.
            outcome.violation = outcome.violation or shortest_violation(
                target, failed.failure, outcome, on_progress
            )
            return outcome
    return walked
