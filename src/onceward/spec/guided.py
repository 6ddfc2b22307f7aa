"""Walks that learn: each sets out along a route to something rare, changes it a little, and goes on."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from random import Random

from onceward.spec.choosing import Chooser
from onceward.spec.mismatch import Mismatch
from onceward.spec.moves import Move, Route
from onceward.spec.mutation import best_mutant, neighbours, rehearse
from onceward.spec.novelty import Novelty
from onceward.spec.outcomes import OnProgress, Outcome
from onceward.spec.target import Target
from onceward.spec.walk import TimeIsUp, Walk
from onceward.spec.witnesses import shortest_witnesses

STEPS_PAST_A_ROUTE = (4, 12, 40)
STEPS_PAST_A_WITNESS = 4
TRIES_AT_A_LONG_WALK = 3
FRUITLESS_WALKS_TO_END = 20  # A model may have nothing to do, or only faults, which a walk may leave out.


class Guide:
    """One round, over some scopes of one spec. Its methods raise `WalkFailedError` and `TimeIsUp`."""

    def __init__(self, targets: Sequence[Target], outcome: Outcome, random: Random, on_progress: OnProgress):
        self._targets = {it.machine.name: it for it in targets}
        self._spec, self._only = targets[0].machine.spec, targets[0].only
        self._outcome, self._random, self._on_progress = outcome, random, on_progress
        self.novelty = Novelty(self._spec)

    def study(self, routes: Iterable[Route]) -> None:
        """What a route reaches is found out afresh, on the model. Nothing counts until it is walked."""
        for scope, moves in routes:
            self._go_on()
            if scope not in self._targets:
                continue
            taken: tuple[Move, ...] = ()
            with suppress(Mismatch):  # A model that fails is reported by the walks, with a trace.
                for move, step in rehearse(self._targets[scope].machine, moves):
                    self.novelty.note(step, Route(scope, taken := (*taken, move)))

    def find_witnesses(self) -> None:
        rules = [it for it in self._spec.book.ordered if it.id in self._only or not self._only]
        missing = [it for it in rules if not self.novelty.has_met(it)]
        self.study(shortest_witnesses([it.machine for it in self._targets.values()], missing, self._go_on))

    def visit_hard_cases(self) -> None:
        """Takes the implementation to each that is known, and a little further."""
        routes = self.novelty.routes_to_hard_cases()
        for scope, moves in routes:
            if not any(it.scope == scope and it.moves[: len(moves)] == moves != it.moves for it in routes):
                self._walk(scope, moves, max(STEPS_PAST_A_WITNESS // self._spec.step_cost, 2))

    def circle_hard_cases(self, steps: int) -> None:
        """A fault often lies one change away from the case that its rule's author had in mind."""
        for scope, known in self.novelty.routes_to_hard_cases():
            if self._outcome.steps >= steps:
                return
            for moves, last in neighbours(self._targets[scope].machine, known, self._random):
                if self.novelty.is_new(last):
                    self._walk(scope, moves, 1)

    def walk_far(self, steps: int) -> None:
        """From the start, for the faults that only a long history shows."""
        until = self._outcome.steps + steps
        for _ in range(TRIES_AT_A_LONG_WALK):
            if (left := until - self._outcome.steps) > steps // 2:
                self._walk(self._any_scope(), (), left)

    def walk_until(self, steps: int) -> None:
        random, fruitless = self._random, 0
        while (begun := self._outcome.steps) < steps and fruitless < FRUITLESS_WALKS_TO_END:
            route = self.novelty.route_to_something_rare(random) if random.randrange(8) else None
            scope, known = route or Route(self._any_scope())
            moves = best_mutant(self._targets[scope].machine, known, self.novelty, random)
            self._walk(scope, moves, random.choice(STEPS_PAST_A_ROUTE))
            fruitless += self._outcome.steps == begun

    def _walk(self, scope: str, moves: Sequence[Move], further: int) -> None:
        target, pick = self._targets[scope], self._random.randrange
        choose = partial(Chooser(target.machine, pick, varies=True).rarest, pick=pick, novelty=self.novelty)
        with closing(Walk(target, self._outcome, self._on_progress, self.novelty)) as walk:
            walk.follow(moves)
            for _ in range(further):
                walk.advance(choose)

    def _any_scope(self) -> str:
        return self._random.choice(list(self._targets))

    def _go_on(self) -> None:
        if not self._on_progress(self._outcome):
            raise TimeIsUp
