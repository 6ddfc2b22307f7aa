"""A walk as plain data, which crosses between processes and outlives a change to the model."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple
from zlib import crc32

from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch, explain
from onceward.spec.values import show_named

MOST_MOVES = 2000  # That a round hands on, so that the next does not spend its time reading them.


class Move(NamedTuple):
    """It can only ever mean an action that the model enables, so a stale one is harmless."""

    action: int  # A checksum of how the enabled action reads.
    values: int = 0  # If not 0, the seed from which `Staging.vary` draws other values for it.


class Route(NamedTuple):
    scope: str
    moves: tuple[Move, ...] = ()


class Choice(NamedTuple):
    offered: Any  # One of the enabled actions.
    values: int = 0

    @property
    def move(self) -> Move:
        return Move(_checksum(self.offered), self.values)

    def action(self, machine: Machine, state: Any) -> Any:
        staging = machine.spec.staging
        if not (self.values and staging and staging.vary):
            return self.offered
        try:
            return staging.vary(machine.scope, state, self.offered, Random(self.values))
        except Exception as error:
            raise Mismatch("model", [], error=explain(error)) from None


def within_bounds(routes: Iterable[Route]) -> list[Route]:
    """The first that fit. One that is the beginning of an earlier one adds nothing."""
    kept, passed, room = [], set[Route](), MOST_MOVES
    for route in routes:
        if route not in passed and 0 < len(route.moves) <= room:
            kept.append(route)
            passed.update(Route(route.scope, route.moves[: end + 1]) for end in range(len(route.moves)))
            room -= len(route.moves)
    return kept


def choice_for(move: Move, enabled: Sequence[Any]) -> Choice | None:
    return next((Choice(it, move.values) for it in enabled if _checksum(it) == move.action), None)


def _checksum(action: Any) -> int:
    try:
        return _remembered_checksum(action)
    except TypeError:  # It is not hashable.
        return _remembered_checksum.__wrapped__(action)


@lru_cache(16_384, typed=True)
def _remembered_checksum(action: Any) -> int:
    return crc32(show_named(action).encode(errors="backslashreplace"))
