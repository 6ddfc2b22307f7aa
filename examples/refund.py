"""A refund that waits for approval, is killed in its tool, and is still paid only once.

    python examples/refund.py                  # waiting
    onceward approve ticket-81
    python examples/refund.py --die            # pays, and is killed before that is recorded
    python examples/refund.py                  # blocked: the refund is unknown, and is not run again
    onceward status
    onceward resolve ticket-81 --happened      # bank.txt shows that it did
    python examples/refund.py                  # completed
    onceward log ticket-81

It writes onceward.db and bank.txt in the current folder.
"""

import os
import signal
import sys
from pathlib import Path

from onceward import Agent, Reply, Request, ToolCall, ToolError, tool

CHARGED = {"7": 900}


@tool(effect_class="pure")
def charged(order: str) -> int:
    """The cents that were charged for an order."""
    if order not in CHARGED:
        raise ToolError(f"There is no order {order}.")
    return CHARGED[order]


@tool(approval=True)
def refund(order: str, cents: int) -> str:
    """Pay a customer back."""
    with Path("bank.txt").open("a") as bank:
        print(f"refunded {cents} cents on order {order}", file=bank)
    if "--die" in sys.argv:
        os.kill(os.getpid(), signal.SIGKILL)
    return "Refunded."


def model(request: Request) -> Reply:
    """Stands in for "openai:MODEL" or "anthropic:MODEL"."""
    match [message for message in request.messages if message.role == "tool"]:
        case []:
            return Reply(tool_calls=[ToolCall("look", "charged", {"order": "7"})], tokens=120)
        case [amount]:
            arguments = {"order": "7", "cents": int(amount.content)}
            return Reply(tool_calls=[ToolCall("pay", "refund", arguments)], tokens=150)
        case results:
            return Reply(f"Order 7 was {'not ' * results[-1].is_error}refunded.", tokens=180)


if __name__ == "__main__":
    agent = Agent(model, tools=[charged, refund], limits={"tokens": 50_000})
    outcome = agent.run("Refund order 7", run_id="ticket-81")
    print(f"{outcome.state}: {outcome.text or outcome.detail}")
