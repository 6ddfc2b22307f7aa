"""The faults that are listed in `specs/faults`, each as edits to the source."""

import json
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from attrs import asdict, astuple, evolve, field, frozen

from onceward.spec.plain import from_plain
from onceward.tooling.mutants.anchors import Anchor, Placed, anchors_of, place
from onceward.tooling.mutants.canonical import Tree
from onceward.tooling.traceability import PACKAGE

EPISODES = "specs/faults/episodes"
ANCHORS = "specs/faults/anchors.json"
SCOPES = "specs/faults/scopes.json"

_tree = cache(Tree)


class CannotPlantError(Exception):
    """A fault no longer applies to the source."""


@frozen
class Edit:
    file: str  # Within the package.
    old: str
    new: str


@frozen
class Mutant:
    title: str
    edit: tuple[Edit, ...]
    number: int | None = None
    rule: str | None = None  # The rule that should catch it.
    caught_by: str | None = None  # A check of `conform`, for a fault in code that `check` does not run.
    anchors: tuple[Anchor, ...] = field(default=(), eq=False, repr=False)

    @property
    def is_in_model(self) -> bool:
        return all(it.file.startswith("model/") for it in self.edit)

    @property
    def is_in_core(self) -> bool:
        return all(it.file == "model/core.py" for it in self.edit)

    @property
    def episode(self) -> Path:
        """Where an episode of the simulation that shows it is kept, if one is."""
        return PACKAGE / EPISODES / f"{re.sub('[^a-z0-9]+', '-', self.title.lower())}.yaml"

    @property
    def key(self) -> str:
        """Of its anchors, which say nothing of a fault whose edits have since been rewritten."""
        return sha256(json.dumps([astuple(it) for it in self.edit]).encode()).hexdigest()[:12]

    def sources(self, package: Path = PACKAGE) -> dict[str, str]:
        """Each file that it touches, as it would then read.

        Anchors come first: `old` may still be there when a name that only `new` uses has changed.
        """
        if (placed := self.placed(package)) is None:
            return self.as_written(package)
        if placed.is_unmoved:
            with suppress(CannotPlantError):
                return self.as_written(package)  # That keeps the comments and the line numbers.
        return placed.sources

    def placed(self, package: Path = PACKAGE) -> Placed | None:
        try:
            return place(self.anchors, _tree(package)) if self.anchors else None
        except SyntaxError:  # In some file of the package, which need not be the fault's.
            return None

    def as_written(self, package: Path = PACKAGE) -> dict[str, str]:
        texts: dict[str, str] = {}
        for edit in self.edit:
            if not (package / edit.file).is_file():
                raise CannotPlantError(f"there is no {edit.file}")
            text = texts.get(edit.file) or (package / edit.file).read_text(encoding="utf-8")
            if (count := text.count(edit.old)) != 1:
                raise CannotPlantError(f"{edit.file} has {edit.old.strip()[:60]!r} {count} times, not once")
            texts[edit.file] = text.replace(edit.old, edit.new)
        return texts

    def anchored(self, package: Path = PACKAGE) -> "Mutant":
        """Anchored to today's code. One whose edits are in older words keeps the anchors that place it."""
        if (placed := self.placed(package)) and self.sources(package) == placed.sources:
            return self
        try:
            anchors = anchors_of(self.as_written(package), _tree(package))
        except SyntaxError as error:
            raise CannotPlantError(f"it does not parse: {error.msg}") from None
        if not anchors:
            raise CannotPlantError("it changes no code")
        return evolve(self, anchors=anchors)


@frozen
class _Catalogue:
    fault: tuple[Mutant, ...]


def listed(*, in_model: bool) -> list[Mutant]:
    """Those that the check must catch."""
    chosen = [it for it in every_fault() if it.is_in_model == in_model and not it.caught_by]
    return sorted(chosen, key=lambda mutant: mutant.number or 1000)


def every_fault() -> list[Mutant]:
    """Raises ValueError if a catalogue cannot be read."""
    return [it for path in sorted((PACKAGE / "specs/faults").glob("*.toml")) for it in _read(path)]


def _read(path: Path) -> list[Mutant]:
    try:
        mutants = from_plain(tomllib.loads(path.read_text(encoding="utf-8-sig")), _Catalogue).fault
    except ValueError as error:
        raise ValueError(f"specs/faults/{path.name}: {error}") from None
    return [evolve(it, anchors=_saved_anchors().get(it.key, ())) for it in mutants]


@cache
def _saved_anchors() -> dict[str, tuple[Anchor, ...]]:
    try:
        saved = json.loads((PACKAGE / ANCHORS).read_text(encoding="utf-8"))
        return {key: from_plain(it, tuple[Anchor, ...]) for key, it in saved.items()}
    except FileNotFoundError:
        return {}
    except (ValueError, AttributeError) as error:
        raise ValueError(f"{ANCHORS}: {error}; restore it, or delete it and anchor again") from None


def save_anchors(mutants: Iterable[Mutant]) -> None:
    """A line for each fault, so that two changes to different faults merge."""
    anchors = {it.key: [asdict(anchor) for anchor in it.anchors] for it in mutants if it.anchors}
    lines = [f'"{key}": {json.dumps(anchors[key])}' for key in sorted(anchors)]
    (PACKAGE / ANCHORS).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def recorded_scopes() -> dict[str, str]:
    """By title: the scope or workload in which the check last caught each fault that has no episode."""
    scopes: dict[str, str] = json.loads((PACKAGE / SCOPES).read_text(encoding="utf-8"))
    return scopes


def record_scope(mutant: Mutant, scope: str) -> None:
    known = recorded_scopes() | {mutant.title: scope}
    scopes = {title: known[title] for title in sorted({it.title for it in every_fault()} & known.keys())}
    (PACKAGE / SCOPES).write_text(json.dumps(scopes, indent=0) + "\n", encoding="utf-8")
