"""The canon: OpenSpec and Git say what a change is. Nothing derived from them may say otherwise."""

from onceward.model.authority.actions import Issue, Run
from onceward.model.authority.state import Canon, Graph, Operation, Refusal
from onceward.model.authority.steps import Step, rule

FIELDS = ("status", "change", "owner", "candidate_id")


def check(canon: Canon, operation: Operation) -> Refusal | None:
    """Hold all that comes with an operation against the canon (CANON-2, CANON-3)."""
    if operation.graph and (refusal := _check_graph(canon, operation.graph)):
        return refusal
    for field, claimed in _claimed(operation):
        if field in (*FIELDS, "approval") and claimed != canon.openspec.get(field):
            return Refusal("adapter-claim-override-rejected")
    for field in operation.requires:
        if field not in canon.openspec:
            return Refusal("missing-structured-authority-field")
    return None


def _claimed(operation: Operation) -> list[tuple[str, str]]:
    return [item for claim in operation.claims for item in claim.items()]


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


@rule(
    "a graph agrees with OpenSpec but comes from another candidate",
    lambda step: step.answer.code == "graph-ir-unreconciled",
    on=(Issue, Run),
    answers_for=(
        "missing-openspec-authority",
        "graph-ir-override-rejected",
        "graph-ir-unreconciled",
        "canon",
    ),
)
def graphs_follow_the_canon(step: Step) -> bool:
    """CANON-1: A graph must agree with OpenSpec on status, change, owner and candidate, each present on
    both sides or on neither, and must be derived from OpenSpec's candidate and from Git's, if given.

    A graph is a projection. One that is stale or edited must not become the truth by being run.
    """
    graph, (openspec, git_candidate) = step.operation.graph, step.old.canon
    if not (graph and step.went_ahead):
        return True
    theirs, ours = ({field: it[field] for field in FIELDS if field in it} for it in (graph.fields, openspec))
    candidates = {graph.candidate_id, openspec.get("candidate_id"), git_candidate or graph.candidate_id}
    derived = graph.source in ("openspec", "git", "openspec/git") and len(candidates) == 1
    return theirs == ours and derived and None not in candidates


@rule(
    "an adapter claims an approval that OpenSpec does not hold",
    lambda step: (
        "approval" in dict(_claimed(step.operation)) and step.answer.code == "adapter-claim-override-rejected"
    ),
    on=(Issue, Run),
    answers_for=("adapter-claim-override-rejected",),
)
def claims_only_repeat(step: Step) -> bool:
    """CANON-2: An adapter's claim may repeat those fields and `approval`, but never set or change them.

    Otherwise any adapter could approve its own work.
    """
    if not (step.operation.claims and step.went_ahead):
        return True
    guarded = {item for item in _claimed(step.operation) if item[0] in FIELDS or item[0] == "approval"}
    return guarded <= set(step.old.canon.openspec.items())


@rule(
    "a required field is mentioned only in prose",
    lambda step: step.answer.code == "missing-structured-authority-field",
    on=(Issue, Run),
    answers_for=("missing-structured-authority-field",),
)
def prose_is_not_authority(step: Step) -> bool:
    """CANON-3: A missing structured field is refused, never read from prose.

    "Not yet approved" contains the word "approved".
    """
    required = step.operation.requires
    return not (required and step.went_ahead) or set(required) <= set(step.old.canon.openspec)
