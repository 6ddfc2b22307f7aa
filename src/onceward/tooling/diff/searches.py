"""The two ways through a scope: every interleaving, and random walks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from onceward.spec.choosing import Chooser
from onceward.spec.mismatch import Mismatch
from onceward.spec.novelty import Novelty
from onceward.spec.oracle import Oracle
from onceward.spec.values import is_same_throughout
from onceward.spec.walk import IDLE_STEPS_TO_END
from onceward.tooling.diff.lockstep import GONE, Key, Lockstep, Move, Parting, Position
from onceward.tooling.diff.walks import Leader

# Past a parting, each model goes on alone, only to show what it can do and to run its changed lines.
MOST_STATES_ALONE = 5_000
WALKS_ALONE, DEPTH_ALONE = 20, 30
DEPTH = 120
BATCH = 64  # Positions.


class TimeIsUpError(Exception):
    pass


class Search:
    def __init__(self, lockstep: Lockstep, go_on: Callable[[], bool]):
        self._lockstep, self._go_on = lockstep, go_on
        self.states = 0
        self.failure: tuple[list[Any], Mismatch] | None = None  # A walk on which a model or a rule failed.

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
        visited = 0
        while batch := reached[visited : visited + BATCH]:
            self._mind_the_time()
            for at, afters in zip(batch, lockstep.take_all(batch), strict=True):
                for after in afters:
                    if after.old is not at.old or after.new is not at.new:
                        reach(after)
                if (visited := visited + 1) < len(reached) and len(seen) > max_states:
                    return False
        return True

    def sample(self, random: Random, steps: int, oracle: Oracle | None) -> None:
        """Until it has compared that many more steps. The `oracle` judges today's."""
        lockstep, until, fruitless = self._lockstep, self._lockstep.steps + steps, 0
        novelty = Novelty(lockstep.now.machine.spec) if lockstep.now else None
        lockstep.alone.clear()
        while not self.failure and (begun := lockstep.steps) < until and fruitless < IDLE_STEPS_TO_END:
            self._walk(lockstep.start(), random, DEPTH, oracle, novelty)
            fruitless += lockstep.steps == begun
        for start in random.sample(lockstep.alone, min(len(lockstep.alone), WALKS_ALONE)):
            if not self.failure:
                self._walk(start, random, DEPTH_ALONE, None, None)

    def _walk(
        self, start: Position, random: Random, depth: int, oracle: Oracle | None, novelty: Novelty | None
    ) -> None:
        leader, idle = Leader(self._lockstep, start), 0
        taken = [move.new for _, move in start.path()]
        chooser = Chooser(leader, random.randrange, varies=start.new is not GONE)
        while len(taken) < start.depth + depth and idle < IDLE_STEPS_TO_END:
            self._mind_the_time()
            at = leader.at
            try:
                if (step := leader.advance(chooser, random, novelty)) and oracle:
                    oracle.judge(step)
            except Mismatch as mismatch:
                self.failure = [*taken, *leader.chosen], mismatch
                return
            idle = idle + 1 if leader.at is at else 0
            taken += [] if idle else leader.chosen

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
            if self._is_possible(at, move):
                at = lockstep.take(at, move)[0] or at
        return lockstep.partings

    def _is_possible(self, at: Position, move: Move) -> bool:
        if any(it == move and is_same_throughout(it, move) for it in self._lockstep.moves(at)):
            return True
        now = self._lockstep.now if GONE not in move else None  # Its values may be ones that no scope offers.
        return bool(now and now.machine.spec.staging and not now.machine.obstacle(at.new, move.new))

    def _mind_the_time(self) -> None:
        if not self._go_on():
            raise TimeIsUpError
