"""Everything that is checked before an operation goes ahead, both when it is permitted and when it is run."""

from onceward.kernel.authority import budgets, canon, inputs, lifecycle
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.paths import first_outside
from onceward.kernel.authority.requests import Request, Work
from onceward.kernel.authority.state import Refusal

_RULING = "`onceward resolve` or the operation `decide`"


def refusal(draft: Draft, request: Request) -> Refusal | None:
    """Nothing but the end of the subject stands in the way of ending it (PERMIT-5, LIFE-3)."""
    if refused := _subject_refusal(draft, request) or canon.refusal(draft.subject.charter.canon, request):
        return refused
    if request.name in lifecycle.ON_THE_SUBJECT:
        return None
    if refused := node_refusal(draft, request):
        return refused
    # With a failure waiting, the commit will do nothing but apply it (EFFECT-3).
    return None if draft.ledger(request.node).failure else work_refusal(draft, request)


def _subject_refusal(draft: Draft, request: Request) -> Refusal | None:
    """LIFE-1."""
    subject = draft.subject
    if draft.ended and request.name != "status":
        return Refusal("subject-ended", f"subject {subject.charter.id!r} has ended ({draft.ended})")
    for name in (request.node, *request.node_limits):
        if name and name not in subject.nodes:
            return Refusal("unknown-node", f"subject {subject.charter.id!r} has no node {name!r}")
    for name in request.nodes:
        if name in subject.nodes:
            return Refusal("node-exists", f"subject {subject.charter.id!r} already has a node {name!r}")
    if len(subject.nodes) + len(request.nodes) > inputs.MAX_NODES:
        return Refusal("limit-exceeded", f"a subject may have at most {inputs.MAX_NODES:,} nodes")
    return budgets.lowering(subject, request) if request.name == "raise-limit" else None


def node_refusal(draft: Draft, request: Request) -> Refusal | None:
    """JOURNAL-3, JOURNAL-4, EFFECT-1, LIFE-5."""
    name, node = request.name, request.node
    if draft.fence(node) is not None and name != "invalidate-node":
        return Refusal("effect-in-flight", f"another run is working on node {node!r}")
    open_entries = draft.open_entries(node)
    if name == "decide":
        if request.effect_id not in open_entries:
            return Refusal(
                "invalid-transition", f"node {node!r} has no effect {request.effect_id!r} in doubt"
            )
        return None
    for effect_id in sorted(open_entries):
        if open_entries[effect_id].status == "unknown":
            return Refusal(
                "reconciliation-required", f"say whether effect {effect_id!r} happened, with {_RULING}"
            )
    state = draft.node(node)
    if not lifecycle.next_phase(state.phase, name):
        return Refusal("invalid-transition", f"cannot {name} node {node!r}, which is {state.phase}")
    if name in lifecycle.RECOVERIES and not lifecycle.may_recover(name, state.causes):
        return Refusal("unallowlisted-recovery-transition", f"cannot {name} after {', '.join(state.causes)}")
    for work in request.effects:
        entry = draft.entry(work.id)
        if entry and (entry.node != node or entry.fingerprint != work.fingerprint):
            return Refusal(
                "effect-id-conflict", f"effect {work.id!r} has had another node, kind, class or payload"
            )
    return None


def work_refusal(draft: Draft, request: Request) -> Refusal | None:
    """New work needs budget. Settling finished work does not (BUDGET-1, LIFE-4)."""
    name, node = request.name, request.node
    if name == "complete":
        if in_doubt := draft.open_entries(node):
            return Refusal(
                "effect-in-doubt", f"run effect {min(in_doubt)!r} again, or rule on it with {_RULING}"
            )
        return budgets.exhaustion(draft, node, settling=True)

    to_run: list[Work] = []
    declared: list[str] = []
    adopted_paths: list[str] = []
    for work in request.effects:
        entry = draft.entry(work.id)
        if entry and entry.status == "completed":
            adopted_paths += entry.paths
        else:
            to_run.append(work)
            declared += work.paths
    if name == "repair" and (refused := _scope_refusal(request, declared + adopted_paths)):
        return refused
    if to_run:
        return budgets.dispatch_refusal(draft, node, to_run) or _declared_path_refusal(draft, node, declared)
    settles_results = request.effects and draft.ledger(node).new_results
    if name == "recover" or (name == "start" and not settles_results):
        return budgets.exhaustion(draft, node)
    return None


def _scope_refusal(request: Request, paths: list[str]) -> Refusal | None:
    if request.scope is None or request.node not in request.scope.node_ids:
        return Refusal(
            "repair-scope-violation", f"a repair needs a scope whose node_ids include {request.node!r}"
        )
    if (path := first_outside(paths, request.scope.allowed_paths)) is not None:
        return Refusal("repair-scope-violation", f"{path!r} is outside the repair's allowed_paths")
    return None


def _declared_path_refusal(draft: Draft, node: str, declared: list[str]) -> Refusal | None:
    path = first_outside(declared, draft.subject.plans[node].allowed_paths)
    return (
        None
        if path is None
        else budgets.path_refusal(f"{path!r} is outside the allowed_paths of node {node!r}")
    )
