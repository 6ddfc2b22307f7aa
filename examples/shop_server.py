"""The shop behind support_service.py: an MCP server on port 8001. It pays into ./bank.txt."""

from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("shop", log_level="WARNING")


@server.tool()
def look_up(order: str) -> dict[str, str | int]:
    """Find an order's price and where it was sent."""
    return {"order": order, "cents": 9_000, "address": f"{order} Acacia Avenue"}


@server.tool()
def refund(order: str, cents: int) -> str:
    """Pay a customer back."""
    with Path("bank.txt").open("a") as bank:
        print(order, cents, file=bank)
    return "Refunded."


if __name__ == "__main__":
    server.run("streamable-http", port=8001)
