"""Which runs a server takes next, and how long it leaves those that fail. It has no I/O and no clock."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from attrs import define

from onceward.agent.outcomes import Outcome
from onceward.agent.serving.looks import Look
from onceward.agent.spans import logger

FIRST_PAUSE = 1.0  # Seconds. Each further one is twice as long.
LONGEST_PAUSE = 300.0  # For one run.
LONGEST_HOLD = 30.0  # For all, while the provider seems to be down.
OUTAGE = 3  # Model errors in a row.
PAID_RETRIES = 3  # After errors that were charged, such as a refusal, which may well come again.
_FOR_OTHERS = ("reconciliation-required", "budget-exhausted", "effect-in-flight")


def _pause(doublings: int, longest: float) -> float:
    return min(FIRST_PAUSE * float(2 ** min(doublings, 30)), longest)


def _wants_a_retry(outcome: Outcome) -> bool:
    return outcome.state == "blocked" and outcome.code not in _FOR_OTHERS


@define
class _Run:
    is_foreign: bool = False
    look: Look | None = None  # The latest.
    failures: int = 0  # Since it last got further.
    paid: int = 0  # Those of them that were charged.
    has_raised: bool = False  # The last time. That may leave it ready, so being ready is no news.


class _Queue:
    """Runs by when each is due. In an outage it lets one through at a time, to see if that is over."""

    def __init__(self) -> None:
        self.due: dict[str, float] = {}
        self.recover()

    def recover(self) -> None:
        self._errors, self._probes, self._held_until = 0, 0, 0.0

    def note_error(self, now: float) -> None:
        self._errors += 1
        if self._errors == OUTAGE:
            self._held_until = now + FIRST_PAUSE

    def take(self, order: Iterable[str], room: int, now: float) -> list[str]:
        if self._errors >= OUTAGE:
            room = min(room, now >= self._held_until)
        taken = list(islice((it for it in order if self.due[it] <= now), room))
        for run_id in taken:
            del self.due[run_id]
        if taken and self._errors >= OUTAGE:
            self._probes += 1
            self._held_until = now + _pause(self._probes, LONGEST_HOLD)
        return taken


class Agenda:
    """Runs that have failed have a queue of their own, so that a few bad ones never hold up the others."""

    def __init__(self, agent: str):
        self._agent = agent
        self._runs: dict[str, _Run] = {}
        self._fresh, self._retries = _Queue(), _Queue()
        self._unread: dict[str, None] = {}  # Stalled runs that have changed. Most need only a look.
        self._taken: set[str] = set()

    @property
    def seen(self) -> dict[str, int | None]:
        return {
            run_id: None if it.is_foreign else it.look.length if it.look else 0
            for run_id, it in self._runs.items()
        }

    def add_ready(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            if run_id in self._retries.due and not self._runs[run_id].has_raised:
                del self._retries.due[run_id]  # Whatever blocked it is over.
            if self._is_new(run_id):
                self._unread.pop(run_id, None)
                self._fresh.due[run_id] = 0.0

    def add_stalled(self, has_news: Mapping[str, bool], ready: Collection[str]) -> None:
        """Any run that is in neither list, and that nothing is planned for, is forgotten."""
        self._unread.update({it: None for it in has_news if has_news[it] and self._is_new(it)})
        for run_id in self._runs.keys() - has_news.keys() - set(ready):
            if not self._is_planned(run_id):
                del self._runs[run_id]
                self._unread.pop(run_id, None)

    def take(self, room: int, now: float) -> list[str]:
        taken = self._fresh.take(self._fresh.due, room, now)
        if self._retries.due and len(taken) < room:
            order = sorted(self._retries.due, key=lambda it: self._runs[it].failures)
            taken += self._retries.take(order, room - len(taken), now)
        while self._unread and len(taken) < room:
            taken.append(self._unread.popitem()[0])
        self._taken.update(taken)
        return taken

    def should_run(self, look: Look, now: float) -> bool:
        """For one that has been taken. Either way `finish` follows."""
        run_id, outcome = look.outcome.run_id, look.outcome
        run = self._runs[run_id]
        if outcome.agent != self._agent:  # SERVE-1
            run.is_foreign = True
            return False
        before, run.look = run.look, look
        if before and before.steps != look.steps:
            run.failures = run.paid = 0
        elif before and _wants_a_retry(outcome) and outcome.used["tokens"] > before.outcome.used["tokens"]:
            run.paid += 1
        if not _wants_a_retry(outcome):
            # While one branch of a workflow waits for a person, another may have been answered.
            return outcome.state == "ready" or (
                outcome.state in ("waiting", "blocked") and len(look.steps) > 1
            )
        if run.paid > PAID_RETRIES:
            logger.error("run %r is left for a person, since each try is charged: %s", run_id, outcome.detail)
            return False
        if before is None:  # Someone else has just tried, perhaps.
            self._put_off(run_id, now)
        return before is not None

    def finish(self, run_id: str, outcome: Outcome | None, now: float) -> None:
        """With no outcome, it was not run."""
        self._taken.remove(run_id)
        run = self._runs[run_id]
        run.has_raised = False
        if outcome is None:
            return
        if outcome.code == "model-error":
            (self._retries if run.failures else self._fresh).note_error(now)
        elif outcome.state == "completed" or (run.look and outcome.used != run.look.outcome.used):
            self._fresh.recover()
            self._retries.recover()
        if _wants_a_retry(outcome):
            pause = self._put_off(run_id, now)
            logger.warning("run %r is tried again in %g s: %s", run_id, pause, outcome.detail)

    def fail(self, run_id: str, now: float) -> float:
        """In place of `finish`, after an exception. Returns the pause."""
        self._taken.remove(run_id)
        self._runs[run_id].has_raised = True
        return self._put_off(run_id, now)

    def _put_off(self, run_id: str, now: float) -> float:
        run = self._runs[run_id]
        pause, run.failures = _pause(run.failures, LONGEST_PAUSE), run.failures + 1
        self._retries.due[run_id] = now + pause
        return pause

    def _is_new(self, run_id: str) -> bool:
        return not (self._runs.setdefault(run_id, _Run()).is_foreign or self._is_planned(run_id))

    def _is_planned(self, run_id: str) -> bool:
        return run_id in self._taken or run_id in self._fresh.due or run_id in self._retries.due
