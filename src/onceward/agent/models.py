"""What an agent sends to a model and gets back, whoever provides it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal

from attrs import field, frozen

from onceward.agent.images import Image
from onceward.kernel.authority.dimensions import Amount


@frozen
class ToolCall:
    """`arguments` is an object, or the model's own text of one, which need not parse."""

    id: str
    name: str
    arguments: Any = field(factory=dict)


@frozen
class Message:
    """An `assistant` message may hold calls. Each is answered by one `tool` message, which names it."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: Sequence[ToolCall] = ()
    tool_call_id: str | None = None
    is_error: bool = False
    # Of a `user` or a `tool` message.
    images: Sequence[Image] = field(default=(), kw_only=True)
    # Of an `assistant` message: what its `Reply` had.
    reasoning: str | None = field(default=None, kw_only=True, repr=False)


@frozen
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]  # JSON Schema


@frozen
class Request:
    """`messages` is built as it is read. A call that is repeated after a crash has the same key."""

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    idempotency_key: str | None = None
    # Both are None when nobody listens. A model that streams calls `on_text` with each piece of its text,
    # and `on_retry` when it starts again, to have the pieces so far discarded.
    on_text: Callable[[str], None] | None = field(default=None, kw_only=True, eq=False, repr=False)
    on_retry: Callable[[], None] | None = field(default=None, kw_only=True, eq=False, repr=False)


@frozen
class Reply:
    """`tokens` is all that the call cost, input and output. None means unknown, and is flagged as such."""

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    tokens: int | None = None
    # The size of the reply alone, which is what it adds to the context.
    output_tokens: int | None = field(default=None, kw_only=True)
    # The model ran out of room, or paused, in the middle of its reply.
    truncated: bool = field(default=False, kw_only=True)
    # An earlier attempt at this call may have been billed, and `tokens` leaves it out.
    usage_unknown: bool = field(default=False, kw_only=True)
    # What the call cost. None means unknown.
    usd: Amount | None = field(default=None, kw_only=True)
    # Whatever the model must be sent back, in a form of its own. It returns as `Message.reasoning`.
    reasoning: str | None = field(default=None, kw_only=True, repr=False)


class ModelError(Exception):
    """The call gave no reply. `tokens` is 0 if it is known to have been free, and None if unknown.

    The run is then blocked, and tries again when it is resumed. If the error is `final`, the run fails.
    """

    def __init__(
        self, message: str = "", *, tokens: int | None = None, usd: Amount | None = None, final: bool = False
    ):
        super().__init__(message)
        self.tokens, self.usd = tokens, usd
        self.final = final


class ContextOverflow(ModelError):
    """The request does not fit the model's window. The agent compacts its history and asks again."""

    def __init__(
        self,
        message: str = "the request does not fit the context",
        *,
        tokens: int | None = 0,
        usd: Amount | None = None,
    ):
        super().__init__(message, tokens=tokens, usd=usd)


Model = Callable[[Request], Reply | Awaitable[Reply]]


def name_of(model: Model) -> str:
    """For logs and spans. Not its repr, which could hold a key."""
    return str(getattr(model, "name", None) or getattr(model, "__name__", type(model).__name__))
