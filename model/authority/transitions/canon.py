"""The canon: OpenSpec and Git say what a change is. Nothing derived from them may say otherwise."""

from onceward.model.authority.state import Canon, Graph, Operation, Refusal

FIELDS = ("status", "change", "owner", "candidate_id")


def check(canon: Canon, operation: Operation) -> Refusal | None:
    """Hold all that comes with an operation against the canon (CANON-2, CANON-3)."""
    if operation.graph and (refusal := _check_graph(canon, operation.graph)):
        return refusal
    for field, claimed in operation.claimed:
        if field in (*FIELDS, "approval") and claimed != canon.openspec.get(field):
            return Refusal("adapter-claim-override-rejected")
    for field in operation.requires:
        if field not in canon.openspec:
            return Refusal("missing-structured-authority-field")
    return None


def _check_graph(canon: Canon, graph: Graph) -> Refusal | None:
    """A graph must repeat OpenSpec's fields, and come from its candidate (CANON-1)."""
    if not any(field in canon.openspec for field in FIELDS):
        return Refusal("missing-openspec-authority")
    if any(graph.fields.get(field) != canon.openspec.get(field) for field in FIELDS):
        return Refusal("graph-ir-override-rejected")
    if graph.source not in ("openspec", "git", "openspec/git") or graph.candidate_id is None:
        return Refusal("graph-ir-unreconciled")
    if graph.candidate_id != canon.openspec.get("candidate_id"):
        return Refusal("graph-ir-unreconciled")
    if canon.git_candidate not in (None, graph.candidate_id):
        return Refusal("graph-ir-unreconciled")
    return None
