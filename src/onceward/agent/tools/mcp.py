"""The tools of an MCP server. What the server says of their effects is not taken on trust."""

import asyncio
import base64
import re
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, Self, Unpack

from onceward.agent.images import Image
from onceward.agent.tools.tool import Options, Tool
from onceward.kernel.authority import inputs
from onceward.kernel.errors import InvalidInput
from onceward.runner.functions import ToolContext, ToolError

if TYPE_CHECKING:
    from mcp import types

KEY_IN_META = "onceward/idempotency-key"
CONNECT_TIMEOUT = 60.0


class MCPOptions(Options, total=False):
    refusal: bool | Callable[[str], bool]  # Whether an error with this text means that nothing happened.


class MCPToolFailed(Exception):
    """The server reported an error. It does so for any exception, also one that came after the effect."""


class MCPTools:
    """`server` is an `mcp.Client`, anything that one takes, or a function that makes either.

    It keeps a connection of its own, for any thread or event loop, and opens it again if it is lost.
    """

    def __init__(self, server: object, *, connect_timeout: float = CONNECT_TIMEOUT):
        try:
            from onceward.agent.tools.mcp_connection import Connection
        except ImportError as error:
            raise ImportError("MCPTools needs the mcp extra: pip install 'onceward[mcp]'") from error
        self._connection = Connection(server, inputs.seconds("connect_timeout", connect_timeout))
        self._listed: dict[str, types.Tool] | None = None

    def tool(self, name: str, /, **options: Unpack[MCPOptions]) -> Tool[..., Any]:
        """One of the server's tools. It takes the options of `tool`, and `refusal`."""
        listed = self._listing(name)[name]
        refusal = options.pop("refusal", options.get("effect_class") == "pure")
        if not (isinstance(refusal, bool) or callable(refusal)):
            inputs.reject("refusal", "True, False or a function of an error's text", refusal)
        stated: Any = {"name": re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64], **options}
        stated.setdefault("description", listed.description or listed.title or "")
        hidden = "_context" if "context" in listed.input_schema.get("properties", ()) else "context"
        function = _caller(self._connection.address, self._connection.call, name, hidden, refusal)
        return Tool.from_schema(function, parameters=listed.input_schema, **stated)

    def tools(self, options: Mapping[str, MCPOptions] | None = None) -> list[Tool[..., Any]]:
        """All of them. `options` are by the server's name for each."""
        options = inputs.mapping("options", {} if options is None else options)
        return [self.tool(name, **options.get(name, {})) for name in self._listing(*options)]

    def close(self) -> None:
        """Ends the connection, and a server that it started. A later call connects again."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def _listing(self, *wanted: str) -> "dict[str, types.Tool]":
        """A name that is misspelt must not leave a tool without its approval."""
        if self._listed is None:
            self._listed = {it.name: it for it in self._connection.list_tools()}
        if missing := [it for it in wanted if it not in self._listed]:
            problem = f"the MCP server has no tool {missing[0]!r}; it has {', '.join(self._listed) or 'none'}"
            raise InvalidInput("invalid-argument", problem)
        return self._listed


def _caller(
    address: str, send: Callable[..., Any], name: str, hidden: str, refusal: bool | Callable[[str], bool]
) -> Callable[..., Any]:
    """Two agents have the same tool if their functions are bound to the same `address` and `name`."""

    async def call(**arguments: Any) -> object:
        meta = {KEY_IN_META: arguments.pop(hidden).idempotency_key} if hidden in arguments else None
        result: types.CallToolResult = await asyncio.wrap_future(send(name, arguments, meta))
        parts = list(map(_part, result.content))
        text = "\n".join(it for it in parts if isinstance(it, str))
        if result.is_error:
            if (refusal(text) if callable(refusal) else refusal) is True:
                raise ToolError(text or "The tool failed.")
            raise MCPToolFailed(f"{name} at {address}: {text}")
        if not parts:
            return "" if result.structured_content is None else result.structured_content
        return parts if any(isinstance(it, Image) for it in parts) else text

    context = Parameter(hidden, Parameter.KEYWORD_ONLY, annotation=ToolContext)
    vars(call)["__signature__"] = Signature([context, Parameter("arguments", Parameter.VAR_KEYWORD)])
    return call


def _part(block: "types.ContentBlock") -> str | Image:
    if block.type == "text":
        return block.text
    if block.type == "image":
        return Image(base64.b64decode(block.data), block.mime_type)
    if block.type == "resource":
        return getattr(block.resource, "text", None) or f"[The resource {block.resource.uri}]"
    return f"[The resource {block.uri}]" if block.type == "resource_link" else f"[Some {block.type}]"
