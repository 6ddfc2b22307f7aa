"""A step of the authority runtime in plain words."""

from collections.abc import Mapping

from onceward.model.authority import Step, actions
from onceward.model.authority.state import Answer, Call, Operation, Report, World
from onceward.spec.plain import to_plain
from onceward.spec.values import show

# The fields that have words of their own. Any other, such as a new one, is shown by name.
IN_WORDS = {
    "Operation": (
        "name",
        "node",
        "nodes",
        "effects",
        "together",
        "causes",
        "scope",
        "graph",
        "claims",
        "requires",
    ),
    "Effect": ("id", "effect_class", "paths", "reserve", "payload"),
    "RepairScope": ("node_ids", "allowed_paths"),
    "Graph": ("fields", "source", "candidate_id"),
    "NewNode": ("name",),
    "Report": ("kind", "usage", "cause", "paths", "value", "advanced"),
}
TAMPERINGS = {
    "none": "with no permit",
    "forged": "with a forged permit",
    "other-operation": "but presents the permit for another operation",
    "other-arguments": "but changes the arguments",
    "other-scope": "but changes the node",
}


def describe(step: Step) -> tuple[str, str, str]:
    others = _by_name(step.action, "writer", "peer", "how", "operation", "reports")
    return step.writer or "", " ".join([_deed(step), *others]), _answer(step.answer)


def _by_name(record: object, *in_words: str) -> list[str]:
    """Its other fields, unless they are at their defaults."""
    in_words += IN_WORDS.get(type(record).__name__, ())
    return [f"{name} {show(it)}" for name, it in to_plain(record).items() if name not in in_words]


def stored(world: World) -> dict[str, object]:
    """The subject without its bookkeeping."""
    subject = world.subject
    shown: dict[str, object] = {"ended": subject.ended}
    for name, node in subject.nodes.items():
        shown[f"node {name}"] = node.phase
        shown[f"{name}.failure"] = node.failure and node.failure.why.code
        shown |= {
            f"{name}.{field}": getattr(node, field)
            for field in ("causes", "ticket", "breached", "carry", "charged")
        }
    for name, entry in subject.journal.items():
        shown[f"effect {name}"] = entry.status
        shown |= {
            f"{name}.{field}": getattr(entry, field)
            for field in ("hold", "zero_delta", "flagged", "compensation")
        }
    return {name: value for name, value in shown.items() if value}


def _deed(step: Step) -> str:
    operation = _operation(step.operation)
    match step.action:
        case actions.Issue():
            return f"asks for a permit to {operation}"
        case actions.Run():
            return f"tries to {operation}" + (
                "" if step.standing == "fresh" else f" with a {step.standing} permit"
            )
        case actions.Execute(writer, reports):
            attempt = step.before.writers[writer].attempt
            return "; ".join(
                _report(*it) for it in zip(attempt.calls if attempt else (), reports, strict=True)
            )
        case actions.Record():
            return f"records what came of {', '.join(call.effect.id for call, _ in step.recorded)}"
        case actions.Read():
            return "reads the store, ready to write"
        case actions.Share(_, peer):
            return f"takes a copy of {peer}'s permit"
        case actions.Tamper(_, how):
            return f"tries to {operation} {TAMPERINGS[how]}"
        case actions.Mistake(how):
            return f"a caller's input is {how}"
        case actions.Misuse(how):
            return f"the store is misused: {how}"
    return {
        actions.Crash: "crashes",
        actions.Disconnect: "loses its lock, but goes on",
        actions.Restart: "every process restarts",
        actions.Look: "status is asked for",
        actions.Wait: "a year passes",
    }.get(type(step.action), type(step.action).__name__)


def _amounts(amounts: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {amount}" for name, amount in sorted(amounts.items()))


def _operation(operation: Operation) -> str:
    details = [
        " ".join([effect.effect_class, "effect", effect.id, *effect.paths, *_by_name(effect)])
        + (f" reserving {_amounts(effect.reserve)}" if effect.reserve else "")
        + (f" with payload {effect.payload!r}" if effect.payload else "")
        for effect in operation.effects
    ]
    details += operation.causes
    ruling = ("effect_id", "happened") if operation.effect_id else ()
    if ruling:
        details.append(f"{operation.effect_id} {'happened' if operation.happened else 'did not happen'}")
    if operation.together:
        details.append("together")
    if scope := operation.scope:
        details.append(" ".join(["scope", *scope.node_ids, *scope.allowed_paths, *_by_name(scope)]))
    if graph := operation.graph:
        details.append(f"graph of {_amounts(graph.fields)} from {graph.source} {graph.candidate_id}")
        details += _by_name(graph)
    details += [f"claiming {_amounts(claim)}" for claim in operation.claims]
    details += [" ".join([new.name, *_by_name(new)]) for new in operation.nodes]
    details += [f"requiring {field}" for field in operation.requires]
    details += _by_name(operation, *ruling)
    words = f"{operation.name} node {operation.node}" if operation.node else operation.name
    return f"{words} [{', '.join(details)}]" if details else words


def _report(call: Call, report: Report) -> str:
    details = [
        report.kind,
        _amounts(report.usage),
        report.cause,
        *(f"modified {path}" for path in report.paths),
    ]
    details += [
        f"value {report.value!r}" if report.value is not None else None,
        None if report.advanced else "no advance",
        *_by_name(report),
    ]
    return f"{call.verb}s {call.effect.id}: {', '.join(filter(None, details))}"


def _answer(answer: Answer) -> str:
    if answer.view:
        return "offers " + (
            ", ".join(" ".join(filter(None, offer)) for offer in answer.view.offers) or "nothing"
        )
    if answer.calls:
        return "will " + ", ".join(f"{call.verb} {call.effect.id}" for call in answer.calls)
    words: str = "" if answer.outcome == "ok" else answer.outcome
    words += f": {answer.code}" if answer.code else ""
    words += f" ({answer.dimension})" if answer.dimension else ""
    return words + (", committed" if answer.committed else ", replayed" if answer.receipt == "first" else "")
