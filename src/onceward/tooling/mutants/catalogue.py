"""The faults that are listed in `specs/faults`, each as edits to the source."""

import tomllib
from pathlib import Path

from attrs import frozen

from onceward.spec.plain import from_plain

PACKAGE = Path(__file__).parent.parent.parent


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

    def sources(self) -> dict[str, str]:
        """Each file that it touches, as it would then read."""
        texts: dict[str, str] = {}
        for edit in self.edit:
            if not (PACKAGE / edit.file).is_file():
                raise CannotPlantError(f"there is no {edit.file}")
            text = texts.get(edit.file) or (PACKAGE / edit.file).read_text(encoding="utf-8")
            if (count := text.count(edit.old)) != 1:
                raise CannotPlantError(f"{edit.file} has {edit.old.strip()[:60]!r} {count} times, not once")
            texts[edit.file] = text.replace(edit.old, edit.new)
        return texts


@frozen
class _Catalogue:
    fault: tuple[Mutant, ...]


def listed(*, in_model: bool) -> list[Mutant]:
    """Raises ValueError if a catalogue cannot be read."""
    mutants: list[Mutant] = []
    for path in sorted((PACKAGE / "specs/faults").glob("*.toml")):
        if path.stem.endswith("-model") == in_model:
            try:
                mutants += from_plain(tomllib.loads(path.read_text(encoding="utf-8-sig")), _Catalogue).fault
            except ValueError as error:
                raise ValueError(f"specs/faults/{path.name}: {error}") from None
    return sorted(mutants, key=lambda mutant: mutant.number or 1000)
