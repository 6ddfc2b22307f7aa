"""The five rules of onceward, on one page. `onceward prove` shows that they hold of every history.

Writers race to change a *subject*. Each asks for a *permit*, does some work, and tries to *commit*. The work
is *effects*, such as a payment, and what they cost is charged to a *node*, a piece of the subject with a
budget. A *driver* decides what work comes next. Anyone may crash, retry or answer late.

Three small machines follow, which share nothing. They watch one revision, permit, node, effect and run of
it, each chosen at will, so what holds of that one holds of all. Writers are not counted or even named: anyone
may take any step, with any arguments, at any time. A step gives the next state, or None if it is refused.
A crash between steps changes nothing. Fields under "History" are an onlooker's notes, and decide nothing.
Limits on what may be spent are left to the full model.
"""

from enum import Enum
from typing import NamedTuple

# Commits, permits and charges.


class Subject(NamedTuple):
    revision: int = 0
    permit: int | None = None  # The revision that the watched permit was issued for.
    charged: int = 0  # To the watched node, by commits.
    carry: int = 0  # Its carry-over: spent and journalled, but not yet part of a commit.
    # History.
    watched_revision: int = 0
    winners: int = 0  # Commits that were planned from the watched revision.
    uses: int = 0  # Commits under the watched permit.
    spent: int = 0  # All that was ever spent on the node.
    spent_by_last_commit: int = 0  # As much as that was when the node was last settled.


def single_winner(it: Subject) -> bool:
    """CAS-1: Of all the writers who plan from one revision, at most one commits."""
    return it.winners <= 1


def single_use(it: Subject) -> bool:
    """PERMIT-1: A permit authorises at most one commit, whoever presents it and however often."""
    return it.uses <= 1


def charged_exactly_once(it: Subject) -> bool:
    """CARRY-1: What is spent on a node counts at once, and the node's next commit charges it exactly once.

    A writer that loses its race has still spent the money. That is neither forgotten nor charged twice.
    """
    return it.charged + it.carry == it.spent and it.charged == it.spent_by_last_commit


def issue(it: Subject) -> Subject | None:
    """The watched permit is issued, for the revision of the moment. It is never renewed."""
    if it.permit is not None:
        return None
    return it._replace(permit=it.revision)


def spend(it: Subject, amount: int) -> Subject | None:
    """Some writer journals what its work on the node cost, whether or not it will go on to commit."""
    if amount < 0:
        return None
    return it._replace(carry=it.carry + amount, spent=it.spent + amount)


def commit(it: Subject, planned_from: int, with_permit: bool, settles: bool) -> Subject | None:
    """Some writer commits what it planned from a revision, under the watched permit or under another.

    The commit `settles` the watched node if it is a commit on that node, or the one that ends the subject.
    """
    if planned_from != it.revision:
        return None
    if with_permit and it.permit != planned_from:
        return None
    it = it._replace(revision=it.revision + 1)
    if settles:
        it = it._replace(charged=it.charged + it.carry, carry=0, spent_by_last_commit=it.spent)
    if planned_from == it.watched_revision:
        it = it._replace(winners=it.winners + 1)
    if with_permit:
        it = it._replace(uses=it.uses + 1)
    return it


# One effect, in the journal.


class Status(Enum):
    IDLE = "idle"  # It has not run, or its last run is known to have done nothing.
    STARTED = "started"  # It is running, or in doubt because its writer died.
    COMPLETED = "completed"


class Effect(NamedTuple):
    repeatable: bool = False  # Pure or idempotent, so that a second run does no harm.
    status: Status = Status.IDLE
    result: int = 0
    runs: int = 0  # They are numbered from 1.
    # History.
    first_result: int | None = None  # The first that anyone gave.
    watched_run: int = 1
    cleared: bool = False  # Its executor, a person or a probe has said that the watched run did nothing.


def completed_is_absorbing(it: Effect) -> bool:
    """JOURNAL-1: Once an effect has a result, it is completed for good, and keeps that first result."""
    return it.first_result is None or (it.status is Status.COMPLETED and it.result == it.first_result)


def runs_once(it: Effect) -> bool:
    """EFFECT-1: An irreversible effect runs again only if its last run is said not to have happened.

    A person or a probe may rule so, or that run's own executor may report that it failed. A crash, a lost
    race, a retry or word of an earlier run is never enough. It is what the five rules are for.
    """
    return it.repeatable or it.runs <= it.watched_run or it.cleared


def start(it: Effect) -> Effect | None:
    """Some writer journals that the effect has started. Only then may it call the executor."""
    if it.status is Status.COMPLETED:
        return None
    if it.status is Status.STARTED and not it.repeatable:
        return None
    return it._replace(status=Status.STARTED, runs=it.runs + 1)


def succeed(it: Effect, result: int) -> Effect | None:
    """The executor of any run reports a result, however late."""
    if it.first_result is None:
        it = it._replace(first_result=result)
    if it.status is Status.COMPLETED:
        return it
    return it._replace(status=Status.COMPLETED, result=result)


def fail(it: Effect, run: int) -> Effect | None:
    """The executor of this run reports that it did nothing. That says nothing of a later run."""
    if run == it.watched_run:
        it = it._replace(cleared=True)
    if it.status is Status.STARTED and run == it.runs:
        return it._replace(status=Status.IDLE)
    return it


def rule_on(it: Effect, run: int, happened: bool, result: int) -> Effect | None:
    """A person, or a probe that asks the outside world, says whether a run that is in doubt happened."""
    if it.status is not Status.STARTED:
        return None
    if happened:
        return succeed(it, result)
    if run != it.runs:
        return None
    return it._replace(status=Status.IDLE, cleared=it.cleared or run == it.watched_run)


# The driver's focus: which agent or workflow gets the next input. A number stands for each.


class Driver(NamedTuple):
    focus: int = 0
    staged: int | None = None  # Where a step that is planned, but not committed, would move it.
    durable: int = 0  # Where the journal's last record puts it. Only this outlives a crash.
    # History.
    committed: int = 0  # Where the journal put it at the last commit, or the last rebuild after a crash.


def focus_moves_only_on_commit(it: Driver) -> bool:
    """FOCUS-1: The focus moves only when a durable step is committed, and then to where that step says.

    Planning a step, or dropping a plan, never moves it. A rebuild commits whatever had become durable.
    """
    return it.focus == it.committed


def plan(it: Driver, focus: int) -> Driver | None:
    """The driver works out its next step, and stages it."""
    if it.staged is not None:
        return None
    return it._replace(staged=focus)


def append(it: Driver) -> Driver | None:
    """The host makes the staged step durable."""
    if it.staged is None:
        return None
    return it._replace(durable=it.staged)


def install(it: Driver) -> Driver | None:
    """The host commits the staged step."""
    if it.staged is None or it.staged != it.durable:
        return None
    return it._replace(focus=it.staged, staged=None, committed=it.durable)


def discard(it: Driver) -> Driver | None:
    """The staged step is dropped."""
    return it._replace(staged=None)


def rebuild(it: Driver) -> Driver | None:
    """The process dies, and another reads the journal."""
    return it._replace(focus=it.durable, staged=None, committed=it.durable)


RULES = {
    "CAS-1": single_winner,
    "PERMIT-1": single_use,
    "JOURNAL-1": completed_is_absorbing,
    "CARRY-1": charged_exactly_once,
    "FOCUS-1": focus_moves_only_on_commit,
}
CONSEQUENCES = {"EFFECT-1": runs_once}
