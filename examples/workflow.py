"""Three agents check a release, two at a time, and a fourth sums up. They share one budget.

    python examples/workflow.py
    onceward log release-2.1

Run again, it returns the same outcome and calls nothing. It writes onceward.db in the current folder.
"""

import asyncio

from onceward import Agent, Node, Reply, Request, ToolCall, Workflow, tool

FINDINGS = {"tests": "412 passed", "licences": "all permissive", "changelog": "up to date"}


@tool(effect_class="pure")
async def inspect(area: str) -> str:
    """Check one area of the release."""
    print(f"inspecting {area}")
    await asyncio.sleep(0.01)
    return FINDINGS[area]


def checking_model(request: Request) -> Reply:
    area, last = request.messages[0].content.split()[-1], request.messages[-1]
    if last.role == "tool":
        return Reply(f"{area}: {last.content}", tokens=60)
    return Reply(tool_calls=[ToolCall("check", "inspect", {"area": area})], tokens=40)


def summing_model(request: Request) -> Reply:
    reports = [line for line in request.messages[0].content.splitlines() if ": " in line]
    return Reply(f"Ship it ({'; '.join(sorted(reports))}).", tokens=100)


checker = Agent(checking_model, tools=[inspect])
nodes = {area: Node(checker, f"Check the {area}") for area in FINDINGS}
nodes["verdict"] = Node(Agent(summing_model), "Decide.", after=list(FINDINGS))

if __name__ == "__main__":
    workflow = Workflow(nodes, concurrency=2, limits={"tokens": 10_000})
    outcome = asyncio.run(workflow.arun("Review release 2.1.", run_id="release-2.1"))
    print(f"{outcome.state}: {outcome.text} {outcome.used['tokens']} tokens")
