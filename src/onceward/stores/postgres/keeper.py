"""Holds the locks of this process's owners, and takes them again when their connection breaks.

The connection has a thread to itself. No signal handler runs there, so an exception in one run cannot cost
the others their locks.
"""

import os
import secrets
import select
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple
from weakref import finalize, ref

from onceward.kernel.errors import StoreError
from onceward.stores.postgres.names import lock_key
from onceward.stores.postgres.session import BIGINT, Session, array

IDLE_SECONDS = 10.0
SWEEP_AT = 64
_TAKE = "SELECT int8send(key) FROM unnest($1::bigint[]) AS key WHERE pg_try_advisory_lock(key)"
_DROP = "SELECT pg_advisory_unlock(key) FROM unnest($1::bigint[]) AS key"


def keeper_key(owner: str) -> bytes | None:
    """Held for as long as the owner's keeper has every lock that it wants."""
    keeper, dash, _ = owner.rpartition("-")
    return lock_key("keeper", keeper) if dash else None


class Claim(NamedTuple):
    keys: tuple[bytes, bytes | None]  # The owner's, and its keeper's.
    holder: ref[object]


class Keeper:
    def __init__(self, parameters: Mapping[str, Any], pool: object):
        self.session = Session(parameters)
        self._pool = ref(pool)
        self._claims: dict[str, Claim] = {}  # By owner.
        self._sweep_at = SWEEP_AT
        self._name = ""
        self._held: set[bytes] = set()
        self._lock = threading.RLock()
        self._on_duty = threading.Lock()
        self._askers: list[SimpleQueue[StoreError | None]] = []
        self._rest_at = 0.0
        self._bell: _Bell | None = None

    def __contains__(self, owner: str) -> bool:
        return owner in self._claims

    def new_owner(self, epoch: str) -> str:
        with self._lock:
            if not self._name.startswith(f"{epoch}-"):
                self._name = f"{epoch}-{secrets.token_hex(6)}"
            return f"{self._name}-{secrets.token_hex(4)}"

    def hold(self, owner: str, holder: object) -> None:
        with self._lock:
            if len(self._claims) >= self._sweep_at:
                self._sweep()
            self._claims[owner] = Claim((lock_key("owner", owner), keeper_key(owner)), ref(holder))
            self._rest_at = time.monotonic() + IDLE_SECONDS
        self.settle()

    def release(self, owner: str) -> None:
        with self._lock:
            was_held = self._claims.pop(owner, None)
        if was_held and self.session.socket is None and (bell := self._bell):
            bell.ring()  # There is no lock to wait for, and connecting can take long.
        elif was_held:
            with suppress(StoreError):  # Then the connection is closed, which lets go as well.
                self.settle()

    def rest(self) -> None:
        """Close the connection, as soon as there are no owners."""
        with self._lock:
            self._rest_at, claimed = 0.0, len(self._claims)
            self._sweep()
        if self._on_duty.locked() and (not self._claims or len(self._claims) < claimed):
            with suppress(StoreError):
                self.settle()

    def settle(self) -> None:
        """Returns when the server has been told of every change so far. Raises if it could not be."""
        answer: SimpleQueue[StoreError | None] = SimpleQueue()
        with self._lock:
            self._askers.append(answer)
            if not self._on_duty.locked():
                threading.Thread(
                    target=self._serve, args=[self._pool()], name="onceward-owners", daemon=True
                ).start()
            elif self._bell:
                self._bell.ring()
        if error := answer.get():
            raise type(error)(error.code, error.detail)

    def _sweep(self) -> None:
        """Forget owners whose backend was collected unclosed. Nothing can be running in their names."""
        self._claims = {owner: claim for owner, claim in self._claims.items() if claim.holder()}
        self._sweep_at = max(SWEEP_AT, 2 * len(self._claims))

    def _serve(self, pool: object) -> None:
        """It keeps its pool alive, so that the next backend finds this keeper and starts no other."""
        if not self._on_duty.acquire(blocking=False):
            return
        well_at = time.monotonic()
        while True:
            with self._lock:
                askers, self._askers, claims = self._askers, [], list(self._claims.values())
                if not claims and time.monotonic() >= self._rest_at:
                    self._retire(askers)
                    return
            if self._tend(claims, askers):
                well_at, pause = time.monotonic(), 1.0
            else:
                pause = min(0.02 + (time.monotonic() - well_at) / 50, 1.0)
            if not self._bell:
                time.sleep(pause)
            elif not self._askers:
                self._bell.wait(self.session.socket, pause)

    def _tend(self, claims: Collection[Claim], askers: Collection[SimpleQueue[StoreError | None]]) -> bool:
        """Whether it now has every lock."""
        error, has_all = None, False
        try:
            self._bell = self._bell or _Bell()
            has_all = self._match(claims)
        except Exception as cause:
            unforeseen = StoreError("store-unavailable", f"{self.session}: {cause!r}")
            error = cause if isinstance(cause, StoreError) else unforeseen
            self._hang_up()
            with self._lock:
                self._sweep()
        for asker in askers:
            asker.put(error)
        return has_all

    def _match(self, claims: Collection[Claim]) -> bool:
        if self._held and self.session.has_news():
            try:
                self.session.run("SELECT")
            except StoreError:
                self._hang_up()
        owners = {claim.keys[0] for claim in claims}
        keepers = {key for claim in claims if (key := claim.keys[1])}
        if unwanted := self._held - owners - keepers - {lock_key("keeper", self._name)}:
            self.session.run(_DROP, [array(BIGINT, unwanted)])
            self._held -= unwanted
        # A session that the server has yet to bury may still have some. The keeper's own come last.
        for wanted in (owners, keepers):
            if missing := wanted - self._held:
                self._held.update(key for (key,) in self.session.run(_TAKE, [array(BIGINT, missing)]))
                if not missing <= self._held:
                    return False
        return True

    def _hang_up(self) -> None:
        self.session.close()
        self._held = set()

    def _retire(self, askers: Collection[SimpleQueue[StoreError | None]]) -> None:
        self._hang_up()
        self._name, self._bell = "", None
        self._on_duty.release()
        for asker in askers:
            asker.put(None)


class _Bell:
    """Wakes a thread that is watching a socket."""

    def __init__(self) -> None:
        self._ear, self._rope = ends = os.pipe()
        for end in ends:
            os.set_blocking(end, False)
            finalize(self, os.close, end).atexit = False

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._rope, b".")

    def wait(self, socket: int | None, seconds: float) -> None:
        poll = select.poll()
        for descriptor in (self._ear, socket):
            if descriptor is not None:
                poll.register(descriptor, select.POLLIN)
        poll.poll(seconds * 1000)
        with suppress(BlockingIOError):
            os.read(self._ear, 4096)
