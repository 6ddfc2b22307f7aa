"""Hosts `request_approval`, and holds a batch back until each call that needs it is approved (RUN-2)."""

from collections.abc import Sequence
from typing import Any

from onceward.agent.hosts import edits
from onceward.agent.hosts.paging import READ_RESULT
from onceward.agent.hosts.pending import Pending
from onceward.agent.hosts.repeats import Twins
from onceward.agent.log import batches
from onceward.agent.log.notes import Answer, CallRef, Question
from onceward.agent.log.transaction import RunTransaction, insist
from onceward.agent.log.wrapping import in_order, keeping_order, newest_first, problem_of
from onceward.agent.spans import logger
from onceward.agent.tools.tool import Tool
from onceward.kernel.authority.state import Entry
from onceward.kernel.driver.wire import outcomes, work
from onceward.runner.functions import ToolError

DENIED = "Denied: it was not approved."
NOT_RUN = "Not run, since another call of this reply was {}. Call it again if it is still right."


def host_approval(pending: Pending) -> None:
    """Nothing is claimed until every answer is in."""
    run, calls = pending.run, batches.open_calls(pending.published)
    answers = [run.noted(it.id, Answer) for it in calls]
    for call in (it for it, answer in zip(calls, answers, strict=True) if answer is None):
        if (tool := pending.definition.tools.get(call.tool)) is None:
            pending.lacks(f"the tool {call.tool}, for {call.id}")
        elif batches.question_about(run, pending.state, call) is None:
            _ask(pending, tool, call, call.id, with_defaults(tool, call.arguments))
    if not any(answers):
        _ask_about_the_held(pending, len(calls))
    given = [answer for answer in answers if answer]
    if len(given) < len(answers) or pending.settle_locally() is None:
        return
    for answer in given:
        if answer.reason and not answer.approved:
            pending.tell(f"{answer.tool} ({answer.call_id}) was denied: {answer.reason}")
    insist(pending.resolve(outcomes.ApprovalResult(tuple(it.call_id for it in given if it.approved))))


def _ask_about_the_held(pending: Pending, first: int) -> None:
    """The driver knows no predicates. Their calls are asked about now, so a person is needed only once."""
    for number, call in enumerate(batches.held_calls(pending.state, pending.published, ""), first):
        tool = pending.definition.tools.get(call.tool)
        if tool and callable(tool.approval) and not batches.question_about(pending.run, pending.state, call):
            is_refused = any(it.call_id == call.call_id and problem_of(it) for it in pending.state.held)
            if not is_refused and _needs_approval(pending, tool, call):
                own_id = pending.effect_id(f"ask{number}")
                _ask(pending, tool, call, own_id, with_defaults(tool, call.arguments))


def clear(pending: Pending, batch: Sequence[work.ToolCall], calls: Sequence[CallRef]) -> bool:
    """Whether the batch may go ahead. A predicate, a deploy or an edit may leave something to ask."""
    run, state = pending.run, pending.state
    gated_from_the_start = {rule.tool_pattern for rule in state.config.governance_policy.rules}
    # The driver answers a denied call at once, so only then does a result come before its batch.
    was_denied, is_answered = next(newest_first(state)).turn.role == "tool", True
    unapproved, was_edited = [], False
    for sent, call in zip(batch, calls, strict=True):
        tool = pending.definition.tools.get(call.tool)
        if problem_of(sent) or call.tool == READ_RESULT:
            continue
        question = batches.question_about(run, state, call)
        if question is None and batches.skipped(run, call.id):
            continue  # There is nothing to ask, even if a deploy has gated it since.
        if question or (sent.name not in gated_from_the_start and _needs_approval(pending, tool, call)):
            answer = _answer_to_todays_call(pending, tool, call, question)
            is_answered, was_denied = is_answered and answer is not None, was_denied or answer is False
            was_edited = was_edited or batches.edit_of(run, call.id) is not None
        elif sent.name not in gated_from_the_start and not (tool and tool.effect_class == "pure"):
            unapproved.append(call)
    if (was_denied or was_edited) and is_answered:  # RUN-7.
        for call in unapproved:
            if _is_unstarted(run.entry(call.id)) and not batches.skipped(run, call.id):
                batches.skip(run, call, NOT_RUN.format("denied" if was_denied else "changed by a person"))
    return is_answered


def with_defaults(tool: Tool[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return tool.with_defaults(arguments)
    except ToolError:  # A deploy has changed its parameters. The call will get this error as its result.
        return arguments


def _needs_approval(pending: Pending, tool: Tool[..., Any] | None, call: CallRef) -> bool:
    """A predicate that raises has not let the call through (ASK-4)."""
    if tool is None or not callable(tool.approval):
        return bool(tool and tool.approval)
    if not _is_unstarted(entry := pending.run.entry(call.id)):
        return False
    try:
        arguments = tool.with_defaults(call.arguments) if entry is None else batches.stored_arguments(entry)
        return tool.needs_approval(tool.check(arguments, call.arguments), pending.context(call))
    except Exception as error:
        logger.warning("the approval of %s raised, so a person is asked", tool.name, exc_info=error)
        return True


def _answer_to_todays_call(
    pending: Pending, tool: Tool[..., Any] | None, call: CallRef, question: Question | None
) -> bool | None:
    """None while the batch must wait. Only a denial can do without the tool, which a deploy may remove."""
    run = pending.run
    if not _is_unstarted(entry := run.entry(call.id)):
        return True
    answer = run.noted(question.id, Answer) if question else None
    if answer and not answer.approved:
        if not batches.skipped(run, call.id):
            batches.skip(run, call, f"{DENIED} {answer.reason}".rstrip())
        return False
    if tool is None:
        if batches.skipped(run, call.id):
            return True
        pending.lacks(f"the tool {call.tool}, for {call.id}")
        return None
    if question is None:
        seen, stored = None, batches.stored_arguments(entry)
        wanted = with_defaults(tool, call.arguments if stored is None else stored)
    elif answer is None:
        return None
    else:
        seen = in_order(question.arguments)
        if answer.arguments is not None:
            try:
                seen = edits.take(run, tool, call, question, answer.arguments)
            except ToolError as error:
                _ask(pending, tool, call, _unused_id(run, call), seen, question.id, str(error))
                return None
        wanted = seen if entry else with_defaults(tool, seen)  # A new parameter is one that nobody has seen.
    if wanted == seen:
        return True
    unseen = sorted(wanted.keys() - seen.keys()) if seen is not None else ()
    problem = f"The approval did not cover {', '.join(unseen)}." if unseen else None
    _ask(pending, tool, call, _unused_id(run, call), wanted, question.id if question else call.id, problem)
    return None


def _unused_id(run: RunTransaction, call: CallRef) -> str:
    own_id = call.id.replace(":call", ":ask")
    while run.noted(own_id, Answer):
        own_id += "b"
    return own_id


def _is_unstarted(entry: Entry | None) -> bool:
    return entry is None or entry.status == "planned"


def _ask(
    pending: Pending,
    tool: Tool[..., Any],
    call: CallRef,
    own_id: str,
    arguments: dict[str, Any],
    instead_of: str | None = None,
    problem: str | None = None,
) -> None:
    twins = Twins(pending, tool, batches.as_edited(pending.run, call), instead_of)
    question = Question(own_id, call.call_id, call.tool, keeping_order(arguments), twins.label(), problem)
    pending.run.note(question, [batches.question_key(pending.state, call)])
    twins.enter(call.id if pending.run.entry(call.id) else own_id)
