"""What came before one run on its thread, as its hosts ask for it."""

import re
from collections.abc import Sequence
from functools import partial

from onceward.agent.conversations import transcripts, window
from onceward.agent.conversations.transcripts import EARLIER, ERASED, Transcript
from onceward.agent.hosts.past import Fit, Twin
from onceward.agent.log import turns
from onceward.agent.log.notes import Precedents
from onceward.agent.log.thread import Thread
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import status
from onceward.agent.remembered import Remembered
from onceward.kernel.errors import StoreError

_NAME = re.compile(rf"{EARLIER}([1-9]\d{{0,9}})(?:/(.+))?", re.ASCII)
_GONE = "[That part of the conversation has been erased.]"


class ThreadPast:
    def __init__(self, thread: Thread, turn: int, remembered: Remembered):
        self._thread, self._count, self._remembered = thread, turn - 1, remembered

    @turns.despite_erasures
    def earlier(self, most_tokens: int) -> Fit:
        """What was read before an erasure, by this process or any other, is read again (TALK-4)."""
        log, erasures = self._thread.log, self._thread.last().erasures
        kept = self._remembered.get(log)
        known: dict[int, Transcript] = kept[1] if kept and kept[0] == erasures else {}
        found = window.recent(
            lambda turn: known.get(turn) or self._transcript(turn), self._count, most_tokens
        )
        if self._thread.last().erasures != erasures:
            return self.earlier(most_tokens)
        settled = {self._count - at: it for at, it in enumerate(found) if it.is_settled}
        self._remembered.put(log, (erasures, settled), sum(it.size for it in found) + 1000)
        return partial(window.fitted, found, self._count)

    @turns.despite_erasures
    def body(self, name: str) -> str | None:
        if (found := _NAME.fullmatch(name)) is None or (turn := int(found[1])) > self._count:
            return None
        run = self._run(turn)
        return _GONE if run is None else transcripts.body(run, turn, found[2] or "")

    @turns.despite_erasures
    def twin(self, keys: Sequence[str]) -> Twin | None:
        """TALK-3."""
        for key in keys:
            for turn in self._thread.turns_with(key):
                if (run := self._run(turn)) is None:
                    return Twin("a call of a run that has been erased", "erased")
                if twin := _twin_in(run, turn, key):
                    return twin
        return None

    def _transcript(self, turn: int) -> Transcript:
        run = self._run(turn)
        return ERASED if run is None else transcripts.transcript_of(run, turn)

    def _run(self, turn: int) -> RunTransaction | None:
        """None if it has been erased."""
        if (step := self._thread.of_turn(turn)).event == "erased":
            return None
        run = turns.holder(self._thread, step)
        if run is None and self._thread.of_turn(turn).event != "erased":
            raise StoreError("authority-head-not-found", f"the run of turn {turn} of this thread is lost")
        return run


def _twin_in(run: RunTransaction, turn: int, key: str) -> Twin | None:
    """None if a person has since ruled that it did not happen."""
    interrupted = {status.effect_of(it): it.state for it in status.outcome(run).calls}
    for call_id in turns.made(run, run.noted(key, Precedents) or Precedents({})):
        label = f"{call_id} in turn {turn} of this thread"
        match interrupted.get(call_id, "unknown" if call_id in run.subject.open else "completed"):
            case "completed":
                return Twin(label, "completed", f"{EARLIER}{turn}/{call_id}")
            case "unknown" | "running":
                return Twin(label, "unknown")
    return None
