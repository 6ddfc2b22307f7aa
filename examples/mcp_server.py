"""A tool of an MCP server that pays once, and a client that retries whenever it gets no answer.

    python examples/mcp_server.py --die    # pays, and is killed; the retry is in doubt, under this ID
    onceward resolve ID --happened --result Refunded.
    python examples/mcp_server.py          # finishes

It needs the `mcp` extra. It writes onceward.db and bank.txt in the current folder.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from onceward import Guard, Refused

guard = Guard("sqlite:///onceward.db")
server = MCPServer("payments", log_level="WARNING")


@guard.once(name="refund", key=lambda order, cents: order)
async def pay_back(order: str, cents: int) -> str:
    with Path("bank.txt").open("a") as bank:
        print(order, cents, file=bank)
    if "--die" in sys.argv:
        os.kill(os.getpid(), signal.SIGKILL)
    return "Refunded."


@server.tool()
async def refund(order: str, cents: int) -> str:
    """Pay a customer back."""
    try:
        return await pay_back(order, cents)
    except Refused as refusal:  # The server tells its client the text of its own ToolError only.
        raise ToolError(str(refusal)) from refusal


async def call_with_retries(tool: str, arguments: dict[str, object]) -> str:
    command = StdioServerParameters(command=sys.executable, args=[__file__, "--serve", *sys.argv[1:]])
    for _ in range(3):
        async with Client(command) as client:
            try:
                return (await client.call_tool(tool, arguments)).content[0].text
            except MCPError as error:
                print(f"{error}. Trying again.")
    return "The server never answered."


if __name__ == "__main__":
    if "--serve" in sys.argv:
        server.run()
    else:
        print(asyncio.run(call_with_retries("refund", {"order": "7", "cents": 900})))
