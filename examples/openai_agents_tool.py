"""A tool of the OpenAI Agents SDK that pays once, however often the run is started.

    python examples/openai_agents_tool.py --die    # pays, and is killed before that is recorded
    python examples/openai_agents_tool.py          # the call is in doubt, under this ID
    onceward resolve ID --happened --result Refunded.
    python examples/openai_agents_tool.py          # finishes

It needs `openai-agents`. It writes onceward.db and bank.txt in the current folder.
"""

import os
import signal
import sys
from pathlib import Path

from agents import Agent, RunConfig, Runner, UserError, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from onceward import Guard, InDoubt

guard = Guard("sqlite:///onceward.db")


@function_tool(failure_error_function=None)  # A doubt ends the run. By default the model would try again.
@guard.once(key=lambda order, cents: order)
def refund(order: str, cents: int) -> str:
    """Pay a customer back."""
    with Path("bank.txt").open("a") as bank:
        print(order, cents, file=bank)
    if "--die" in sys.argv:
        os.kill(os.getpid(), signal.SIGKILL)
    return "Refunded."


if __name__ == "__main__":
    model = ScriptedModel(  # Stands in for a model's name.
        [
            [function_call("refund", {"order": "7", "cents": 900}, call_id=f"call-{os.getpid()}")],
            ModelStep.respond(lambda call: [assistant_message(f"Order 7: {call.input[-1]['output']}")]),
        ]
    )
    agent = Agent("support", model=model, tools=[refund])
    try:
        result = Runner.run_sync(agent, "Refund order 7", run_config=RunConfig(tracing_disabled=True))
        print(result.final_output)
    except UserError as error:
        if not isinstance(error.__cause__, InDoubt):
            raise
        print(error.__cause__)
