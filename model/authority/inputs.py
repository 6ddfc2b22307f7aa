"""Input that is not an operation at all."""

from onceward.model.authority.actions import Mistake
from onceward.model.authority.state import Refusal
from onceward.model.authority.steps import Step, rule

CODES = {
    "wrong-type": "invalid-argument",
    "unknown-dimension": "unknown-dimension",
    "not-json": "not-json",
    "past-a-limit": "limit-exceeded",
    "one-id-twice": "effect-id-conflict",
    "bad-report": "execution-usage-required",  # From an executor. Its effect is left in doubt.
    "bad-probe": "reconciliation-required",
}


def refuse_mistake(how: str) -> Refusal | None:
    """Each kind of mistake has a code of its own (INPUT-1)."""
    return Refusal(CODES[how]) if how in CODES else None


@rule(
    "a payload is something that JSON cannot hold",
    lambda step: step.answer.code == "not-json",
    on=(Mistake,),
    answers_for=("unknown-dimension", "not-json", "limit-exceeded", "unnamed"),
)
def bad_input_is_refused_whole(step: Step) -> bool:
    """INPUT-1: Input of the wrong type, in an unknown dimension, past a limit or beyond what JSON can hold
    is refused by name, before anything is written.

    Coerced input would be a different request from the one that was made, and a half-written one worse.
    """
    return step.did_nothing and (step.answer.outcome == "blocked") == (
        step.action.how != "just-within-limits"
    )
