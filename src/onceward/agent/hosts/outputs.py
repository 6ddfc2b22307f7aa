"""Holds an agent's final answer to its `output_type` (SHAPE-1)."""

import json
from typing import TYPE_CHECKING

from attrs import evolve

from onceward.agent.definition import Definition
from onceward.agent.hosts.pending import MISMATCH, Pending
from onceward.agent.log.notes import Output, output_key
from onceward.agent.log.transaction import ROOT, RunTransaction
from onceward.agent.outcomes import Outcome, last_reply
from onceward.kernel.driver.wire.outcomes import EffectFailure

if TYPE_CHECKING:
    from onceward.agent.tools.output import OutputType

RETRIES = 3


def declared(hint: object) -> "OutputType":
    from onceward.agent.tools.output import OutputType  # It loads pydantic.

    return OutputType(hint)


def ends_the_agent(pending: Pending, text: str, *, goes_on: bool) -> bool:
    """Judges a reply, unless the agent `goes_on` after it. A wrong one is sent back, up to a point."""
    wanted, state = pending.definition.output_type, pending.state
    if wanted is None or (goes_on and not state.progress.closing):
        return False
    text = last_reply(state) + text if state.progress.continuations else text
    key = output_key(pending.operation_id)
    wrong = earlier.wrong if (earlier := pending.run.noted(key, Output)) else 0
    try:
        pending.run.note(Output(wrong, json.dumps(wanted.read(text))), [key])
    except ValueError as error:
        is_the_last = wrong == RETRIES or state.progress.closing is not None
        pending.run.note(
            Output(wrong + 1, problem=str(error), last_words=text if is_the_last else None), [key]
        )
        if is_the_last:
            pending.fail(EffectFailure("protocol_error", "the answer is not of the output type"))
            return True
        pending.tell(f"Your answer does not fit its JSON Schema: {error}. Answer again, with only JSON.")
    return False


def is_wrong(pending: Pending) -> bool:
    noted = pending.definition.output_type and pending.run.noted(output_key(pending.operation_id), Output)
    return bool(noted and noted.problem)


def was_sent_back(run: RunTransaction, operation_id: str) -> bool:
    """Of its latest answer. The last wrong one is not, and stays as the run's `text`."""
    noted = run.noted(output_key(operation_id), Output)
    return bool(noted and noted.problem and noted.last_words is None)


def typed(run: RunTransaction, definition: Definition, outcome: Outcome) -> Outcome:
    """With its `output` as the type that today's program declares."""
    if (wanted := definition.output_type) is None or outcome.state != "completed":
        return outcome
    try:
        noted = run.noted(output_key(ROOT), Output)
        value = outcome.output if noted and not noted.problem else wanted.read(outcome.text or "")
        return evolve(outcome, output=wanted.build(value))
    except ValueError as error:
        problem = str(error).partition(". Send")[0]
        return evolve(outcome, code=MISMATCH, detail=f"its answer is not of today's output_type: {problem}")
