"""The lifecycle and the canon: how a node may move, that work ends, and who may say what a change is."""

from onceward.model.authority.actions import Issue, Look, Run
from onceward.model.authority.rules.step import CHANGES, WRITES, Step, rule
from onceward.model.authority.state import UNRESOLVED, Operation, Subject
from onceward.model.authority.transitions.budgets import exhausted
from onceward.model.authority.transitions.canon import FIELDS
from onceward.model.authority.transitions.lifecycle import ALLOWLIST, FINISHED, MOVES, RECOVERIES


@rule(
    "a permit is asked for after the end",
    lambda step: step.answer.code == "subject-ended",
    on=(*CHANGES, Issue),
)
def the_end_is_final(step: Step) -> bool:
    """LIFE-1: An ended subject never commits again.

    `stop` is the operator's last word, and a finished subject's record must not change under its readers.
    """
    permitted = step.answer.committed or step.answer.outcome == "permitted"
    return not step.old.ended or (step.new.ended and not permitted)


@rule(
    "a recovery is refused for its cause",
    lambda step: step.answer.code == "unallowlisted-recovery-transition",
    on=(*WRITES, Issue),
)
def recovery_follows_the_allowlist(step: Step) -> bool:
    """LIFE-2: Recovery follows the allowlist on every path.

    Only a failure with no known cause is worth simply retrying, only a code defect can be repaired, and
    nothing may be built on an effect that may or may not have happened.
    """
    if step.operation.name not in RECOVERIES or step.recorded or not step.went_ahead:
        return True
    causes = step.old.nodes[step.operation.node].causes
    tolerated = {"recover": set(), "repair": {"code_defect"}, "replan": set(ALLOWLIST) - {"ambiguous_effect"}}
    return causes <= tolerated[step.operation.name]


@rule(
    "only ending remains, with a node unfinished",
    lambda step: (
        step.answer.view
        and len(step.answer.view.offers) == 2
        and not any(node.ticket for node in step.old.nodes.values())
    ),
    on=(Look, Issue),
)
def never_stuck(step: Step) -> bool:
    """LIFE-3: No state is stuck. The subject can always be ended, and with no live ticket each
    unfinished node has a way on, or a stated reason (exhausted, its cause) why only ending remains.

    A kernel that refused everything would keep every other rule.
    """
    subject = step.old
    if subject.ended:
        return True
    if not step.answer.view:
        return step.operation not in (Operation("stop"), Operation("escalate")) or step.went_ahead
    offers = step.answer.view.offers
    can_end = {("stop", ""), ("escalate", "")} <= {(operation, node) for operation, node, _ in offers}
    with_a_way_on = {node for _, node, _ in offers}
    idle = [name for name, node in subject.nodes.items() if not node.ticket]
    return can_end and all(name in with_a_way_on or is_at_rest(subject, name) for name in idle)


def is_at_rest(subject: Subject, name: str) -> bool:
    """It has nothing in doubt, and is finished or has a stated reason."""
    node = subject.nodes[name]
    has_a_reason = exhausted(subject, name) is not None or "ambiguous_effect" in node.causes
    return not subject.entries(name, *UNRESOLVED) and (node.phase in FINISHED or has_a_reason)


@rule(
    "a node that has recovered cannot start again, for want of turns",
    lambda step: (
        step.operation.name == "start"
        and step.answer.dimension == "turns"
        and step.old.nodes[step.operation.node].charged["turns"]
    ),
    on=(*WRITES, Issue),
)
def every_loop_ends(step: Step) -> bool:
    """LIFE-4: Every loop of failure and recovery ends: it spends something that is never refilled.

    There are two loops. Going round through `start` costs a turn, and with none left a start may only
    settle work that is already paid for. A repair that leaves its node failed costs an attempt.
    """
    if not (step.answer.committed and step.operation.name in ("start", "repair")):
        return True
    old, new = step.old.nodes[step.operation.node], step.new.nodes[step.operation.node]
    if step.operation.name == "repair":
        cost_an_attempt = step.new.used["effect_attempts"] > step.old.used["effect_attempts"]
        return new.phase != "failed" or cost_an_attempt or old.failure is not None or new.breached
    limit = old.limits["turns"]
    had_a_turn = limit is None or old.used["turns"] < limit
    settling = bool(step.recorded or old.new_results or old.failure)
    return new.used["turns"] > old.used["turns"] and (had_a_turn or settling)


@rule(
    "the last node completes, and the subject ends",
    lambda step: step.operation.name == "complete" and step.answer.outcome == "terminal",
    on=WRITES,
)
def phases_follow_the_table(step: Step) -> bool:
    """LIFE-5: A node moves only along the lifecycle, and completes only with no effect in doubt. The
    subject ends by `stop` or `escalate`, or when every node is finished and no effect is in doubt.

    "Completed" has to mean that the work was started, and that nothing about it is open.
    """
    name, subject = step.operation.name, step.new
    open_effects = {entry.node for entry in subject.journal.values() if entry.status in UNRESOLVED}
    if step.answer.committed and name in MOVES:
        old, new = step.old.nodes[step.operation.node], subject.nodes[step.operation.node]
        sources, target = MOVES[name]
        if old.phase not in sources or new.phase != ("failed" if step.answer.code else target):
            return False
        if new.phase == "completed" and (old.phase != "started" or step.operation.node in open_effects):
            return False
    finished = not open_effects and all(node.phase in FINISHED for node in subject.nodes.values())
    stopped = step.answer.committed and name in ("stop", "escalate")
    return subject.ended == (step.old.ended or finished or stopped)


@rule(
    "a graph agrees with OpenSpec but comes from another candidate",
    lambda step: step.answer.code == "graph-ir-unreconciled",
    on=(Issue, Run),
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
        "approval" in dict(step.operation.claimed) and step.answer.code == "adapter-claim-override-rejected"
    ),
    on=(Issue, Run),
)
def claims_only_repeat(step: Step) -> bool:
    """CANON-2: An adapter's claim may repeat those fields and `approval`, but never set or change them.

    Otherwise any adapter could approve its own work.
    """
    guarded = {item for item in step.operation.claimed if item[0] in FIELDS or item[0] == "approval"}
    return not step.went_ahead or guarded <= set(step.old.canon.openspec.items())


@rule(
    "a required field is mentioned only in prose",
    lambda step: step.answer.code == "missing-structured-authority-field",
    on=(Issue, Run),
)
def prose_is_not_authority(step: Step) -> bool:
    """CANON-3: A missing structured field is refused, never read from prose.

    "Not yet approved" contains the word "approved".
    """
    return not step.went_ahead or all(field in step.old.canon.openspec for field in step.operation.requires)
