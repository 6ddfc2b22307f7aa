"""When a check ran, and on which commit."""

from datetime import UTC, datetime
from pathlib import Path

from attrs import frozen

from onceward.tooling.diff.revision import RevisionError, git


@frozen
class Provenance:
    began: datetime
    commit: str | None = None  # None if git does not track the model.
    is_edited: bool = False  # Tracked files differ from that commit.


def provenance_of(file: Path) -> Provenance:
    """Of a check that begins now, on the model that has this file."""
    now, file = datetime.now(UTC), file.resolve()
    try:
        # A package that is installed inside some repository is not that repository's.
        git(file.parent, "", "ls-files", "--error-unmatch", "--", file.name, GIT_LITERAL_PATHSPECS="1")
        commit = git(file.parent, "", "rev-parse", "--verify", "HEAD")
        edits = git(file.parent, "", "status", "--porcelain", "--untracked-files=no", GIT_OPTIONAL_LOCKS="0")
    except RevisionError:
        return Provenance(now)
    return Provenance(now, commit, bool(edits))
