"""The authority runtime's state diagrams: what to follow, and what to call each change."""

from onceward.model.authority import Step
from onceward.model.authority.actions import Crash, Disconnect
from onceward.spec.declarations import Lifecycle


def _what_moved_the_node(step: Step, node: str) -> str:
    by_fail = (step.operation.name, step.operation.node) == ("fail", node)
    if step.new.nodes[node].phase == "failed" and not by_fail:
        return "a commit that applies a journalled failure"
    return step.operation.name


def _what_moved_the_entry(step: Step, effect_id: str) -> str:
    if type(step.action) in (Crash, Disconnect):
        return "its writer crashes" if type(step.action) is Crash else "its writer loses its lock"
    for call, report in step.recorded:
        if call.effect.id == effect_id:
            source = "probe" if call.verb == "probe" else "executor"
            late = step.old.nodes[step.operation.node].ticket != step.writer
            return f"{'a late' if late else 'the'} {source} ({report.kind})"
    if step.operation.name == "decide":
        return f"decide ({'happened' if step.operation.happened else 'did not happen'})"
    return "the effect before it reports" if step.recorded else "a claim"


LIFECYCLES = (
    Lifecycle(
        "Nodes",
        "A node's phase, as committed.",
        lambda world: {name: node.phase for name, node in world.subject.nodes.items()},
        _what_moved_the_node,
    ),
    Lifecycle(
        "Journal entries",
        "An effect's status, from one durable write to the next. One in doubt is started or unknown.",
        lambda world: {name: entry.status for name, entry in world.subject.journal.items()},
        _what_moved_the_entry,
    ),
)
