"""A spec with another number of writers, or with its symmetry turned off."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from onceward.spec.declarations import Spec
from onceward.spec.machine import Machine
from onceward.spec.mismatch import explain

MOST_WRITERS = 1000


class SizingError(ValueError):
    pass


def with_writers(spec: Spec[Any], count: int) -> Spec[Any]:
    """Each scope has that many, and those that then have one name are one."""
    writers, names = spec.writers, set[str]()
    if writers is None or not spec.scopes:
        raise SizingError(f"{spec.name} has no number of writers to set: that needs `scopes=` and `writers=`")
    if type(count) is not int or not 1 <= count <= MOST_WRITERS:
        raise SizingError(f"the number of writers is from 1 to {MOST_WRITERS:,}, not {count!r:.60}")

    def resized(scopes: Sequence[Any]) -> list[Any]:
        try:
            machines = [Machine(spec, writers.resize(it, count)) for it in scopes]
        except Exception as error:
            why = error if type(error) is ValueError else explain(error)
            raise SizingError(f"{spec.name} cannot have {count} writers: {why}") from None
        new = {it.name: it.scope for it in machines if it.name not in names}
        names.update(new)
        return list(new.values())

    return evolve(
        spec,
        scopes=resized(spec.scopes),
        deep_scopes=resized(spec.deep_scopes),
        fuzz_scopes=resized(spec.fuzz_scopes),
        writers=evolve(writers, count=count),
    )


def without_symmetry(spec: Spec[Any]) -> Spec[Any]:
    return evolve(spec, symmetry=None, writers=spec.writers and evolve(spec.writers, symmetry=None))


def adjusted(
    specs: Sequence[Spec[Any]], writers: int | None = None, symmetry: bool = True
) -> list[Spec[Any]]:
    """With `writers`, only those of them that have a number of writers, if any has."""
    if writers is not None:
        specs = [with_writers(it, writers) for it in [it for it in specs if it.writers] or specs]
    return [it if symmetry else without_symmetry(it) for it in specs]


def affordable(specs: Sequence[Spec[Any]]) -> tuple[list[str], frozenset[str]]:
    """Of those that have been resized, the scopes to explore and the rules to reach. Empty means all."""
    resized = [it.writers for it in specs if it.writers and it.writers.count]
    return [name for it in resized for name in it.scopes], frozenset(
        rule for it in resized for rule in it.rules
    )
