"""Which runs a server looks at next, and which of those it runs. It has no I/O and no clock."""

from collections.abc import Callable, Collection
from itertools import islice

from attrs import define

from onceward.agent.operating.finding import RUNS
from onceward.agent.outcomes import Outcome
from onceward.agent.serving import backoff
from onceward.agent.serving.looks import Listing, Look
from onceward.agent.spans import logger
from onceward.runner.transaction import ACTIVE
from onceward.stores.index import IndexEntry

PAID_RETRIES = 3  # After errors that were charged, such as a refusal, which may well come again.
SECOND_LOOKS = 4  # In each poll, at runs that can become ready without the index showing it.
_FOR_OTHERS = ("reconciliation-required", "budget-exhausted", "effect-in-flight")


def _wants_a_retry(outcome: Outcome) -> bool:
    return outcome.state == "blocked" and outcome.code not in _FOR_OTHERS


@define
class _Run:
    entry: IndexEntry | None = None  # As it was listed before the latest look. None once it has been run.
    is_ruled_out: bool = False  # It is another agent's, or has ended.
    length: int = 0  # These three are from the latest look.
    steps: object = None
    tokens: float = 0
    due: float | None = None  # Its next try, if it has failed.
    failures: int = 0  # Since it last got further.
    paid: int = 0  # Those of them that were charged.
    has_raised: bool = False  # The last time. That may leave it ready, so being ready is no news.


class Agenda:
    """Runs that have failed have a queue of their own, so that a few bad ones never hold up the others."""

    def __init__(self, owns: Callable[[str | None], bool]):
        self._owns = owns
        self._runs: dict[str, _Run] = {}
        self._fresh, self._retries = backoff.RunQueue(), backoff.RunQueue()
        self._to_look_at: dict[str, None] = {}  # Most of these need no more than that.
        self._watched: dict[str, str | None] = {}  # In turn. With the run that each is queued behind.
        self._taken: set[str] = set()

    def add(self, listing: Listing) -> None:
        for run_id, entry in listing.items():
            run = self._runs.get(run_id) or self._runs.setdefault(run_id, _Run())
            if run.entry == entry or run.is_ruled_out or run_id in self._taken:
                continue
            run.entry = entry
            if entry.state == ACTIVE and not run.has_raised:
                self._unplan(run_id)  # Whatever blocked it may be over.
                self._fresh.due[run_id] = 0.0
            elif not self._is_planned(run_id):
                self._to_look_at[run_id] = None

    def look_again(self) -> None:
        for run_id in list(islice(self._watched, SECOND_LOOKS)):
            self._unplan(run_id)
            self._to_look_at[run_id] = None

    def keep_only(self, listed: Collection[str]) -> None:
        for run_id in [it for it in self._runs if it not in listed and not self._is_planned(it)]:
            self._unplan(run_id)
            del self._runs[run_id]

    def take(self, room: int, now: float) -> list[str]:
        taken = self._fresh.take(self._fresh.due, room, now)
        if len(taken) < room:
            order = sorted(self._retries.due, key=lambda it: self._runs[it].failures)
            taken += self._retries.take(order, room - len(taken), now)
        taken += islice(self._to_look_at, room - len(taken))
        for run_id in taken:
            self._unplan(run_id)
        self._taken.update(taken)
        return taken

    def should_run(self, look: Look, now: float) -> bool:
        """For one that has been taken. Either way `finish` follows."""
        run_id, outcome = look.outcome.run_id, look.outcome
        run = self._runs[run_id]
        if not self._owns(outcome.agent) or outcome.state in RUNS.finished:  # SERVE-1
            run.is_ruled_out = True
            return False
        has_news, tokens = look.length != run.length, float(outcome.used["tokens"])
        if look.steps != run.steps:
            run.failures = run.paid = 0
        elif _wants_a_retry(outcome) and tokens > run.tokens:
            run.paid += 1
        run.length, run.steps, run.tokens = look.length, look.steps, tokens
        if _wants_a_retry(outcome):
            return self._may_retry(outcome, has_news, now)
        # While one branch of a workflow waits for a person, another may have been answered.
        has_branches = outcome.state in RUNS.resting and len(look.steps) > 1
        if outcome.state == "ready" or (has_branches and has_news):
            return True
        if has_branches or (run.entry and run.entry.state == ACTIVE):
            self._watched[run_id] = outcome.behind
        return False

    def finish(self, run_id: str, outcome: Outcome | None, now: float) -> None:
        """With no outcome, it was not run."""
        self._taken.remove(run_id)
        run = self._runs[run_id]
        run.has_raised = False
        if outcome is None:
            return
        run.entry = None
        if outcome.code == "model-error":
            (self._retries if run.failures else self._fresh).note_error(now)
        elif outcome.state == "completed" or outcome.used["tokens"] > run.tokens:
            self._fresh.recover()
            self._retries.recover()
        if _wants_a_retry(outcome):
            pause = self._put_off(run_id, now)
            logger.warning("run %r is tried again in %g s: %s", run_id, pause, outcome.detail)
        elif outcome.thread:
            self._to_look_at.update({it: None for it, ahead in self._watched.items() if ahead == run_id})

    def fail(self, run_id: str, now: float) -> float:
        """In place of `finish`, after an exception. Returns the pause."""
        self._taken.remove(run_id)
        self._runs[run_id].has_raised = True
        return self._put_off(run_id, now)

    def _may_retry(self, outcome: Outcome, has_news: bool, now: float) -> bool:
        run_id, run = outcome.run_id, self._runs[outcome.run_id]
        if run.paid > PAID_RETRIES:
            if has_news:
                logger.error(
                    "run %r is left for a person, as each try is charged: %s", run_id, outcome.detail
                )
            return False
        if run.due is None:  # Someone else has just tried, perhaps.
            self._put_off(run_id, now)
        elif now < run.due:
            self._retries.due[run_id] = run.due
        return run_id not in self._retries.due

    def _put_off(self, run_id: str, now: float) -> float:
        run = self._runs[run_id]
        pause, run.failures = backoff.pause(run.failures), run.failures + 1
        self._unplan(run_id)
        self._retries.due[run_id] = run.due = now + pause
        return pause

    def _unplan(self, run_id: str) -> None:
        for plan in (self._fresh.due, self._retries.due, self._to_look_at, self._watched):
            plan.pop(run_id, None)

    def _is_planned(self, run_id: str) -> bool:
        return run_id in self._taken or run_id in self._fresh.due or run_id in self._retries.due
