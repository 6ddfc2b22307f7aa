"""A few quick walks through each scope, to find out which one to explore first.

A walk reaches in a moment the depths that a breadth-first search comes to last. It proves nothing, so it
is not counted, but it brings most faults to light in a second or two.
"""

from collections.abc import Sequence
from random import Random

from onceward.checker.explore import explore
from onceward.checker.outcomes import Outcome, Pulse, shortest_violation
from onceward.checker.replay import Trial
from onceward.checker.walk import TimeIsUp, WalkFailedError, take_walks

STEPS_PER_SCOPE = 300
DEPTH = 40


def scout(trials: Sequence[Trial], pulse: Pulse) -> Outcome:
    walked = Outcome("explore", "", "", complete=True)
    for trial in trials:
        until = walked.steps + STEPS_PER_SCOPE // trial.layer.step_cost
        try:
            take_walks(trial, walked, Random(trial.scope.name), until, DEPTH, pulse)
        except TimeIsUp:
            break
        except WalkFailedError as failed:
            walked.has_failed = True
            pulse(walked)
            outcome = explore(trial, pulse)  # For the shortest trace.
            outcome.violation = outcome.violation or shortest_violation(trial, failed.failure, outcome, pulse)
            return outcome
    return walked
