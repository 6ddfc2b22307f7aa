"""Saves a book, and touches nothing that an earlier book did not write."""

from collections.abc import Mapping
from pathlib import Path

MANIFEST = ".onceward-book"  # The pages that the book wrote, one a line.
_MARK_BEGINS = "<!-- Written by `onceward book --markdown"
MARKDOWN_MARK = _MARK_BEGINS + "`. Edit the model, not this file. -->"


def objection_to_folder(folder: Path) -> str | None:
    """Why a book may not be saved there. Raises OSError if the folder cannot be read."""
    if folder.exists() and not folder.is_dir():
        return "it is not a folder"
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).is_file():
        return "it is not empty, and is not a book"
    return None


def save_site(pages: Mapping[str, str], folder: Path) -> None:
    """The old pages go first, so that an interrupted save never leaves an old verdict beside a new one."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest, inside = folder / MANIFEST, folder.resolve()
    for name in (
        manifest.read_text(encoding="utf-8", errors="replace").splitlines() if manifest.exists() else ()
    ):
        old = folder / name
        if old.suffix == ".html" and old.is_file() and old.resolve().is_relative_to(inside):
            old.unlink()
    manifest.write_text("".join(f"{name}\n" for name in pages), encoding="utf-8")
    for name, text in pages.items():
        save_file(text, folder / name)


def objection_to_file(file: Path) -> str | None:
    """Likewise, for the book as Markdown."""
    if not file.exists():
        return None
    if not file.is_file():
        return "it is not a file"
    with file.open("rb") as opened:
        start = opened.read(len(_MARK_BEGINS))
    return None if start in (b"", _MARK_BEGINS.encode()) else "it is not a book"


def save_file(text: str, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
