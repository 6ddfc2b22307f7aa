"""What `--writers N` does to the authority's scopes."""

from itertools import cycle
from string import ascii_uppercase as names

from attrs import evolve

from onceward.adapters.authority.scopes import HEADLINE_RACES
from onceward.adapters.authority.symmetry import Symmetry
from onceward.model.authority.actions import Scope
from onceward.model.authority.values import Table
from onceward.spec import Writers


def _with_writers(scope: Scope, count: int) -> Scope:
    """The writers take the scope's menus in turn, and begin again when there are more writers than menus."""
    if count > len(names):
        raise ValueError(f"there can be at most {len(names)} writers")
    return evolve(scope, menus=Table(zip(names[:count], cycle(scope.menus.values()))))


WRITERS = Writers(
    _with_writers,
    scopes=tuple(it.name for it in HEADLINE_RACES),
    rules=("CAS-1", "PERMIT-1", "JOURNAL-1", "CARRY-1"),
    symmetry=Symmetry,
    told_apart_by=(*names, "serial"),
)
