"""Every step that the kernel takes in a few small scopes, for tests of what the model leaves out."""

from functools import cache
from typing import NamedTuple
from unittest.mock import patch

from onceward import Refused
from onceward.adapters.authority import PAIR, SPEC
from onceward.kernel.authority import steps
from onceward.kernel.authority.state import Subject
from onceward.runner import stepping
from onceward.spec.machine import by_name
from onceward.spec.search import explore

SCOPES = (
    "midway",
    "retries",
    "canon",
    "canon-absent",
    "ids",
    "defaults",
    "mixed-holds",
    "paths",
    "lifecycle",
)


class Taken(NamedTuple):
    before: Subject
    attempt: steps.Attempt
    step: steps.AttemptStep


class Explored(NamedTuple):
    taken: list[Taken]
    refusals: list[Refused]  # Of permits.


@cache
def explored():
    seen, advance, issue = Explored([], []), steps.advance, stepping.issue

    def watched_advance(attempt, snapshot):
        seen.taken.append(Taken(snapshot.subject, attempt, step := advance(attempt, snapshot)))
        return step

    def watched_issue(*arguments):
        try:
            return issue(*arguments)
        except Refused as refused:
            seen.refusals.append(refused)
            raise

    with patch.object(steps, "advance", watched_advance), patch.object(stepping, "issue", watched_issue):
        for name in SCOPES:
            assert explore(PAIR.target(by_name(SPEC)[name])).complete
    return seen
