"""The code in docs/frameworks.md runs as printed, and its advice holds."""

import asyncio
import re
from pathlib import Path

import pytest

from frameworks.graphs import REFUND, Scripted
from onceward import Guard

PAGE = (Path(__file__).parents[2] / "docs" / "frameworks.md").read_text(encoding="utf-8")


def test_the_agent_is_approved_and_finishes():
    (block,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(block, names := {"model": Scripted(replies=[[REFUND]])})
    assert names["state"]["messages"][-1].text == "Refunded."


def test_an_mcp_client_that_times_out_and_retries_gets_the_first_result():
    from mcp import Client, MCPError
    from mcp.server.mcpserver import Context, MCPServer

    server, bank, paying, has_left = MCPServer("payments"), [], asyncio.Event(), asyncio.Event()

    @server.tool()
    @Guard("sqlite:///onceward.db").once(key=lambda order: order, ignore=["context"])
    async def refund(order: str, cents: int, context: Context) -> str:
        bank.append(cents)
        paying.set()
        await has_left.wait()
        return "Refunded."

    async def call():
        async with Client(server) as client:
            while not paying.is_set():
                with pytest.raises(MCPError):
                    await client.call_tool(*REFUND, read_timeout_seconds=0.1)
            has_left.set()
            return await client.call_tool(*REFUND)

    assert asyncio.run(call()).content[0].text == "Refunded." and bank == [900]


def test_a_tool_of_the_openai_agents_sdk_may_take_its_context():
    from agents import Agent, RunConfig, RunContextWrapper, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    @function_tool
    @Guard("sqlite:///onceward.db").once(ignore=["run"])
    def refund(run: RunContextWrapper[list], order: str, cents: int) -> str:
        run.context.append(cents)
        return "Refunded."

    model = ScriptedModel(
        [*([function_call(*REFUND, call_id=it)] for it in "ab"), [assistant_message("Done.")]]
    )
    agent, bank = Agent("support", model=model, tools=[refund]), []
    asyncio.run(
        Runner.run(agent, "Refund order 7", context=bank, run_config=RunConfig(tracing_disabled=True))
    )
    assert model.last_call.input[-1]["output"] == "Refunded." and bank == [900]
