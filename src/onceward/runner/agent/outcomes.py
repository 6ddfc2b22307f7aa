"""Where a run stands, worked out from its records alone."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from attrs import Factory, field, frozen

from onceward.kernel.driver import OperationState
from onceward.kernel.driver.wire import steps
from onceward.runner.agent.books import Books
from onceward.runner.agent.models import Message
from onceward.runner.agent.notes import Outputs

# `Agent.run` returns one of the first five. An onlooker may also find a run `running`, or `ready` to resume.
State = Literal["completed", "waiting", "blocked", "failed", "cancelled", "running", "ready"]
CallState = Literal["waiting", "not-started", "running", "unknown", "completed", "failed"]

_CUT_OFF = "[Your reply was cut off"
_ENDINGS = {
    "max_turns": "it reached max_turns, and was asked for its final answer",
    "no_progress": "the model kept repeating the same calls",
    "context_overflow": "the context does not fit the model, and compaction could free no more",
}


@frozen
class CallStatus:
    """A tool call. An operator names it by `id`, or by the model's `call_id` if that is unique."""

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


@frozen
class Outcome:
    run_id: str
    state: State
    text: str | None = None
    code: str | None = None  # Why it is not simply completed.
    detail: str | None = None
    calls: Sequence[CallStatus] = ()  # Those of the turns under way, or of those that a cancel cut short.
    outputs: Mapping[str, str] = Factory(dict)  # A workflow's, by node.
    turns: int = 0
    used: Mapping[str, float] = Factory(dict)
    limits: Mapping[str, float] = Factory(dict)
    unmetered: int = 0  # Model calls whose cost `used` leaves out, or only estimates.
    messages: Sequence[Message] = field(default=(), repr=False, eq=False)

    @property
    def waiting(self) -> list[CallStatus]:
        return [call for call in self.calls if call.state == "waiting"]

    @property
    def unknown(self) -> list[CallStatus]:
        return [call for call in self.calls if call.state == "unknown"]

    @property
    def in_flight(self) -> list[CallStatus]:
        return [call for call in self.calls if call.state == "running"]


class Ending(NamedTuple):
    state: Literal["completed", "failed", "cancelled"]
    text: str | None = None
    code: str | None = None
    detail: str | None = None
    outputs: Mapping[str, str] = {}


def outputs_key(operation_id: str) -> str:
    return f"outputs {operation_id}"


def ending(books: Books, operation_id: str) -> Ending:
    state = books.state(operation_id)
    match state.head.terminal:
        case steps.AgentTerminal(result=result):
            return _agent_ending(state, result)
        case steps.WorkflowTerminal(outcome=outcome):
            noted = books.noted(outputs_key(operation_id), Outputs) or Outputs("", {})
            if outcome.status == "completed":
                return Ending("completed", noted.text, outputs=noted.outputs)
            detail = f"these nodes did not complete: {', '.join(outcome.failed_nodes)}"
            return Ending(outcome.status, None, "nodes-failed", detail, noted.outputs)
        case steps.FailedTerminal(failure=failure):
            return Ending("failed", None, failure.code, failure.message)
    return Ending("cancelled", None, "cancelled", "the run was cancelled")


def _agent_ending(state: OperationState, result: steps.AgentResult) -> Ending:
    text = None if result.final_message is None else last_reply(state)
    if result.termination == "completed":
        return Ending("completed", text)
    # The only deadline is the one that ends a model's endless replies without a tool.
    code = "max_turns" if result.termination == "deadline" else result.termination
    # Milestones that have all passed end a run as completed, so here one has not.
    answered = code == "max_turns" and state.brief.contract_id is None
    return Ending("completed" if answered else "failed", text, code, _ENDINGS[code])


def last_reply(state: OperationState) -> str:
    """The model's last answer, with the parts before it that were cut off and continued."""
    entries = list(state.history)
    parts = [entries.pop().turn.content]
    while len(entries) > 1 and entries[-1].aside and entries.pop().turn.content.startswith(_CUT_OFF):
        parts.append(entries.pop().turn.content)
    return "".join(reversed(parts))
