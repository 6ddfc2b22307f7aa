"""Each of these handles the whole history on every turn, so each is timed without onceward too."""

import asyncio
import os
import sys

from features.agents import finish, look_up
from features.timing import ROOT, STORE, by
from onceward import Agent, Guard

sys.path.insert(0, str(ROOT / "tests"))
os.environ |= {"LANGSMITH_TRACING_V2": "false", "no_proxy": "127.0.0.1"}  # Nothing leaves the machine.


@by("turns", 80)
def providers(clock, size):
    import pydantic_ai

    from providers.dialects import Say
    from providers.strict_server import StrictServer, pydantic_model

    for provider in ("openai", "anthropic"):
        script = [
            *(Say(calls=[(f"call_{it}", "look_up", {"order": it})]) for it in range(size)),
            Say("Done."),
        ]
        with StrictServer(provider) as server:
            server.script += script
            agent = Agent(server.model(), [look_up], max_turns=size + 1)
            with agent, clock(f"`{provider}:`, with its local server"):
                assert finish(agent).turns >= size
            if provider == "anthropic":
                server.script += script
                alone = pydantic_ai.Agent(pydantic_model(provider, server.url, "test-model"), tools=[look_up])
                with clock("the same, by Pydantic AI alone"):
                    asyncio.run(alone.run("Go.", usage_limits=pydantic_ai.UsageLimits(request_limit=None)))
            server.shutdown()


@by("turns", 120)
def pydantic_engine(clock, size):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, UsageLimits
    from pydantic_ai.models.function import FunctionModel

    from onceward.integrations.pydantic_ai import OncewardDurability

    def model(messages, info):
        order = len(messages) // 2
        return ModelResponse(
            [ToolCallPart("look_up", {"order": order}) if order < size else TextPart("Done.")]
        )

    with Guard(STORE) as guard:
        alone, durable = (
            Agent(FunctionModel(model), name="shop", tools=[look_up], capabilities=it)
            for it in ([], [OncewardDurability(guard)])
        )
        for job, agent in {
            "Pydantic AI alone": alone,
            "`OncewardDurability`": durable,
            "its replay": durable,
        }.items():
            with clock(job):
                done = asyncio.run(agent.run("Go.", run_id="r", usage_limits=UsageLimits(request_limit=None)))
            assert done.output == "Done."


@by("turns", 200)
def langchain(clock, size):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool

    from onceward.integrations.langchain import GuardMiddleware

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def replies():
        for order in range(size):
            yield AIMessage("", tool_calls=[{"name": "look_up", "args": {"order": order}, "id": str(order)}])
        yield AIMessage("Done.")

    config = {"configurable": {"thread_id": "alice"}, "recursion_limit": 2 * size + 9}
    with Guard(STORE) as guard:
        for job, middleware in {"LangChain alone": [], "`GuardMiddleware`": [GuardMiddleware(guard)]}.items():
            tools = [tool(look_up, description="Look up.")]
            agent = create_agent(Model(messages=replies()), tools, middleware=middleware)
            with clock(job):
                assert agent.invoke({"messages": [("user", "Go.")]}, config)["messages"][-1].text == "Done."
