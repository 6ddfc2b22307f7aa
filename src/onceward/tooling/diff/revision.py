"""A repository's files as they were at a git revision."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple


class RevisionError(Exception):
    """The earlier model cannot be had."""


class Revision(NamedTuple):
    ref: str
    root: Path  # Of the working tree.
    folder: Path  # Where the same files are, as they were.

    def then(self, path: Path) -> Path:
        """A path outside the repository has no other version."""
        return self.folder / path.relative_to(self.root) if path.is_relative_to(self.root) else path


def check_out(near: Path, ref: str, scratch: Path) -> Revision:
    """Of the repository that holds the folder `near`, whose index and working tree are not touched."""
    root = Path(git(near, f"{near} is not in a git repository", "rev-parse", "--show-toplevel")).resolve()
    unknown = f"there is no revision {ref!r} in {root}"
    named = git(root, unknown, "rev-parse", "--verify", "--quiet", "--end-of-options", ref)
    folder, index = scratch.resolve() / "tree", {"GIT_INDEX_FILE": str(scratch / "index")}
    folder.mkdir()
    git(root, f"cannot read {ref!r}", "read-tree", "--end-of-options", named, **index)
    git(root, f"cannot read {ref!r}", "checkout-index", "--all", f"--prefix={folder}/", **index)
    return Revision(ref, root, folder)


def git(folder: Path, complaint: str, *arguments: str, **environment: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], env=os.environ | environment, capture_output=True, check=False
        )
    except OSError as error:
        raise RevisionError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise RevisionError(f"{complaint} ({reason})" if reason else complaint)
    return os.fsdecode(done.stdout).removesuffix("\n")
