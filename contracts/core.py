"""Why the core's rules hold of every history. Each has an invariant, which says more than the rule does.

Nothing here has to be believed: an invariant that is too weak or too strong is refuted.
"""

from typing import Literal

from icontract import ensure, require

from onceward.contracts.induction import proves
from onceward.contracts.registry import contract
from onceward.model import core, refinement
from onceward.model.core import Driver, Effect, Status, Subject


def any_subject(watched_revision: int) -> Subject:
    return Subject(watched_revision=watched_revision)


def any_effect(repeatable: bool, earlier_runs: int) -> Effect:
    return Effect(repeatable, watched_run=abs(earlier_runs) + 1)


def any_driver() -> Driver:
    return Driver()


@proves("CAS-1", any_subject)
def a_won_revision_is_past(it: Subject) -> bool:
    """A revision that has had its winner is behind the subject's."""
    return it.winners == 0 or (it.winners == 1 and it.watched_revision < it.revision)


@proves("PERMIT-1", any_subject)
def a_used_permit_is_past(it: Subject) -> bool:
    """No permit is for a revision yet to come, and one that has been used is for one that is past."""
    if it.permit is None:
        return it.uses == 0
    return (it.uses == 0 and it.permit <= it.revision) or (it.uses == 1 and it.permit < it.revision)


@proves("CARRY-1", any_subject)
def carry_is_what_came_since(it: Subject) -> bool:
    """What was spent up to the node's last commit is charged, and the rest is its carry-over."""
    return it.charged == it.spent_by_last_commit and it.carry == it.spent - it.spent_by_last_commit


@proves("JOURNAL-1", any_effect)
def only_a_result_completes(it: Effect) -> bool:
    """An effect is completed just when a result has been given, and it holds the first."""
    if it.first_result is None:
        return it.status is not Status.COMPLETED
    return it.status is Status.COMPLETED and it.result == it.first_result


@proves("EFFECT-1", any_effect)
def an_uncleared_run_is_the_last(it: Effect) -> bool:
    """Until the watched run is cleared, it is yet to come, or it is the last and the effect is not idle."""
    if it.repeatable or it.cleared or it.runs < it.watched_run:
        return True
    return it.runs == it.watched_run and it.status is not Status.IDLE


@proves("FOCUS-1", any_driver)
def the_focus_is_the_committed_one(it: Driver) -> bool:
    """The focus is where the journal put it at the last commit."""
    return core.focus_moves_only_on_commit(it)


# Refinement puts a stand-in where the core has a revision number, a count of runs or a history. Each of these
# takes one step from any state and from its stand-in, and finds that no full model could tell the two apart.


def _look_alike(one: refinement.State | None, other: refinement.State | None) -> bool:
    return (one and refinement.visible(one)) == (other and refinement.visible(other))


@contract("REFINE-1", "REFINE-3")
@require(lambda it: a_used_permit_is_past(it))
@ensure(lambda result: _look_alike(*result))
def one_revision_stands_for_all(
    it: Subject, step: Literal["issue", "spend", "commit"], number: int, with_permit: bool, settles: bool
) -> tuple[Subject | None, Subject | None]:
    """Only whether a permit is fresh, stale or spent matters, and whether a writer is up to date."""
    stand_in = refinement.PERMITS[refinement.standing(it)]._replace(charged=it.charged, carry=it.carry)
    if step == "issue":
        return core.issue(it), core.issue(stand_in)
    if step == "spend":
        return core.spend(it, number), core.spend(stand_in, number)
    revision = refinement.REVISION if number == it.revision else refinement.AN_EARLIER_REVISION
    real = core.commit(it, number, with_permit, settles)
    return real, core.commit(stand_in, revision, with_permit, settles)


@contract("REFINE-2", "REFINE-5")
@ensure(lambda result: _look_alike(*result))
def two_runs_stand_for_all(
    it: Effect, step: Literal["start", "succeed", "fail", "rule_on"], run: int, happened: bool, given: int
) -> tuple[Effect | None, Effect | None]:
    """Only whether a report or a ruling is of the latest run matters."""
    stand_in = refinement.effect(it.repeatable, it.status.value, it.result)
    if step == "start":
        return core.start(it), core.start(stand_in)
    if step == "succeed":
        return core.succeed(it, given), core.succeed(stand_in, given)
    which = refinement.LATEST_RUN if run == it.runs else refinement.AN_EARLIER_RUN
    if step == "rule_on":
        return core.rule_on(it, run, happened, given), core.rule_on(stand_in, which, happened, given)
    return core.fail(it, run), core.fail(stand_in, which)
