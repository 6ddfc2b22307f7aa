"""The kernel's state in the model's terms, and the part of the model's state that it is compared with."""

from collections import namedtuple
from collections.abc import Iterable, Mapping
from itertools import takewhile
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from onceward.adapters.driver import answers
from onceward.adapters.driver.envelopes import ARCHIVE, BODY
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.state import Entry
from onceward.model.driver import state as model
from onceward.spec.reading import whole

# The kernel holds these in another form, so they show only in later answers. So does the journal.
_UNOBSERVED = ("config", "batch", "once_used")
_COMPARED = tuple(name for name in model.Operation._fields if name not in _UNOBSERVED)
_compared_of = attrgetter(*_COMPARED)
Compared: Any = namedtuple("Compared", _COMPARED)  # type: ignore[misc]


class Observed(NamedTuple):
    live: Any  # The compared fields of an operation.
    staged: Any
    tail: int
    poisoned: bool
    # Where the kernel contradicts itself, in detail that the model leaves out. By the rule it breaks.
    contradictions: Mapping[str, str]


def observable(state: model.State) -> Observed:
    live = Compared._make(_compared_of(state.live.operation))
    staged = state.staged and Compared._make(_compared_of(state.staged.operation))
    return Observed(live, staged, state.live.tail, state.poisoned, {})


def with_observed(state: model.State, seen: Observed) -> model.State:
    def filled(head: model.Head, fields: Any) -> model.Head:
        return head._replace(operation=head.operation._replace(**fields._asdict()))

    live = filled(state.live, seen.live)._replace(tail=seen.tail)
    staged = seen.staged and filled(state.staged or state.live, seen.staged)
    return state._replace(live=live, staged=staged, poisoned=seen.poisoned)


def operation(state: OperationState) -> Any:
    head, progress = state.head, state.progress
    archives = sum(handle.payload_ref == ARCHIVE for handle in state.handles.values())
    fields = {
        "steps": head.next_step,
        "clock": head.clock_ms,
        "phase": _phase(head.lifecycle, head.terminal.kind if head.terminal else None),
        "root": head.root_kind,
        "focus": answers.focus(head.focus),
        "pending": tuple([answers.effect(published, state.offered) for published in head.pending]),
        "terminal": answers.terminal(head.terminal),
        "turns": progress.turns,
        "tokens": progress.tokens,
        "deadline": progress.deadline_ms,
        "final": progress.closing,
        "overflows": progress.overflows,
        "truncations": progress.continuations,
        "criteria_checked": progress.criteria_checked,
        "milestones_passed": progress.phases_passed,
        "policy": state.config.governance_policy.default_action if progress.policy_revision else None,
        "revision": progress.policy_revision,
        "repeats": progress.streak,
        "held": answers.tools(state.held),
        "history": _turns(state.history),
        "retrying": progress.awaiting_archive,
        "external": len(state.handles) - archives,
        "loaded": _loaded(state),
        "paged_out": archives > 0,
        "signal_queued": bool(state.queued_signals),
        "signal_unseen": progress.signal_unseen,
        "nodes": tuple([_node(state, number) for number in sorted(state.tasks.nodes)]),
        "first_node": progress.next_node - len(state.tasks.nodes),
        "launches": progress.launched,
    }
    return whole(Compared, **fields)


def _phase(lifecycle: str, terminal_kind: str | None) -> str:
    """A lifecycle that does not fit the terminal is left as it is, and so differs."""
    fitting = "completed" if terminal_kind in ("agent", "workflow") else terminal_kind
    return "ended" if lifecycle == fitting else lifecycle


def _turns(history: Iterable[Entry]) -> tuple[model.Turn, ...]:
    """A result that answers no open call of the reply before it shows as a turn with no calls."""
    turns: list[model.Turn] = []
    unanswered: list[str] = []
    loaded = False
    for entry in history:
        message = entry.turn
        if message.role == "assistant":
            unanswered = [call.call_id for call in message.tool_calls]
            turns.append(whole(model.Turn, calls=len(unanswered), results=0, errors=False, after_load=loaded))
            loaded = False
        elif message.role != "tool":
            unanswered = []  # Providers want results straight after their calls.
            loaded |= _is_a_body(entry)
        elif message.tool_call_id in unanswered:
            unanswered.remove(message.tool_call_id)
            turn = turns[-1]
            turns[-1] = turn._replace(results=turn.results + 1, errors=turn.errors or message.is_error)
        else:
            turns.append(model.Turn(0, 1, message.is_error))
    return tuple(turns)


def _is_a_body(entry: Entry) -> bool:
    return entry.turn.role == "user" and BODY in entry.turn.content


def _loaded(state: OperationState) -> Literal["waiting", "shown"] | None:
    if any(map(_is_a_body, state.inbox)):
        return "waiting"
    since_the_reply = takewhile(lambda entry: entry.turn.role != "assistant", reversed([*state.history]))
    return "shown" if any(map(_is_a_body, since_the_reply)) else None


def _node(state: OperationState, number: int) -> model.Node:
    needs, status = tuple(state.tasks.nodes[number].needs), state.tasks.rows[number].status
    return whole(model.Node, needs=needs, status="waiting" if status == "ready" else status)
