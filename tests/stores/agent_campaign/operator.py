"""A person at the desk, who opens runs, answers truthfully, and meddles. It notes all that was accepted."""

from collections import Counter
from itertools import count

from onceward import Refused
from stores.agent_campaign.judge import Judge
from stores.agent_campaign.ledger import ENDED, Ledger
from stores.agent_campaign.worker import SHAPES

OPEN_RUNS = 5
IDLE_ROUNDS, ROUNDS_AWAY = 2_000, 15
# What a worker may have done since the operator looked.
_TOO_LATE = ("run-ended", "not-waiting", "not-unknown", "effect-in-flight", "signal-refused")


class Operator:
    def __init__(self, runs, folder, random):
        self._runs, self._folder, self._random = runs, folder, random
        self._numbers, self._doomed = count(), set()
        self._lengths = {}  # Of each open run's ledger.
        self._away = Counter()  # By run: how many visits to leave out.
        self._idle_rounds = 0
        self.progress = 0
        self.reached, self.has_seen_a_fault = set(), False
        for name in ("open", "ledgers"):
            (folder / name).mkdir()

    @property
    def open_runs(self):
        return list(self._lengths)

    @property
    def is_idle(self):
        return self._idle_rounds > IDLE_ROUNDS

    def attend(self, meddle=True):
        """Visits each open run that a worker has begun. Returns how often a visit has found news so far."""
        while meddle and len(self._lengths) < OPEN_RUNS:
            self._open()
        self._idle_rounds += 1
        for run_id, length in list(self._lengths.items()):
            ledger = Ledger(self._folder, run_id)
            self._lengths[run_id] = len(ledger)
            if has_news := self._lengths[run_id] > length:
                self.progress, self._idle_rounds = self.progress + 1, 0
            if self._away[run_id]:
                self._away[run_id] -= 1
            elif len(ledger):
                self._visit(run_id, ledger, meddle, has_news)
        return self.progress

    def _open(self):
        number = next(self._numbers)
        run_id = f"{SHAPES[number % len(SHAPES)]}-{number}"
        if number % 4 == 1:  # Only these are cancelled, so that a cancel cannot hide a run that is stuck.
            self._doomed.add(run_id)
        self._lengths[run_id] = 0
        (self._folder / "open" / run_id).touch()

    def _visit(self, run_id, ledger, meddle, has_news):
        status = self._runs.status(run_id)
        if meddle and status.state not in ENDED:
            self._meddle(status, ledger, has_news)
        if self._away[run_id]:
            return
        for call in status.waiting if status.state not in ENDED else ():
            self._answer(run_id, ledger, call)
        rulings = [self._rule(status, ledger, call) for call in status.unknown]
        if (
            status.state in ENDED
            and not any(rulings)
            and not any(it.state == "running" for it in status.calls)
        ):
            self._close(run_id)

    def _meddle(self, status, ledger, has_news):
        """Above all when a call is open."""
        run_id, roll = status.run_id, self._random.random()
        if run_id in self._doomed and (status.unknown or (has_news and roll < 0.05)):
            self._try(ledger, "cancelled", lambda: self._runs.cancel(run_id))
        elif (has_news or status.unknown) and roll > (0.7 if status.unknown else 0.85):
            key, urgent = f"{run_id}/signal{next(self._numbers)}", self._random.random() < 0.4
            in_doubt = any("/" in call.agent for call in status.unknown)  # In a sub-agent.
            if urgent and in_doubt:  # So that a worker comes by before the ruling does.
                self._away[run_id] = ROUNDS_AWAY
            self._try(
                ledger,
                "signalled",
                lambda: self._runs.signal(run_id, f"Signal {key}.", urgent=urgent),
                key=key,
                urgent=urgent,
                in_doubt=in_doubt,
            )

    def _answer(self, run_id, ledger, call):
        key = call.arguments["key"]
        if self._random.random() < 0.3:
            self._try(ledger, "denied", lambda: self._runs.deny(run_id, call.id), key=key)
        else:
            ledger.add(what="approving", key=key)
            self._try(
                ledger,
                "approved",
                lambda: self._runs.approve(run_id, call.id),
                key=key,
                arguments=call.arguments,
            )

    def _rule(self, status, ledger, call):
        """Whether a ruling was taken."""
        key = call.arguments["key"]
        happened, has_ended = bool(ledger.all("ran", key=key)), status.state in ENDED
        # A worker may probe or repeat any other call at any moment, and outdate the ruling.
        if call.needs_ruling or call.tool in ("pay", "refund") or has_ended:
            return self._try(
                ledger,
                "resolved",
                lambda: self._runs.resolve(status.run_id, call.id, happened=happened),
                key=key,
                happened=happened,
                late=has_ended,
            )
        return False

    def _try(self, ledger, what, action, **details):
        try:
            action()
        except Refused as refused:
            if refused.code not in _TOO_LATE:
                raise
            if refused.code == "signal-refused":
                ledger.add(what="refused", **details)
            return False
        ledger.add(what=what, **details)
        return True

    def _close(self, run_id):
        del self._lengths[run_id]
        (self._folder / "open" / run_id).unlink()
        judge = Judge(self._runs, self._folder, run_id)
        self.reached |= judge.cases().keys()
        self.has_seen_a_fault |= any(judge.faults())
