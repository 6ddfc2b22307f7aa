"""Lays a state diagram out: the states round an ellipse, and a numbered curve for each arrow."""

from collections.abc import Sequence
from itertools import islice, permutations
from math import cos, pi, sin

from attrs import frozen

# A point is a complex number, with y downwards.
SIZE = complex(460, 420)
RADII = complex(170, 190)
BOX = complex(116, 34)
BEND = 26  # To the traveller's left, which keeps an arrow apart from its reverse.
GAP = 4  # Between a box and an arrow's end.
SAMPLES = 100
MOST_ORDERS = 5040  # All of them, for up to eight states.


@frozen
class Box:
    name: str
    centre: complex
    is_final: bool  # No arrow leaves it.


@frozen
class Curve:
    points: list[complex]
    badge: complex  # Where its number goes.


@frozen
class Diagram:
    boxes: list[Box]
    curves: list[Curve]
    size: complex = SIZE
    box: complex = BOX


def lay_out(arrows: Sequence[tuple[str, str]]) -> Diagram:
    names = _round_the_ring(arrows)
    turns = {name: 2 * pi * number / len(names) for number, name in enumerate(names)}
    centres = {
        it: SIZE / 2 + complex(RADII.real * sin(to), -RADII.imag * cos(to)) for it, to in turns.items()
    }
    paths = [_path(centres[source], centres[target]) for source, target in arrows]
    sources = {source for source, _ in arrows}
    return Diagram(
        [Box(name, centres[name], name not in sources) for name in names],
        [Curve(path, _clearest(path, [it for it in paths if it is not path])) for path in paths],
    )


def _round_the_ring(arrows: Sequence[tuple[str, str]]) -> list[str]:
    """The order in which the arrows are shortest, starting from a state that none leads to."""
    targets = {target for _, target in arrows}
    names = sorted(dict.fromkeys(name for ends in arrows for name in ends), key=lambda it: it in targets)

    def length(order: list[str]) -> int:
        apart = (abs(order.index(source) - order.index(target)) for source, target in arrows)
        return sum(min(it, len(order) - it) ** 2 for it in apart)

    return min(([*names[:1], *rest] for rest in islice(permutations(names[1:]), MOST_ORDERS)), key=length)


def _path(start: complex, end: complex) -> list[complex]:
    """A quadratic curve, less the parts that the two boxes cover."""
    control = (start + end) / 2 + BEND * -1j * (end - start) / abs(end - start)
    times = (number / SAMPLES for number in range(SAMPLES + 1))
    points = [(1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end for t in times]
    clear = [it for it in points if _is_outside(it - start) and _is_outside(it - end)] or points
    return [*clear[:-1:4], clear[-1]]


def _is_outside(offset: complex) -> bool:
    return abs(offset.real) > BOX.real / 2 + GAP or abs(offset.imag) > BOX.imag / 2 + GAP


def _clearest(path: list[complex], others: list[list[complex]]) -> complex:
    """The point in the middle half of a path that is farthest from every other."""
    middle = path[len(path) // 4 : len(path) - len(path) // 3]
    return max(
        middle, key=lambda point: min((abs(point - it) for other in others for it in other), default=0)
    )
