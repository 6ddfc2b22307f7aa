"""A person's grant of more budget to a run."""

from collections.abc import Mapping

from onceward.agent.log.notes import Grant
from onceward.agent.log.transaction import ROOT, RunTransaction
from onceward.agent.operating import status
from onceward.agent.operating.answers import person, refuse_if_ended
from onceward.agent.outcomes import Outcome
from onceward.agent.spans import logger
from onceward.kernel.authority.dimensions import Amount, in_force
from onceward.kernel.authority.requests import raise_to
from onceward.kernel.errors import InvalidInput


def raise_limit(run: RunTransaction, limits: Mapping[str, Amount | None], by: str | None) -> Outcome:
    """BUDGET-6."""
    by, subject = person(by), run.subject
    if not limits:
        raise InvalidInput("invalid-argument", "name a limit to raise, such as tokens=9000")
    operation = raise_to(limits, subject.nodes)
    stated = operation.request.limits | operation.request.node_limits.get(ROOT, {})
    present = subject.charter.limits | subject.plans[ROOT].limits
    if in_force(present | stated) != present:
        refuse_if_ended(status.outcome(run))
        run.begin(operation)
        run.note(Grant(stated, by))
        logger.info("run %r: its limit on %s is raised", run.run_id, " and ".join(stated))
    return status.outcome(run)
