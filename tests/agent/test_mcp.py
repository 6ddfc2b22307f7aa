import asyncio
import os
import re
import signal
import socket
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from agent import mcp_shop
from agent.support import call, results, scripted
from onceward import Agent, Image, InvalidInput, MCPTools, Node, Workflow
from stores.support import wait_until


@pytest.fixture
def shop(tmp_path):
    with MCPTools(Client(mcp_shop.shop(tmp_path / "effects"))) as tools:
        yield tools


def refunding(*orders):
    return scripted(*([call("refund", order=it)] for it in orders))


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_a_server_on_stdio_serves_run_and_arun_and_is_started_again_when_it_dies(world, tmp_path):
    command = StdioServerParameters(
        command=sys.executable, args=[mcp_shop.__file__, str(tmp_path / "effects")]
    )
    with MCPTools(command) as shop:
        agent = world.agent(refunding("7", "7", "dies", "8"), *shop.tools())
        assert [it.tool for it in agent.run("Go", run_id="r").unknown] == ["refund"]
        assert agent.run(run_id="r").state == "blocked" and world.effects == ["7 900", "dies 900"]
        agent.runs.resolve("r", happened=True)
        assert asyncio.run(agent.arun(run_id="r")).text.endswith("refunded 8")
        about = world.agent(scripted([call("shop_about", context="x")]), *shop.tools()).run("Go")
        (result,) = [it for it in about.messages if it.role == "tool"]
        pid = int(re.search(r"(\d+) \w+:main:", result.content)[1])
        assert list(result.images) == [Image(mcp_shop.PNG)]
    wait_until(lambda: is_gone(pid), "the server's end")
    assert world.effects == ["7 900", "dies 900", "8 900"]


def test_a_call_to_a_server_that_has_gone_has_certainly_failed(world, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, number = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        words = [sys.executable, mcp_shop.__file__, tmp_path / "effects", str(number)]
        server = subprocess.Popen(words, pass_fds=[number])
    with server, MCPTools(url) as shop:
        try:
            agent = world.agent(refunding("7"), shop.tool("refund"))
            assert asyncio.run(agent.arun("Go")).text == "refunded 7"
        finally:
            server.send_signal(signal.SIGKILL), server.wait()
        assert "cannot be reached" in agent.run("Go").text and world.effects == ["7 900"]


def test_a_servers_hints_count_for_nothing_and_its_error_proves_nothing(world, shop):
    refund = shop.tool("refund")
    assert (refund.effect_class, refund.description) == ("irreversible", "Pay a customer back.")
    outcome = world.agent(refunding("raises", "raises"), refund).run("Go")
    assert (outcome.code, world.effects) == ("reconciliation-required", ["raises 900"])


def test_the_developer_may_say_which_errors_are_refusals(world, shop):
    refund = shop.tool("refund", refusal=lambda text: "No such order" in text)
    outcome = world.agent(refunding("unknown", "raises"), refund).run("Go")
    assert "No such order" in results(outcome)[0][1] and outcome.code == "reconciliation-required"
    assert (
        "No such order"
        in world.agent(refunding("unknown"), shop.tool("refund", effect_class="pure")).run("").text
    )


def test_arguments_are_checked_here_and_options_apply(world, shop):
    model = scripted([call("refund", order="7", cents="900")], [call("refund", order="7")])
    outcome = world.agent(model, *shop.tools({"refund": {"approval": lambda cents: cents > 500}})).run("Go")
    assert "not of type 'integer'" in results(outcome)[0][1] and world.effects == []
    assert outcome.waiting[0].arguments == {"order": "7", "cents": 900}
    with pytest.raises(InvalidInput, match=r"no tool 'refnud'; it has refund, shop.about"):
        shop.tools({"refnud": {"approval": True}})


def test_two_agents_share_a_tool_only_if_they_share_its_server(world, shop, tmp_path):
    with MCPTools(mcp_shop.shop(tmp_path / "effects")) as other:
        agents = [Agent(refunding("7"), it.tools()) for it in (shop, shop, other)]
        Workflow({str(at): Node(it) for at, it in enumerate(agents)}, store=world.url).run("Go")
    assert world.effects == ["7 900"] * 2


def test_a_server_that_cannot_start_is_named_as_such(tmp_path):
    missing = StdioServerParameters(command=str(tmp_path / "missing"))
    with MCPTools(missing) as shop, pytest.raises(ConnectionError, match="FileNotFoundError"):
        shop.tools()
