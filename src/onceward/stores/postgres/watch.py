"""How long to wait for a keeper that is missing: to the server, one that was cut off looks like a dead one.

Time only puts a verdict off. No owner is dead while its lock is held.
"""

import time

GRACE_SECONDS = 0.25
GRACE_AFTER_OUTAGE_SECONDS = 3.0  # Everyone is connecting at once.
LATELY_SECONDS = 1.0
REMEMBERED = 4096


class Watch:
    def __init__(self) -> None:
        self._outage_at = -GRACE_AFTER_OUTAGE_SECONDS
        self._epochs: set[tuple[str, str]] = set()
        self._deadlines: dict[bytes, float] = {}  # By keeper.
        self._kept_lock = "", 0.0  # In which epoch, and when.

    def note_kept_lock(self, epoch: str) -> None:
        self._kept_lock = epoch, time.monotonic()

    def epoch_just_seen(self) -> str | None:
        """None unless the server has lately been seen to keep a lock, with no outage since."""
        epoch, at = self._kept_lock
        return epoch if at > max(self._outage_at, time.monotonic() - LATELY_SECONDS) else None

    def note_outage(self) -> None:
        self._outage_at = time.monotonic()

    def note_epochs(self, then: str, now: str) -> None:
        """If they differ, the server has restarted or been replaced since the owner was made."""
        if then != now and (then, now) not in self._epochs:
            self.note_outage()
            self._epochs.add((then, now))

    def may_return(self, keeper: bytes) -> bool:
        now = time.monotonic()
        if len(self._deadlines) > REMEMBERED:
            self._deadlines = {}
        deadline = self._deadlines.setdefault(keeper, now + GRACE_SECONDS)
        return now < max(deadline, self._outage_at + GRACE_AFTER_OUTAGE_SECONDS)

    def note_return(self, keeper: bytes) -> None:
        self._deadlines.pop(keeper, None)
