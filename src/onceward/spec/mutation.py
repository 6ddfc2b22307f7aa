"""Changes a route a little. Many changes are tried on the model, which is cheap, and the best is walked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from onceward.spec.choosing import SEEDS_OF_VALUES, Chooser
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.moves import Choice, Move, choice_for
from onceward.spec.novelty import Novelty
from onceward.spec.values import kind_of

MUTANTS = 10
NEAR_THE_END = 8
OTHERS = 8
ANY = None  # In place of a move: one picked at random.


def best_mutant(machine: Machine, moves: Sequence[Move], novelty: Novelty, random: Random) -> list[Move]:
    taken = list(rehearse(machine, moves))
    choose = partial(Chooser(machine, random.randrange, varies=True).at_random, pick=random.randrange)
    mutants = []
    for _ in range(MUTANTS if taken else 0):
        at = max(len(taken) - 1 - int(random.expovariate(1 / 3)), 0)  # Near the end, where the rare thing is.
        before, rest = [move for move, _ in taken[:at]], [move for move, _ in taken[at:]]
        changed = list(_rehearse(machine, taken[at][1].before, _mutated(rest, random), choose))
        with suppress(Mismatch):
            promise = novelty.rarity(*(step for _, step in changed))
            mutants.append((promise, [*before, *(move for move, _ in changed)]))
    return max(mutants, key=lambda it: it[0])[1] if mutants else list(moves)


def neighbours(machine: Machine, moves: Sequence[Move], random: Random) -> list[tuple[list[Move], Any]]:
    """Routes in which one of the last actions is another of its kind. Each comes with its last step."""
    taken, found = list(rehearse(machine, moves)), []
    can_vary = machine.spec.staging and machine.spec.staging.vary
    for at, (move, step) in list(enumerate(taken))[-NEAR_THE_END:]:
        alike = [it for it in machine.enabled(step.before) if kind_of(it) == kind_of(step.action)]
        others = [Choice(it).move for it in random.sample(alike, min(len(alike), OTHERS))]
        varied = [move._replace(values=random.randrange(SEEDS_OF_VALUES)) for _ in range(OTHERS * 2)]
        tried = [step.action]
        for other in others + varied if can_vary else others:
            rest = _rehearse(
                machine, step.before, [other, *(it for it, _ in taken[at + 1 :])], lambda _: None
            )
            if (first := next(rest, None)) and first[1].action not in tried:
                tried.append(first[1].action)
                route = [*taken[:at], first, *rest]
                found.append(([it for it, _ in route], route[-1][1]))
    return found


def _mutated(moves: list[Move], random: Random) -> list[Move | None]:
    """The change is to the first. Some steps are added at the end, to see where it leads."""
    first, *rest = moves
    mutations: list[list[Move | None]] = [
        [first, *rest],
        [*rest],
        [ANY, *rest],
        [*[ANY] * random.randint(1, 4), first, *rest],
        [*rest[:1], first, *rest[1:]],
        [first._replace(values=random.randrange(SEEDS_OF_VALUES)), *rest],
        [first._replace(values=random.randrange(SEEDS_OF_VALUES)), *rest],
    ]
    return [*random.choice(mutations), *[ANY] * random.randrange(3)]


def rehearse(machine: Machine, moves: Sequence[Move]) -> Iterator[tuple[Move, Any]]:
    """Each move that the model alone can follow, with its step."""
    with suppress(Mismatch):
        yield from _rehearse(machine, machine.initial(), moves, lambda state: None)


def _rehearse(
    machine: Machine, state: Any, moves: Iterable[Move | None], choose: Callable[[Any], Choice | None]
) -> Iterator[tuple[Move, Any]]:
    with suppress(Mismatch):  # A model that fails is reported by the walks, with a trace.
        for move in moves:
            if choice := choose(state) if move is None else choice_for(move, machine.enabled(state)):
                step = machine.step(state, choice.action(machine, state))
                yield choice.move, step
                state = step.after
