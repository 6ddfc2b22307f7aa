import asyncio
from itertools import count
from random import Random

from pydantic import BaseModel

from features.timing import by
from onceward import Agent, Image, MCPTools, Node, Reply, Tool, ToolCall, Workflow, tool

WORDS = "word " * 40


def look_up(order: int) -> str:
    return f"Order {order} has shipped."


def scripted(replies):
    """Each reply is a list of calls, by name and arguments. Then it answers."""
    replies, ids = iter(replies), count()

    def model(request):
        calls = [ToolCall(f"call-{next(ids)}", *it) for it in next(replies, ())]
        return Reply("" if calls else "Done.", calls, tokens=10)

    return model


def orders(size, name="look_up"):
    return [(name, {"order": it}) for it in range(size)]


def one_by_one(calls, tools, **options):
    return Agent(scripted([it] for it in calls), tools, max_turns=len(calls) + 9, **options)


def finish(agent, **options):
    outcome = agent.run("Go.", **options)
    assert outcome.state == "completed", outcome.detail
    assert not any(it.is_error for it in outcome.messages), outcome.messages[-2:]
    return outcome


def drain(agent):
    async def events():
        return [it async for it in agent.astream("Go.")]

    assert asyncio.run(events())[-1].outcome.state == "completed"


@by("turns", 600)
def turns(clock, size):
    with one_by_one(orders(size), [look_up]) as agent, clock("`astream`"):
        drain(agent)
    with one_by_one(orders(size), [tool(look_up, key=lambda order: order)]) as agent, clock("a keyed tool"):
        finish(agent)
    with one_by_one(orders(size), [tool(look_up, timeout=30)]) as agent, clock("a tool with a timeout"):
        finish(agent)


@by("approvals", 200)
def approvals(clock, size):
    with one_by_one(orders(size), [tool(look_up, approval=True)]) as agent, clock("`approve`, and resume"):
        while waiting := agent.run("Go.", run_id="r").waiting:
            agent.runs.approve("r", waiting[0].id)


@by("signals", 200)
def signals(clock, size):
    with one_by_one([], []) as agent, clock("`signal`, and the run that reads them"):
        agent.submit("Go.", run_id="r")
        for number in range(size):
            agent.runs.signal("r", f"Order {number} too.")
        finish(agent, run_id="r")


@by("pieces", 100_000)
def pieces(clock, size):
    async def model(request):
        for _ in range(size):
            request.on_text("word ")
        return Reply("word " * size, tokens=10)

    with Agent(model) as agent, clock("`astream` of one answer"):
        drain(agent)


@by("calls", 1_000)
def one_reply(clock, size):
    with Agent(scripted([orders(size)]), [look_up]) as agent, clock("one reply"):
        finish(agent)


@by("calls", 120)
def one_reply_that_waits(clock, size):
    tools = [tool(look_up, approval=True)]
    with Agent(scripted([orders(size)]), tools) as agent, clock("one reply, with each call approved"):
        for call in agent.run("Go.", run_id="r").waiting:
            agent.runs.approve("r", call.id)
        finish(agent, run_id="r")


@by("tools", 400)
def many_tools(clock, size):
    with clock("declaring tools, and 20 turns"):
        tools = [tool(look_up, name=f"tool_{it}") for it in range(size)]
        with one_by_one(orders(20, "tool_0"), tools) as agent:
            finish(agent)


class Line(BaseModel):
    item: str
    cents: int


@by("items", 8_000)
def long_lists(clock, size):
    def total(lines: list[Line]) -> list[Line]:
        return lines

    lines = [{"item": f"item {it}", "cents": it} for it in range(size)]
    schema = {"type": "object", "properties": {"lines": {"type": "array", "items": Line.model_json_schema()}}}
    from_schema = Tool.from_schema(lambda lines: lines, name="total", description="Add.", parameters=schema)
    for job, it in (("a tool's argument and result", total), ("the same, by `from_schema`", from_schema)):
        with one_by_one([("total", {"lines": lines})], [it], max_context_tokens=10**7) as agent, clock(job):
            finish(agent)
    answer = Reply(str(lines).replace("'", '"'), tokens=10)
    with Agent(lambda request: answer, output_type=list[Line]) as agent, clock("`output_type`"):
        assert len(finish(agent).output) == size


@by("bytes", 10_000_000)
def images(clock, size):
    image = Image(b"\x89PNG\r\n\x1a\n" + Random(0).randbytes(size))
    with one_by_one(orders(20), [look_up]) as agent, clock("an image, and 20 turns"):
        finish(agent, images=[image])


@by("calls", 400)
def mcp(clock, size):
    from mcp.server.mcpserver import MCPServer

    (server := MCPServer("shop")).tool()(look_up)
    with MCPTools(server) as shop, one_by_one(orders(size), shop.tools()) as agent, clock("an MCP tool"):
        finish(agent)


@by("notes", 1_200)
def memories(clock, size):
    notes = [("remember", {"name": f"order {it}", "content": f"{it} {WORDS}"}) for it in range(size)]
    with one_by_one(notes, [], memory="shop") as agent, clock("`remember`"):
        finish(agent, run_id="r")
    searches = [("memory", {"query": f"order {it}"}) for it in range(20)]
    with one_by_one(searches, [], memory="shop") as agent:
        with clock("20 searches of them"):
            finish(agent)
        with clock("`delete` of the run that wrote them"):
            agent.runs.delete("r")


@by("milestones", 400)
def milestones(clock, size):
    judges = {f"m{it}": lambda answer: True for it in range(size)}
    with Agent(scripted([]), milestones=judges, max_turns=size + 9) as agent, clock("`milestones`"):
        finish(agent)


@by("nodes", 800)
def workflows(clock, size):
    worker = Agent(scripted([]))
    nodes = {f"n{it}": Node(worker, "Work.", after=[f"n{(it - 1) // 3}"] * bool(it)) for it in range(size)}
    with Workflow(nodes, concurrency=4) as workflow, clock("a workflow"):
        finish(workflow)
    tasks = [{"node_id": f"n{it}", "task": {"goal": "Work."}} for it in range(size)]
    calls = [("start_workflow", {"nodes": tasks[at : at + 8]}) for at in range(0, size, 8)]
    with one_by_one(calls, [], agents={"worker": worker}) as agent, clock("sub-agents, eight a turn"):
        finish(agent)


@by("messages", 400)
def threads(clock, size):
    """bench_threads.py has the cost of each message."""
    with Agent(lambda request: Reply(WORDS, tokens=10)) as agent:
        with clock("`submit` to one thread"):
            for number in range(size):
                agent.submit(WORDS, run_id=str(number), thread="alice")
        with clock("answering that queue"):
            for number in range(size):
                assert agent.run(run_id=str(number)).text == WORDS
        with clock("`runs.thread`"):
            assert len(agent.runs.thread("alice")) == size
        clock.command("`onceward delete --thread`", "delete", "--thread", "alice")
