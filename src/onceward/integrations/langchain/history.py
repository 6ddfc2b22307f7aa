"""What the graph's messages say about a call. A state that has no `messages` says nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage


class History:
    def __init__(self, state: Any, call: ToolCall):
        found = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
        self._messages, self._call = found if isinstance(found, list) else [], call
        self._replies = [it for it in self._messages if isinstance(it, AIMessage)]

    @property
    def request(self) -> str:
        """Names the model's asking. The call's id is not enough: some models start again in each reply."""
        reply = self._replies[-1].id if self._replies else None
        return f"{reply or len(self._replies)}/{self._call['id']}"

    def earlier_arguments(self) -> Iterator[dict[str, Any]]:
        """Of the calls of this tool that come before this one, and have not failed."""
        failed: set[str | None] = set()
        for message in reversed(self._messages):
            if isinstance(message, ToolMessage) and message.status == "error":
                failed.add(message.tool_call_id)
            elif isinstance(message, AIMessage):
                for call in message.tool_calls:
                    if message is self._replies[-1] and call["id"] == self._call["id"]:
                        break
                    if call["name"] == self._call["name"] and call["id"] not in failed:
                        yield call["args"]
                failed.clear()
