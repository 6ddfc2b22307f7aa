"""What `status` shows, and offers."""

from onceward.model.authority.state import UNRESOLVED, EffectView, Entry, NodeView, Subject, View
from onceward.model.authority.transitions import budgets, lifecycle
from onceward.model.authority.values import Table

# What may be offered, best first. Within a rank, offers go by node, then effect, then name.
RANKS = ["recover repair", "start", "perform", "complete", "fail", "replan", "escalate", "decide", "stop"]
RANK_OF = {name: rank for rank, names in enumerate(RANKS) for name in names.split()}


def offers(subject: Subject) -> list[tuple[str, str, str]]:
    """Each is an operation, a node and an effect (LIFE-3, PERMIT-5)."""
    if subject.ended:
        return []
    found = [("escalate", "", ""), ("stop", "", "")]
    for name, node in subject.nodes.items():
        if not node.ticket:
            found += [("decide", name, effect_id) for effect_id in subject.entries(name, *UNRESOLVED)]
            found += [(move, name, "") for move in RANK_OF if _can_move(subject, name, move)]
    return sorted(found, key=lambda offer: (RANK_OF[offer[0]], offer[1], offer[2], offer[0]))


def _can_move(subject: Subject, name: str, move: str) -> bool:
    if move not in lifecycle.MOVES or lifecycle.check_move(subject.nodes[name], move):
        return False
    if subject.entries(name, "unknown"):
        return False
    match move:
        case "start" | "recover":
            return not budgets.exhausted(subject, name)
        case "perform" | "repair":
            return not budgets.afford(subject, name, [])
        case "complete":
            return not (subject.entries(name, "started") or budgets.exhausted(subject, name, settling=True))
    return True


def view(subject: Subject) -> View:
    nodes = subject.nodes.items()
    phases = {name: "interrupted" if subject.entries(name, "unknown") else it.phase for name, it in nodes}
    return View(
        offers=tuple(offers(subject)),
        phases=Table(phases),
        limits=Table({"": subject.limits, **{name: node.limits for name, node in nodes}}),
        used=Table({"": subject.used, **{name: node.used for name, node in nodes}}),
        held=Table({"": subject.held(), **{name: subject.held(name) for name in subject.nodes}}),
        carry=Table({name: node.carry for name, node in nodes}),
        statuses=Table({effect_id: entry.status for effect_id, entry in subject.journal.items()}),
        nodes=Table({name: _node_view(subject, name) for name in subject.nodes}),
        effects=Table({effect_id: _effect_view(entry) for effect_id, entry in subject.journal.items()}),
    )


def _node_view(subject: Subject, name: str) -> NodeView:
    node, refusal = subject.nodes[name], budgets.exhausted(subject, name)
    return NodeView(node.causes, refusal.dimension if refusal else None, bool(node.ticket))


def _effect_view(it: Entry) -> EffectView:
    kind, payload = it.work
    shown = payload if it.status in UNRESOLVED else None
    return EffectView(
        it.node, kind, it.effect_class, shown, it.value, it.zero_delta, it.flagged, it.compensation
    )
