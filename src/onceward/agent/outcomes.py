"""Where a run stands, worked out from its records alone."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from attrs import Factory, asdict, field, frozen
from attrs.filters import exclude

from onceward.agent.log.notes import Closing, Output, Outputs, closing_key, output_key
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.log.wrapping import newest_first
from onceward.agent.models import Message
from onceward.kernel.authority.dimensions import Shown
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.wire import steps

# `Agent.run` returns one of the first six. An onlooker may also find a run `running`, or `ready` to resume.
State = Literal["completed", "waiting", "blocked", "failed", "cancelled", "queued", "running", "ready"]
CallState = Literal["waiting", "not-started", "running", "unknown", "completed", "failed", "skipped"]

_CUT_OFF = "[Your reply was cut off"
_MAX_REASON = 300
_ENDINGS = {
    "max_turns": "it reached max_turns, and was asked for its final answer",
    "no_progress": "the model kept repeating the same calls",
    "truncated": "its answer was cut off, and so was the rest that it was asked for",
    "context_overflow": "the context does not fit the model, and compaction could free no more",
}


@frozen
class CallStatus:
    """A tool call. An operator names it by `id`, or by the model's `call_id` if no other has had that."""

    id: str
    call_id: str
    tool: str
    arguments: Any
    agent: str  # The path from the root, such as "main/research".
    state: CallState
    result: str | None = None
    error: str | None = None
    flagged: bool = False  # A late result contradicted `resolve`.
    needs_ruling: bool = False  # Other unknown calls are repeated or probed when the run resumes.
    repeats: str | None = None  # The id of an earlier call of this tool with these arguments.


@frozen
class Outcome:
    run_id: str
    state: State
    text: str | None = None
    code: str | None = None  # Why it is not simply completed.
    detail: str | None = None
    calls: Sequence[CallStatus] = ()  # Those of the turns under way, or of those that a cancel cut short.
    outputs: Mapping[str, str] = Factory(dict)  # Of a workflow's nodes that have completed.
    turns: int = 0
    used: Mapping[str, Shown] = Factory(dict)
    limits: Mapping[str, Shown] = Factory(dict)
    unmetered: int = 0  # Model calls whose cost `used` leaves out, or only estimates.
    messages: Sequence[Message] = field(default=(), repr=False, eq=False)
    metadata: Mapping[str, str] = Factory(dict)
    output: Any = None  # Of the agent's `output_type`. `Runs`, which has no types, gives its JSON.
    thread: str | None = None
    behind: str | None = None  # The run of that thread for which it is `queued`.
    agent: str | None = None  # The name of the one that started it.

    @property
    def waiting(self) -> list[CallStatus]:
        return [call for call in self.calls if call.state == "waiting"]

    @property
    def unknown(self) -> list[CallStatus]:
        return [call for call in self.calls if call.state == "unknown"]

    @property
    def in_flight(self) -> list[CallStatus]:
        return [call for call in self.calls if call.state == "running"]

    def to_dict(self) -> dict[str, Any]:
        """As JSON's own types. `messages`, which hold the instructions, are left out."""
        from pydantic_core import to_jsonable_python

        found = asdict(self, filter=exclude("messages", "output"), value_serializer=_as_a_number)
        return found | {"output": to_jsonable_python(self.output, by_alias=True)}


def _as_a_number(owner: object, attribute: object, value: object) -> object:
    return float(value) if isinstance(value, Decimal) else value


class Ending(NamedTuple):
    state: Literal["completed", "failed", "cancelled"]
    text: str | None = None
    code: str | None = None
    detail: str | None = None
    outputs: Mapping[str, str] = {}


def outputs_key(operation_id: str) -> str:
    return f"outputs {operation_id}"


def ending(run: RunTransaction, operation_id: str) -> Ending:
    state = run.state(operation_id)
    match state.head.terminal:
        case steps.AgentTerminal(result=result):
            return _agent_ending(run, operation_id, result)
        case steps.WorkflowTerminal(outcome=outcome):
            noted = run.noted(outputs_key(operation_id), Outputs) or Outputs("", {})
            if outcome.status == "completed":
                return Ending("completed", noted.text, outputs=noted.outputs)
            reasons = "".join(f"{node} failed: {why[:_MAX_REASON]}; " for node, why in noted.errors.items())
            detail = f"{reasons}these nodes did not complete: {', '.join(outcome.failed_nodes)}"
            return Ending(outcome.status, None, "nodes-failed", detail, noted.outputs)
        case steps.FailedTerminal(failure=failure):
            if (output := run.noted(output_key(operation_id), Output)) and output.last_words is not None:
                detail = f"its answer is not of the output_type: {output.problem}"
                return Ending("failed", output.last_words, "invalid-output", detail)
            return Ending("failed", None, failure.code, failure.message)
    return Ending("cancelled", None, "cancelled", "the run was cancelled", rows_of(state, "completed"))


def output_of(run: RunTransaction, operation_id: str) -> Any:
    noted = run.noted(output_key(operation_id), Output)
    return noted and json.loads(noted.value)


def rows_of(state: OperationState, status: str) -> dict[str, str]:
    """The answers, or the errors, of the live workflow's nodes."""
    rows, nodes = state.tasks.rows, state.tasks.nodes
    return {nodes[it].spec.node_id: rows[it].output or "" for it in sorted(rows) if rows[it].status == status}


def _agent_ending(run: RunTransaction, operation_id: str, result: steps.AgentResult) -> Ending:
    state, code = run.state(operation_id), str(result.termination)
    text = None if result.final_message is None else last_reply(state)
    if code == "completed":
        if not state.progress.continuations:  # A whole reply sets it back to none.
            return Ending("completed", text)
        code = "truncated"
    if code == "deadline":  # The only deadline is the one by which the runner asks for a final answer.
        closing = run.noted(closing_key(operation_id), Closing)
        code = closing.code if closing else "max_turns"
    # Milestones that have all passed end a run as completed, so here one has not.
    answered = code == "max_turns" and state.brief.contract_id is None
    return Ending("completed" if answered else "failed", text, code, _ENDINGS[code])


def last_reply(state: OperationState) -> str:
    """The model's last answer, with the parts before it that were cut off and continued."""
    parts, was_continued = [], True
    for entry in newest_first(state):
        if entry.aside:
            was_continued |= entry.turn.content.startswith(_CUT_OFF)
        elif entry.turn.role == "assistant" and was_continued:
            parts.append(entry.turn.content)
            was_continued = False
        else:
            break
    return "".join(reversed(parts))
