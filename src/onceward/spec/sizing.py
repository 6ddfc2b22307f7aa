"""A spec with another number of writers, or with its symmetry turned off."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from onceward.spec.declarations import Spec
from onceward.spec.machine import Machine


def with_writers(spec: Spec[Any], count: int) -> Spec[Any]:
    """Each scope has that many, and those that then have one name are one. Raises ValueError."""
    writers, names = spec.writers, set[str]()
    if writers is None or not spec.scopes:
        raise ValueError(f"{spec.name} has no number of writers to set: that needs `scopes=` and `writers=`")
    if type(count) is not int or count < 1:
        raise ValueError(f"the number of writers is a whole number from 1 up, not {count!r:.60}")

    def resized(scopes: Sequence[Any]) -> list[Any]:
        machines = [Machine(spec, writers.resize(it, count)) for it in scopes]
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


def adjusted(spec: Spec[Any], writers: int | None = None, symmetry: bool = True) -> Spec[Any]:
    spec = spec if writers is None else with_writers(spec, writers)
    return spec if symmetry else without_symmetry(spec)
