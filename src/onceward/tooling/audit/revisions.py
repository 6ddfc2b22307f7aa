"""The revision that a commit should have, by the format that it was written in."""

from onceward.kernel.authority import records
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.state import Head
from onceward.kernel.digests import digest


def head_after(head: Head | None, change: Change) -> Head:
    is_of_format_1 = change.head is not None and change.head.state_digest
    return _in_format_1(head, change) if is_of_format_1 else records.next_head(head, change)


def _in_format_1(head: Head | None, change: Change) -> Head:
    commits, state, root = (
        (head.commits + 1, head.state_digest, head.root_digest) if head else (0, None, None)
    )
    state = digest(state, change.charter, change.plans, change.nodes, change.used, change.ended)
    root = digest(root, change.commit)
    revision = digest(commits, state, digest(change.previous, change.entries), root)
    return Head(commits, revision.hex(), state, root)
