"""Owners on any host: each is an advisory lock, which the server releases when its session ends.

An owner's id is EPOCH-KEEPER-SERIAL: the server's life in which it was made, and the thread that holds it.
"""

import time

from onceward.stores.postgres.keeper import keeper_key
from onceward.stores.postgres.names import lock_key
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import POOLER_ADVICE, ConnectionLostError

# Recovery from a crash resets the statistics, even if the postmaster lived through it.
_EPOCH = """to_hex(hashtext(concat(
    extract(epoch FROM pg_postmaster_start_time()),
    extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))))"""
# Shared, so that two who ask at once do not take each other for the holder.
_LOOK = f"""
    SELECT NOT pg_try_advisory_xact_lock_shared($1::bigint), NOT pg_try_advisory_xact_lock_shared($2::bigint),
        {_EPOCH}"""
_PAUSE_SECONDS = 0.02


class AdvisoryOwners:
    def __init__(self, server: Server):
        self._server, self._pool = server, server.pool

    def acquire_owner(self) -> str:
        """One round trip, if another has just been seen from outside to keep its lock."""
        seen = self._pool.watch.epoch_just_seen()
        epoch = seen or self._server.run(f"SELECT {_EPOCH}")[0][0]
        return self._server.insist(lambda: self._acquire(epoch, look=not seen), time.monotonic())

    def _acquire(self, epoch: str, *, look: bool) -> str:
        keeper = self._pool.keeper
        owner = keeper.new_owner(epoch)
        try:
            keeper.hold(owner, self)
            if look:
                if not self._look(owner)[0]:
                    keeper.settle()  # Raises if the lock went with its connection.
                    raise ConnectionLostError(
                        "store-unavailable",
                        f"{self._server} does not keep a session's locks; {POOLER_ADVICE}",
                    )
                self._pool.watch.note_kept_lock(epoch)
            return owner
        except BaseException:
            keeper.release(owner)
            raise

    def release_owner(self, owner: str) -> None:
        self._server.end_turn()
        self._pool.keeper.release(owner)

    def is_alive(self, owner: str) -> bool:
        if owner not in (keeper := self._pool.keeper):
            return self._is_held(owner)
        if keeper.session.has_news():  # Nothing is started in its name until its lock is back.
            self._server.insist(keeper.settle, time.monotonic())
        return True

    def _is_held(self, owner: str) -> bool:
        """A free lock was released, if its keeper is there. If not, the keeper may be reconnecting."""
        watch, keeper, seemed_released = self._pool.watch, keeper_key(owner), False
        while True:
            is_held, has_keeper, epoch = self._look(owner)
            if keeper is None:
                return is_held
            if is_held or has_keeper:
                watch.note_return(keeper)
                if is_held or seemed_released:  # Twice: the two locks are not tested at the same instant.
                    return is_held
            else:
                watch.note_epochs(owner.partition("-")[0], epoch)
                if not watch.may_return(keeper):
                    return False
                time.sleep(_PAUSE_SECONDS)
            seemed_released = has_keeper

    def _look(self, owner: str) -> tuple[bool, bool, str]:
        is_held, has_keeper, epoch = self._server.run(
            _LOOK, [lock_key("owner", owner), keeper_key(owner) or 0]
        )[0]
        return is_held, has_keeper, epoch

    def close(self) -> None:
        self._server.close()
