"""The model takes a digest to be the value itself. That is sound only if each covers all that it should."""

from collections.abc import Iterator

from msgspec.structs import replace

from onceward.kernel.authority import records
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.requests import Effect, Operation, parse_subject
from onceward.kernel.authority.state import Head


def check_revision(before: Head, change: Change) -> None:
    """Changing any one thing that goes into a commit must change its revision (CAS-2, CAS-3)."""
    other = "something else"
    heads = [replace(before, commits=before.commits + 1)]
    heads += [replace(before, **{name: other}) for name in ("state_digest", "root_digest")]
    fields = ("previous", "entries", "charter", "plans", "nodes", "used", "ended", "commit")
    variants = [
        (before, change),
        *((it, change) for it in heads),
        *((before, replace(change, **{it: other})) for it in fields),
    ]
    _check_distinct("revisions", [records.next_head(*variant).revision for variant in variants])


def check_permit_digests() -> None:
    """PERMIT-3."""
    _check_distinct("policies", [parse_subject(*plan)[0].policy for plan in _plans()])
    scopes = [("a", {"node_ids": ["a"]}), ("b", {"node_ids": ["a"]}), ("a", {"node_ids": ["b"]})]
    repairs = [
        Operation("repair", node=node, effects=[Effect("x", "work")], scope=scope) for node, scope in scopes
    ]
    _check_distinct("scopes", [repair.scope_digest for repair in repairs])


def _plans() -> Iterator[tuple[object, object, object, object]]:
    yield "s", {"a": {}}, None, None
    yield "t", {"a": {}}, None, None
    yield "s", {"a": {"turns": 1}}, None, None
    yield "s", {"a": {}}, {"tokens": 1}, None
    yield "s", {"a": {}}, None, {"git_candidate": "7"}


def _check_distinct(what: str, digests: list[str]) -> None:
    if len(set(digests)) < len(digests):
        raise AssertionError(f"two different {what} have one digest")
