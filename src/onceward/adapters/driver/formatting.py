"""A step of the driver in plain words."""

from attrs import evolve

from onceward.model.driver import Step, actions
from onceward.model.driver.state import Answer, Effect, State
from onceward.spec.values import show

DEEDS: dict[type, str] = {
    actions.Configure: "configures",
    actions.Start: "starts the root",
    actions.Reply: "replies",
    actions.Overflow: "says that the prompt overflows",
    actions.Approval: "answers the approval",
    actions.ToolResults: "returns tool results",
    actions.Launched: "reports on the launches",
    actions.Verdict: "judges the milestone",
    actions.Succeeded: "reports a success",
    actions.Failed: "reports a failure",
    actions.ChildDone: "finishes",
    actions.Signal: "delivers a signal",
    actions.Cancel: "cancels",
    actions.Compact: "forces a compaction",
    actions.SetDeadline: "sets the deadline",
    actions.PatchPolicy: "patches the policy",
    actions.Append: "appends the record",
    actions.Commit: "commits",
    actions.Abort: "aborts",
    actions.NoteCommitted: "notes the step as committed",
    actions.Discard: "discards the staged step",
    actions.Checkpoint: "takes a checkpoint",
    actions.Restart: "crashes and rebuilds",
}
STAGES = {"submit": "", "prepare": ", prepared only", "plan": ", planned only"}


def describe(step: Step) -> tuple[str, str, str]:
    action, who, stage = step.action, "host", ""
    if isinstance(action, actions.Reply | actions.Overflow):
        who = "provider"
    if isinstance(action, actions.ChildDone):
        who, action = f"child {action.node}", evolve(action, node=0)
    if isinstance(action, actions.Input):
        stage, action = STAGES[action.via], evolve(action, via="submit")
    details = show(action).removesuffix("()")
    return (
        who,
        f"{DEEDS.get(type(action), type(action).__name__)} {details}".rstrip() + stage,
        _answer(step.answer),
    )


def stored(state: State) -> dict[str, object]:
    """The installed operation without its bookkeeping, and whether anything is staged."""
    op = state.live.operation
    shown = {**op._asdict(), "pending": tuple(effect.kind for effect in op.pending)}
    shown |= {"staged": state.staged is not None, "poisoned": state.poisoned}
    hidden = ("config", "steps", "batch", "first_node")
    return {name: value for name, value in shown.items() if value and name not in hidden}


def _answer(answer: Answer) -> str:
    if answer.planned is None:
        return f"rejected: {answer.code}" if answer.code else ""
    terminal, effects = answer.planned.terminal, answer.planned.effects
    outcome = f"ends {terminal.kind} ({terminal.reason})" if terminal else ", ".join(map(_effect, effects))
    return f"{answer.status} step {answer.planned.number}: {outcome or 'no effect'}"


def _effect(effect: Effect) -> str:
    if effect.kind == "call_provider":
        return "call_provider" if effect.tools else "call_provider with no tools"
    about = effect.tools or effect.nodes
    return f"{effect.kind} {show(about)}" if about else effect.kind
