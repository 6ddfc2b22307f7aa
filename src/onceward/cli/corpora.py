"""`--corpus DIR`: opens the folder before a run, and fills it afterwards."""

import sys
from pathlib import Path
from typing import NamedTuple

from onceward.cli.terminal import fail, printable
from onceward.spec.corpus import Corpus
from onceward.spec.plan import Plan
from onceward.spec.report import Report


class Kept(NamedTuple):
    read: int  # Routes.
    saved: int
    unreadable: list[str]  # Files.

    def __str__(self) -> str:
        ignored = f"; unreadable files ignored: {len(self.unreadable)}" * bool(self.unreadable)
        return f"corpus   {self.read:,} routes read, {self.saved:,} saved{ignored}"


def opened(plan: Plan, folder: Path | None) -> Corpus:
    try:
        return Corpus(plan, folder)
    except OSError as error:
        fail(f"cannot keep a corpus in {folder}: {error.strerror}")


def closed(corpus: Corpus, report: Report) -> Kept | None:
    """A run that fails leaves the folder as it was, so that the same command fails in the same way."""
    if corpus.folder is None:
        return None
    saved = 0
    try:
        saved = 0 if report.failure else corpus.save()
    except OSError as error:  # The verdict stands.
        print(printable(f"cannot save the corpus in {corpus.folder}: {error.strerror}"), file=sys.stderr)
    return Kept(corpus.routes_read, saved, [it.name for it in corpus.unreadable])
