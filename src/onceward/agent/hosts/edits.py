"""Checks the arguments that an approver has put in place of the model's, and notes them (ASK-5)."""

from typing import Any

from onceward.agent.log import batches
from onceward.agent.log.notes import CallRef, Edit, Question
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.log.wrapping import in_order, keeping_order
from onceward.agent.tools.tool import Tool

_ABSENT = object()


def take(run: RunTransaction, tool: Tool[..., Any], call: CallRef, question: Question, edited: Any) -> Any:
    """What was approved: the edit, with each default that the person was shown. Raises `ToolError`."""
    if (edit := batches.edit_of(run, call.id)) is None or edit.question != question.id:
        edited, shown = in_order(edited), in_order(question.arguments)
        approved = _without(tool.with_defaults(edited), edited, shown, is_as_shown=False)
        written = _without(edited, batches.as_edited(run, call).arguments, shown, is_as_shown=True)
        edit = Edit(call.id, question.id, keeping_order(approved), keeping_order(written))
        run.note(edit, [batches.edit_key(call.id)])
    return in_order(edit.arguments)


def _without(value: Any, stated: Any, shown: Any, *, is_as_shown: bool) -> Any:
    """`value`, less each member that `stated` lacks and that is (or is not) as it was shown."""

    def inner(key: Any) -> Any:
        return _without(value[key], _at(stated, key), _at(shown, key), is_as_shown=is_as_shown)

    if isinstance(value, list) and isinstance(stated, list):
        return list(map(inner, range(len(value))))
    if not (isinstance(value, dict) and isinstance(stated, dict)):
        return value
    kept = (it for it in value if it in stated or (value[it] == _at(shown, it)) != is_as_shown)
    return {key: inner(key) for key in kept}


def _at(value: Any, key: Any) -> Any:
    if isinstance(value, list):
        return value[key] if key in range(len(value)) else _ABSENT
    return value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
