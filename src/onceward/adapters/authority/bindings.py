"""The model takes a digest to be the value itself. That is sound only if each covers all that it should."""

from collections.abc import Iterator

from msgspec.structs import replace

from onceward.adapters.authority import translate
from onceward.kernel.authority import records
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.requests import Effect, Operation, parse_subject
from onceward.kernel.authority.state import Head
from onceward.model.authority import state as model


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


def check_holds_what_was_given(given: model.Operation) -> None:
    """What an executor reads from an effect is what was permitted (PERMIT-3)."""
    made = translate.operation(given)
    again = Operation(given.name, **translate.arguments(given))
    said: list[object] = [made.name, made.node, len({made, again, Operation("status")})]
    true: list[object] = [given.name, given.node or None, 2]
    for ours, it in zip(made.effects, given.effects, strict=True):
        said += [
            ours.id,
            ours.kind,
            ours.payload,
            ours.effect_class,
            ours.paths,
            ours.reserve,
            ours in {ours},
        ]
        true += [it.id, it.kind, it.payload, it.effect_class, it.paths, translate.amounts(it.reserve), True]
    named = [given.name, *filter(None, [given.node]), *(it.id for it in given.effects)]
    if said != true or not all(repr(name) in repr(made) for name in named) or "None" in repr(made):
        raise AssertionError(f"{made!r} shows {said}, and not {true}")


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
