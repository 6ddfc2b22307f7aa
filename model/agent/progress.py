"""What becomes of a run in the end. These rules speak of whole histories, and of who keeps acting in them."""

from onceward.model.agent.machine import Approve, Make, Record, Resolve, Resume, has_ended
from onceward.model.agent.rules import BOOK
from onceward.model.agent.state import Step
from onceward.spec.rules import Fair

WORKER = Fair("a worker keeps acting", lambda step: isinstance(step.action, Resume | Make | Record))
# Nobody has to cancel. If somebody did, every run would end whatever else was wrong.
ANSWERS = Fair("each approval is answered", lambda step: isinstance(step.action, Approve))
RULINGS = Fair("each doubt is ruled on", lambda step: isinstance(step.action, Resolve))


def is_finished(step: Step) -> bool:
    """It has ended, or has spent its budget and has nothing under way."""
    run, limit = step.after, step.scope.tokens
    lost = sum(it.kind == "model" and it.status == "started" for it in run.effects.values())
    is_spent = limit is not None and run.tokens + lost >= limit and not run.in_flight
    return has_ended(step.scope, run) or is_spent


@BOOK.leads_to(
    "the run waits or is blocked",
    lambda step: step.answer.status in ("waiting", "blocked"),
    fair=[WORKER, ANSWERS, RULINGS],
)
def a_stopped_run_finishes(step: Step) -> bool:
    """RUN-10: A waiting or blocked run ends, or spends its budget, if its worker and its operator keep
    acting. Nobody has to cancel it.

    A runner that stopped for good at the first doubt would keep every rule about what must not happen.
    """
    return is_finished(step)


@BOOK.leads_to(
    "a call is denied",
    lambda step: isinstance(step.action, Approve) and not step.action.approved and not step.answer.code,
    fair=[WORKER, ANSWERS, RULINGS],
)
def a_denied_run_ends(step: Step) -> bool:
    """RUN-11: A run in which a call was denied goes on to its end, or spends its budget, if its worker keeps
    acting and its other calls are answered and ruled on.

    "No" is an answer. A run that went on waiting for a "yes" would leave a person only the choice to give in.
    """
    return is_finished(step)
