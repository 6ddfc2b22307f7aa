"""Ends a run and all its children, at a person's word."""

from onceward.agent.hosts import children
from onceward.agent.log import keyed
from onceward.agent.log.notes import Interrupted
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import status
from onceward.agent.operating.answers import refuse_if_ended
from onceward.agent.outcomes import Outcome
from onceward.kernel.authority.requests import Operation


def cancel(run: RunTransaction, by: str | None = None) -> Outcome:
    if not run.subject.ended:
        keyed.catch_up(run)
        run.note(Interrupted(tuple(children.cancel(run)), by), [status.INTERRUPTED_KEY])
        run.begin(Operation("stop"))
    elif (outcome := status.outcome(run)).state != "cancelled":
        refuse_if_ended(outcome)
    return status.outcome(run)
