"""The model takes a digest to be the value itself. That is sound only if each covers all that it should."""

import msgspec
import pytest
from msgspec.structs import replace

from onceward import Effect, Operation, Permit
from onceward.kernel.authority import records
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.requests import parse_subject
from onceward.kernel.authority.state import Head

HEAD, CHANGE = Head(1, "revision"), Change(records.RULES, b"previous")


@pytest.mark.parametrize(
    "field", ["previous", "entries", "charter", "plans", "nodes", "used", "ended", "raised", "commit"]
)
def test_a_revision_binds_each_part_of_its_commit(field):
    """CAS-3."""
    other = replace(CHANGE, **{field: "something else"})
    assert records.next_head(HEAD, other).revision != records.next_head(HEAD, CHANGE).revision


@pytest.mark.parametrize("field", ["commits", "revision"])
def test_a_revision_binds_the_head_before_it(field):
    """CAS-2."""
    other = replace(HEAD, **{field: getattr(HEAD, field) * 2})
    assert records.next_head(other, CHANGE).revision != records.next_head(HEAD, CHANGE).revision


def test_a_policy_binds_the_id_nodes_limits_and_canon():
    """PERMIT-3."""
    subjects = [
        ("s", {"a": {}}, None, None),
        ("t", {"a": {}}, None, None),
        ("s", {"a": {"turns": 1}}, None, None),
        ("s", {"a": {}}, {"tokens": 1}, None),
        ("s", {"a": {}}, None, {"git_candidate": "7"}),
    ]
    assert len({parse_subject(*it)[0].policy for it in subjects}) == len(subjects)


def test_a_scope_binds_the_node_and_the_repairs_own_scope():
    """PERMIT-3."""
    repairs = [
        Operation("repair", node=node, effects=[Effect("x", "work")], scope={"node_ids": [within]})
        for node, within in ("aa", "ba", "ab")
    ]
    assert len({it.scope_digest for it in repairs}) == len(repairs)


def test_an_operation_and_its_effects_hold_what_was_given():
    options = {"effect_class": "pure", "paths": ("src/a.py",), "reserve": {"wall_time_minutes": 0.5}}
    made, again = (Operation("start", node="a", effects=[Effect("x", "k", [1], **options)]) for _ in "12")
    (effect,) = made.effects
    assert (made.name, made.node, effect.id, effect.kind, effect.payload) == ("start", "a", "x", "k", [1])
    assert {name: getattr(effect, name) for name in options} == options
    assert len({made, again, Operation("status")}) == len({effect, *again.effects, Effect("y", "k")}) == 2


def test_a_permit_and_its_receipt_have_their_published_shapes(bench):
    complete = Operation("complete", node="a")
    permit = bench.started().kernel.issue_permit("s", complete)
    assert (permit.schema_version, permit.kind, permit.domain) == (1, "operation-permit/v1", "lifecycle")
    assert (permit.operation, permit.subject_id, permit.budget_ref) == ("complete", "s", "s:a")
    assert permit.single_use is True
    assert Permit.from_json(permit.to_json()) == Permit.from_json(msgspec.to_builtins(permit)) == permit
    receipt = bench.kernel.run(complete, permit).operation_receipt
    assert (receipt.schema_version, receipt.kind) == (1, "operation-receipt/v1")
    assert permit.permit_id in receipt.receipt_id
