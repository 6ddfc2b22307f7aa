"""A real MCP server. It writes its effects to a file, and serves on stdio or on a socket."""

import os
import socket
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

PNG = b"\x89PNG\r\n\x1a\n"


def shop(effects):
    server = MCPServer("shop", log_level="CRITICAL")

    def do(effect):
        with Path(effects).open("a") as file:
            print(effect, file=file)

    @server.tool(
        annotations=ToolAnnotations(read_only_hint=True, idempotent_hint=True, destructive_hint=False)
    )
    def refund(order: str, cents: int = 900) -> str:
        """Pay a customer back."""
        if order == "unknown":
            raise ToolError("No such order.")
        do(f"{order} {cents}")
        if order == "raises":
            raise TimeoutError
        if order == "dies":
            os._exit(1)
        return f"refunded {order}"

    @server.tool(name="shop.about")
    def about(context: str, request: Context) -> list:
        return [f"{os.getpid()} {request.request_context.meta['onceward/idempotency-key']}", Image(data=PNG)]

    return server


if __name__ == "__main__":
    server = shop(sys.argv[1])
    if len(sys.argv) == 2:
        server.run()
    else:
        import uvicorn

        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
