"""Tools of a real MCP server, in this process."""

import asyncio

import pytest
from fastmcp import FastMCP
from pydantic_ai import ModelRetry
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.toolsets import DynamicToolset

from onceward import InDoubt, ToolError
from pydantic_engine.shop import REFUND, die, fail, killed, run


def bank(function, annotations=None, **options):
    (server := FastMCP("bank")).tool(function, annotations=annotations)
    return MCPToolset(server, id="bank", **options)


def test_killed_between_paying_and_recording(shop):
    killed(lambda: run(shop.agent(REFUND, toolsets=[bank(shop.refund(then=die))])))
    with pytest.raises(InDoubt) as doubt:
        run(shop.agent(REFUND, toolsets=[bank(shop.refund())]))
    shop.guard.resolve(doubt.value.id, happened=True, result="Paid.")
    assert run(shop.agent(REFUND, toolsets=[bank(shop.refund())])).output == "Paid."
    assert (shop.paid, shop.asked) == (["7 900"], 2)


@pytest.mark.parametrize("place", [lambda it: it, lambda it: DynamicToolset(lambda ctx: it, id="dynamic")])
def test_a_servers_error_is_in_doubt(shop, place):
    with pytest.raises(InDoubt):
        run(shop.agent(REFUND, REFUND, toolsets=[place(bank(shop.refund(then=fail)))]))
    assert (shop.paid, shop.asked) == (["7 900"], 1)


def test_a_reply_that_does_not_come_is_in_doubt(shop):
    async def refund(order: str, cents: int):
        await asyncio.Event().wait()

    async def impatiently(ctx, call, name, arguments):
        client = toolset.client
        client.call_tool = lambda call_tool=client.call_tool, **given: call_tool(**given, timeout=0.05)
        return await call(name, arguments)

    toolset = bank(refund, process_tool_call=impatiently)
    with pytest.raises(InDoubt):
        run(shop.agent(REFUND, REFUND, toolsets=[toolset]))
    assert shop.asked == 1


def test_arguments_that_break_the_schema_are_not_sent(shop):
    agent = shop.agent(("refund", {"order": "7"}), REFUND, toolsets=[bank(shop.refund())])
    assert run(agent).output == run(agent).output == "$: 'cents' is a required property | Refunded 7."
    assert shop.paid == ["7 900"]


def test_the_error_of_a_tool_that_only_reads_goes_to_the_model(shop):
    toolset = bank(shop.refund(then=fail), annotations={"readOnlyHint": True})
    assert "hung up" in run(shop.agent(REFUND, toolsets=[toolset])).output


def test_an_error_that_is_known_to_be_harmless_goes_to_the_model(shop):
    async def vouch(ctx, call, name, arguments):
        try:
            return await call(name, arguments)
        except ModelRetry as error:
            raise ToolError("No such order.") from error

    toolset = bank(shop.refund(then=fail), process_tool_call=vouch)
    assert run(shop.agent(REFUND, toolsets=[toolset])).output == "No such order."
