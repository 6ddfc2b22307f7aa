"""How long a server leaves a run that fails, and a provider that does."""

from collections.abc import Iterable
from itertools import islice

FIRST_PAUSE = 1.0  # Seconds. Each further one is twice as long.
LONGEST_PAUSE = 300.0  # For one run.
LONGEST_HOLD = 30.0  # For all, while the provider seems to be down.
OUTAGE = 3  # Model errors in a row.


def pause(doublings: int, longest: float = LONGEST_PAUSE) -> float:
    return min(FIRST_PAUSE * float(2 ** min(doublings, 30)), longest)


class RunQueue:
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
            self._held_until = now + pause(self._probes, LONGEST_HOLD)
        return taken
