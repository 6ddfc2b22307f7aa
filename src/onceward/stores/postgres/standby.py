"""A commit whose wait for the standby was cut short is visible, though a failover would undo it."""

from functools import partial

from onceward.kernel.errors import StoreError
from onceward.kernel.sizes import SIZES
from onceward.stores.postgres.names import log_id
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import Session

# Locking a row is a write to the WAL, so this commit waits until the standby has all that came before it.
_AWAIT = "SELECT FROM onceward.logs WHERE log = $1 FOR KEY SHARE"


class Standby:
    def __init__(self, server: Server):
        self._server = server
        self._lengths: dict[str, int] = {}  # By log: a length that it is known to have.

    def vouch_for(self, log: str, length: int) -> None:
        """Returns once it has the log up to there."""
        if length <= self._lengths.get(log, 0):
            return
        try:
            self._server.repeat(partial(self.wait, log))
        except StoreError as error:
            if error.code != "store-read-only":  # An onlooker cannot ask, but nor can it act.
                raise
        self.note(log, length)

    def wait(self, log: str, session: Session) -> None:
        session.run(_AWAIT, [log_id(log)], patience=max(self._server.timeout, 1))

    def note(self, log: str, length: int) -> None:
        if len(self._lengths) > SIZES.cached_logs:
            self._lengths = {}
        self._lengths[log] = length
