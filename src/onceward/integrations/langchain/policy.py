"""What a developer says of one tool."""

from collections.abc import Callable
from typing import Any

from attrs import field, frozen
from langchain_core.tools import BaseTool

from onceward.kernel.authority import inputs
from onceward.kernel.authority.state import EffectClass
from onceward.kernel.errors import InvalidInput
from onceward.runner.coroutines import is_async
from onceward.runner.functions import checked_class


@frozen
class ToolPolicy:
    """A tool that has none is irreversible, needs no approval, and runs once for its arguments in a thread.

    `approval`, `key` and `probe` are given those of the tool's arguments that they name.
    """

    tool: BaseTool | Callable[..., Any]  # Not its name, where a slip would lose an approval in silence.
    approval: bool | Callable[..., Any] = field(default=False, kw_only=True)
    key: Callable[..., Any] | None = field(default=None, kw_only=True)  # Once across all threads.
    effect_class: EffectClass | None = field(default=None, kw_only=True)
    probe: Callable[..., Any] | None = field(default=None, kw_only=True)
    repeatable: bool = field(default=False, kw_only=True)  # Once each time that the model asks.
    asks_first: bool = field(default=False, kw_only=True)  # It does nothing before its last `interrupt()`.

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.tool, BaseTool) and not hasattr(self.tool, "__name__"):
            inputs.reject("tool", "the tool itself", self.tool)
        if not isinstance(self.approval, bool) and not _is_plain(self.approval):
            inputs.reject("approval", "True, False or a plain function", self.approval)
        if self.key is not None and not _is_plain(self.key):
            inputs.reject("key", "a plain function", self.key)
        if checked_class(self.effect_class, self.probe) == "pure" and (self.approval or self.key):
            raise InvalidInput(
                "invalid-argument", "a pure tool is not guarded, so it has no approval= or key="
            )
        if self.key and self.repeatable:
            raise InvalidInput("invalid-argument", "key= and repeatable=True contradict each other")

    @property
    def name(self) -> str:
        return self.tool.name if isinstance(self.tool, BaseTool) else self.tool.__name__


def _is_plain(function: object) -> bool:
    return callable(function) and not is_async(function)
