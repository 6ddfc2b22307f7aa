"""How long to wait for a keeper that is missing: to the server, one that was cut off looks like a dead one.

Time only puts a verdict off. No owner is dead while its lock is held.
"""

import time

GRACE_SECONDS = 0.25
GRACE_AFTER_OUTAGE_SECONDS = 3.0  # Everyone is connecting at once.
REMEMBERED = 4096


class Watch:
    def __init__(self) -> None:
        self._outage_at = -GRACE_AFTER_OUTAGE_SECONDS
        self._epochs: set[tuple[str, str]] = set()
        self._deadlines: dict[int, float] = {}  # By keeper.

    def note_outage(self) -> None:
        self._outage_at = time.monotonic()

    def note_epochs(self, then: str, now: str) -> None:
        """If they differ, the server has restarted or been replaced since the owner was made."""
        if then != now and (then, now) not in self._epochs:
            self.note_outage()
            self._epochs.add((then, now))

    def may_return(self, keeper: int) -> bool:
        now = time.monotonic()
        if len(self._deadlines) > REMEMBERED:
            self._deadlines = {}
        deadline = self._deadlines.setdefault(keeper, now + GRACE_SECONDS)
        return now < max(deadline, self._outage_at + GRACE_AFTER_OUTAGE_SECONDS)

    def note_return(self, keeper: int) -> None:
        self._deadlines.pop(keeper, None)
