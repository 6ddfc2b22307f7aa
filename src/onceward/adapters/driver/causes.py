"""The model's refusals are bare codes. This is what the message of each must name (WHY-1)."""

from onceward.adapters.driver.envelopes import OPERATION, TOOL_NAMES, effect_id
from onceward.adapters.driver.observe import lifecycle_after
from onceward.adapters.phrases import says
from onceward.kernel.driver import Fault
from onceward.model.driver import actions as a
from onceward.model.driver.gate import SYSCALLS
from onceward.model.driver.state import Step
from onceward.model.driver.transaction import sealed


def explains(fault: Fault, step: Step) -> bool:
    named = any(says(fault.message, tuple(map(str, words))) for words in _must_name(step))
    return named and fault.retryable is (fault.code == "checkpoint_required")


def _must_name(step: Step) -> list[tuple[object, ...]]:
    """The message must hold all the words of one of these."""
    op, code = step.was, step.answer.code
    if code == "transaction_conflict":
        return [("poisoned",)] if step.after.poisoned else [("prepared",), ("token",)]
    if not isinstance(step.action, a.Input):
        return [()]
    sent = sealed(op, step.action)
    match code, sent:
        case "operation_mismatch", _:
            return [(OPERATION, "stranger")]
        case "clock_regression", _:
            return [(sent.at, op.clock)]
        case "checkpoint_required", _:
            return [("checkpoint",)]
        case "duplicate_input_conflict", _:
            return [(f"input-{sent.id if sent.id != op.steps else op.steps - 1}",)]
        case "unsupported_effect", _:
            return [(kind,) for kind in op.config.unsupported]
        case "resource_limit_exceeded", _:
            return [(effect.kind,) for effect in op.pending]
        case "invalid_lifecycle", _ if op.terminal:
            return [(lifecycle_after(op.terminal.kind),)]
        case "invalid_lifecycle", _:
            return [(op.phase,), ("resource_quota",), ("compact",)]
        case "invalid_authority", a.ChildDone():
            return [(f"wf-node{sent.node}:attempt:{sent.attempt}",)]
        case "invalid_authority", a.Reply():
            return [("0:once",), *((TOOL_NAMES[tool],) for tool in sent.calls if tool in SYSCALLS)]
        case "unexpected_effect_outcome", a.Resolution(effect=(_, _) as aimed_at):
            kinds = [effect.kind for effect in op.pending if effect.id == aimed_at]
            if not kinds:
                return [(effect_id(aimed_at),), *((f"input-{number}",) for number in range(op.steps))]
            return [("stranger",), ("digest",)] if kinds[0] == a.kind_answered(sent) else [(kinds[0],)]
    return [()]
