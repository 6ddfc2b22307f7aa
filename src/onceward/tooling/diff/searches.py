"""The two ways through a scope: every interleaving, and random walks."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from onceward.spec.mismatch import Mismatch
from onceward.spec.oracle import Oracle
from onceward.spec.shrink import Failure
from onceward.spec.values import is_same_throughout, kind_of
from onceward.tooling.diff.lockstep import GONE, Key, Lockstep, Move, Parting, Position

# Past a parting, each model goes on alone, only to show what it can do and to run its changed lines.
MOST_STATES_ALONE = 5_000
WALKS_ALONE, DEPTH_ALONE = 20, 30
DEPTH, TRIES, IDLE_TRIES_TO_END = 80, 6, 20


class TimeIsUpError(Exception):
    pass


class Search:
    def __init__(self, lockstep: Lockstep, go_on: Callable[[], bool]):
        self._lockstep, self._go_on = lockstep, go_on
        self.states = 0
        self.failure: Failure | None = None  # A walk broke one of today's rules.

    def explore(self, max_states: int) -> bool:
        """Breadth first. Returns whether that was all of the scope."""
        lockstep, seen = self._lockstep, set[Any]()
        is_whole = self._visit_all([lockstep.start()], seen, max_states)
        self.states = len(seen)
        if lockstep.alone:
            seen = {half for old, new in seen for half in ((old, GONE), (GONE, new))}
            self._visit_all(lockstep.alone, seen, len(seen) + MOST_STATES_ALONE)
        return is_whole

    def _visit_all(self, starts: Sequence[Position], seen: set[Any], max_states: int) -> bool:
        lockstep, reached = self._lockstep, list[Position]()

        def reach(position: Position) -> None:
            if (key := lockstep.key(position)) not in seen:
                seen.add(key)
                reached.append(position)

        for start in starts:
            reach(start)
        for number, at in enumerate(reached):  # The list grows as it is walked.
            if len(seen) > max_states:
                return False
            if number % 64 == 0:
                self._mind_the_time()
            for after, _ in lockstep.take(at, lockstep.moves(at)):
                reach(after)
        return True

    def sample(self, random: Random, steps: int, oracle: Oracle | None) -> None:
        """Until it has compared that many more steps. The `oracle` judges today's."""
        lockstep, until = self._lockstep, self._lockstep.steps + steps
        lockstep.alone.clear()
        while not self.failure and (begun := lockstep.steps) < until:
            self._walk(lockstep.start(), random, DEPTH, oracle)
            if lockstep.steps == begun:
                break
        for start in random.sample(lockstep.alone, min(len(lockstep.alone), WALKS_ALONE)):
            self._walk(start, random, DEPTH_ALONE, None)

    def _walk(self, at: Position, random: Random, depth: int, oracle: Oracle | None) -> None:
        """Each move that it tries is compared. It goes on by one that is alike in both, and not idle."""
        lockstep, taken = self._lockstep, list[Any]()
        side = lockstep.now if at.new is not GONE else lockstep.then
        assert side is not None
        faults = side.machine.spec.fault_actions
        while len(taken) < depth and (kinds := _by_kind(lockstep.moves(at))):
            self._mind_the_time()
            weights = [1 if it in faults else 6 for it in kinds]
            for moves in random.choices(list(kinds.values()), weights, k=IDLE_TRIES_TO_END):
                tried = list(lockstep.take(at, random.sample(moves, min(len(moves), TRIES))))
                if found := next((it for it in tried if it[0][:2] != at[:2]), None):
                    break
            else:
                return
            at, step = found
            try:
                if oracle:
                    oracle.judge(step)
            except Mismatch as mismatch:
                self.failure = Failure(taken, (step.action,), mismatch)
                return
            taken.append(step)

    def shortened(self, key: Key, parting: Parting) -> Parting:
        """A walk's trace, with each run of steps deleted that the difference does not need."""
        width = max(parting.at.depth // 2, 1)
        with suppress(TimeIsUpError):
            while width:
                start = 0
                while start + width < len(moves := [*(it for _, it in parting.at.path()), parting.move]):
                    shorter = self._follow(moves[:start] + moves[start + width :]).get(key)
                    if shorter and shorter.is_chosen >= parting.is_chosen:
                        parting = shorter
                    else:
                        start += width if width > 4 else 1
                width = width // 2 if width > 4 else width - 1
        return parting

    def _follow(self, moves: list[Move]) -> dict[Key, Parting]:
        """The partings on that way. A move that is no longer enabled is skipped."""
        self._mind_the_time()
        lockstep = self._lockstep.afresh()
        at = lockstep.start()
        for move in moves:
            if any(it == move and is_same_throughout(it, move) for it in lockstep.moves(at)):
                at = next((after for after, _ in lockstep.take(at, [move])), at)
        return lockstep.partings

    def _mind_the_time(self) -> None:
        if not self._go_on():
            raise TimeIsUpError


def _by_kind(moves: list[Move]) -> dict[Hashable, list[Move]]:
    kinds: dict[Hashable, list[Move]] = {}
    for move in moves:
        kinds.setdefault(kind_of(move.old if move.new is GONE else move.new), []).append(move)
    return kinds
