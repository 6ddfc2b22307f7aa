"""A thread's log: which runs have joined it, and in what order they have had their turns.

It holds no text. That stays in each run's own log, and goes when the run is erased.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from onceward.kernel.authority.state import Stored
from onceward.kernel.digests import digest
from onceward.kernel.errors import StoreError
from onceward.kernel.log.wrapped import seal, unseal
from onceward.kernel.sizes import SIZES
from onceward.runner.erasing import eraser
from onceward.stores.authority import now_ms
from onceward.stores.backend import Backend

THREAD_PREFIX = "thread/"
THREAD_LABEL = "=thread"  # In the index. No name in a run's metadata can have a "=".
_ANY, _THE_END = "any", 2**31 - 1

Event = Literal["joined", "queued", "began", "erased", "closed"]


class Step(Stored, frozen=True):
    """One record. It says where the thread stands after it, so the last is all that a writer must read."""

    position: int
    event: Event
    run: str = ""  # That joins. No other record names it, so these are all that its erasure must blank.
    turn: int = 0  # That the run has, or had. They are numbered from 1.
    turns: int = 0  # That have begun.
    served: int = -1  # Where the run with the last of them joined. Those who joined later are the queue.
    erasures: int = 0
    is_closed: bool = False
    calls_of: int = 0  # The turn whose calls this record can be found by.


_EMPTY = Step(-1, "joined")


class Thread:
    def __init__(self, backend: Backend, log: str):
        self.backend, self.log = backend, log

    def last(self) -> Step:
        return self._find(_ANY) or _EMPTY

    def joined(self, run_id: str) -> Step | None:
        """The latest time that it did."""
        return self._find(_key("joined", run_id))

    def of_run(self, run_id: str) -> Step | None:
        """The record of its erasure, or else of the beginning of its turn."""
        return self._find(_key("run", run_id))

    def of_turn(self, turn: int) -> Step:
        """Likewise."""
        if (found := self._find(f"turn {turn}")) is None:
            raise StoreError("record-corrupted", f"{self.log!r} has lost its turn {turn}")
        return found

    def run_of(self, step: Step) -> str | None:
        """The one that had the last turn as of this step, unless it has been erased."""
        return next((it.run for it in self.steps(step.served, step.served + 1)), None) if step.turns else None

    def turns_with(self, call_key: str) -> Iterator[int]:
        """The latest first."""
        before = _THE_END
        while step := self._find(call_key, before):
            yield step.calls_of
            before = step.position

    def steps(self, start: int = 0, stop: int = _THE_END) -> Iterator[Step]:
        while start < stop and (page := self.backend.read(self.log, start, min(SIZES.page, stop - start))):
            for position, data in enumerate(page, start):
                if (step := self._unsealed(data)) and step.position != position:
                    raise StoreError("record-corrupted", f"record {position} of {self.log!r} is out of place")
                if step:
                    yield step
            start += len(page)

    def join(self, last: Step, run_id: str) -> bool:
        """Each of these writes is False if `last` is no longer the last."""
        return self._append(replace(_after(last, "joined"), run=run_id), [_key("joined", run_id)])

    def keep_place(self, last: Step, joined: Step) -> bool:
        """Whoever found its run absent, and is about to overtake it, has to look again."""
        key = f"queued {joined.position}"
        return bool(self._find(key)) or self._append(_after(last, "queued"), [key])

    def begin(self, last: Step, joined: Step, holders_calls: Sequence[str]) -> bool:
        turn = last.turns + 1
        step = replace(_after(last, "began"), turn=turn, turns=turn, served=joined.position)
        return self._append(step, [_key("run", joined.run), f"turn {turn}", *holders_calls])

    def mark_erased(self, last: Step, run_id: str, turn: int, holders_calls: Sequence[str]) -> bool:
        step = replace(_after(last, "erased"), turn=turn, erasures=last.erasures + 1)
        return self._append(step, [_key("run", run_id), f"turn {turn}", *holders_calls])

    def forget(self, run_id: str) -> None:
        """Once it is marked as erased. Its id may say whose it was."""
        eraser(self.backend).blank(self.log, _key("joined", run_id))

    def close(self, last: Step) -> bool:
        return self._append(replace(_after(last, "closed"), is_closed=True), [])

    def _append(self, step: Step, keys: Sequence[str]) -> bool:
        return self.backend.append(self.log, step.position, seal(step, now_ms())[1], [_ANY, *keys])

    def _find(self, key: str, before: int = _THE_END) -> Step | None:
        data = self.backend.find(self.log, key, before)
        return None if data is None else self._unsealed(data)

    def _unsealed(self, data: bytes) -> Step | None:
        """None if it has been blanked."""
        return unseal(data, Step, f"a record of {self.log!r}")[1] if data.strip(b"\0") else None


def thread_named(backend: Backend, thread_id: str) -> Thread:
    """By a digest, since the id may be an address, and a log's name outlives its erasure."""
    return Thread(backend, THREAD_PREFIX + digest(thread_id).hex())


def _key(kind: str, run_id: str) -> str:
    return f"{kind} {digest(run_id).hex()[:32]}"


def _after(last: Step, event: Event) -> Step:
    return replace(last, position=last.position + 1, event=event, run="", turn=0, calls_of=last.turns)
