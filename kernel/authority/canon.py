"""Checks graphs and adapters' claims against the subject's canon."""

from collections.abc import Mapping
from typing import Any

from onceward.kernel.authority.requests import Request
from onceward.kernel.authority.state import Canon, Refusal
from onceward.kernel.digests import canonical

AUTHORITY_FIELDS = ("status", "change", "owner", "candidate_id")
SOURCES = ("openspec", "git", "openspec/git")


def refusal(canon: Canon, request: Request) -> Refusal | None:
    """CANON-2, CANON-3."""
    if request.graph is not None and (refused := _graph_refusal(canon, request.graph)):
        return refused
    for claim in request.claims:
        for field in (*AUTHORITY_FIELDS, "approval"):
            if field in claim and _differ(claim, canon.openspec, field):
                return Refusal("adapter-claim-override-rejected", f"a claim may not set or change `{field}`")
    for field in request.requires:
        if canon.openspec.get(field) is None:
            return Refusal("missing-structured-authority-field", f"OpenSpec has no field {field!r}")
    return None


def _graph_refusal(canon: Canon, graph: Mapping[str, Any]) -> Refusal | None:
    """CANON-1."""
    if all(canon.openspec.get(field) is None for field in AUTHORITY_FIELDS):
        return Refusal(
            "missing-openspec-authority", "the subject has no OpenSpec fields to check a graph against"
        )
    for field in AUTHORITY_FIELDS:
        if _differ(graph, canon.openspec, field):
            return Refusal("graph-ir-override-rejected", f"the graph and OpenSpec disagree on `{field}`")
    origin = graph.get("derived_from")
    if (
        not isinstance(origin, dict)
        or origin.get("source") not in SOURCES
        or origin.get("candidate_id") is None
    ):
        wanted = f"a `candidate_id` and a `source`, one of {', '.join(SOURCES)}"
        return Refusal("graph-ir-unreconciled", f"the graph needs `derived_from` with {wanted}")
    if _differ(origin, canon.openspec, "candidate_id") or canon.git_candidate not in (
        None,
        origin["candidate_id"],
    ):
        return Refusal("graph-ir-unreconciled", "the graph is derived from another candidate")
    return None


def _differ(one: Mapping[str, Any], other: Mapping[str, Any], field: str) -> bool:
    # As JSON, because Python holds that True == 1.
    return canonical(one.get(field)) != canonical(other.get(field))
