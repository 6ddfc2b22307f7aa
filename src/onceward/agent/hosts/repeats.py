"""Finds what a call repeats: the same tool with the same arguments, by any agent of the run (RUN-6)."""

from typing import Any

from onceward.agent.hosts.past import Twin
from onceward.agent.hosts.pending import Pending
from onceward.agent.log import batches
from onceward.agent.log.notes import SAME_CALL, Answer, CallRef, Precedents, Question
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.tools.tool import Tool
from onceward.runner.functions import ToolError


class Twins:
    """The calls that are the same as one call. The first to `enter` goes ahead, and the others wait."""

    def __init__(self, pending: Pending, tool: Tool[..., Any], call: CallRef, former_id: str | None = None):
        """`former_id` is what this call was entered as, while a person was asked about it."""
        self._pending, self._tool, self._keys = pending, tool, _keys(tool, call)
        run = pending.run
        noted = filter(None, (run.noted(key, Precedents) for key in self._keys))
        entered = {it: path for each in noted for it, path in each.calls.items()}
        self._calls = {it: path for it, path in entered.items() if it != former_id and _stands(run, it)}

    def has(self, call_id: str) -> bool:
        return call_id in self._calls

    def first(self) -> str | None:
        """One that has run, or else one that may yet."""
        same = [it for it, path in self._calls.items() if self._has_the_tool(path)]
        return next((it for it in same if has_run(self._pending.run, it)), same[0] if same else None)

    def unforeseen(self, question: Question, *, is_edited: bool) -> str | None:
        """One that an edit has made the same as this call, so that its approver was not told of it."""
        for it, path in self._calls.items():
            is_news = is_edited or (question.repeats is None and batches.edit_of(self._pending.run, it))
            if is_news and ":call" in it and self._has_the_tool(path):
                return it
        return None

    def earlier(self) -> Twin | None:
        """One in an earlier run of the same thread."""
        return self._pending.past.twin(self._keys) if self._pending.past else None

    def label(self) -> str | None:
        """What a person is told that this call repeats."""
        return self.first() or (twin.label if (twin := self.earlier()) else None)

    def enter(self, own_id: str) -> None:
        if self._keys:
            self._pending.run.note(Precedents(self._calls | {own_id: self._pending.path}), self._keys)

    def _has_the_tool(self, path: tuple[str, ...]) -> bool:
        """Two agents may give one name to different functions. If one is gone, the safe guess is yes."""
        agent = self._pending.root.descendant(path)
        namesake = agent.tools.get(self._tool.name) if agent else None
        return namesake is None or namesake.does_the_same_as(self._tool)


def has_run(run: RunTransaction, call_id: str) -> bool:
    entry = run.entry(call_id)
    return entry is not None and entry.status == "completed"


def _keys(tool: Tool[..., Any], call: CallRef) -> list[str]:
    if tool.repeatable or tool.effect_class == "pure":
        return []
    try:
        return [SAME_CALL + it[:32] for it in tool.identities(call.arguments)]
    except ToolError:  # A deploy has changed its parameters, so it will not run.
        return []


def _stands(run: RunTransaction, call_id: str) -> bool:
    entry = run.entry(call_id)
    if entry and entry.status != "planned":
        return entry.status != "failed"
    answer = run.noted(call_id, Answer)
    if (answer and (not answer.approved or answer.arguments is not None)) or batches.skipped(run, call_id):
        return False
    return run.state(batches.operation_of(call_id)).head.terminal is None
