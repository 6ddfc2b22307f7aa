"""Streamed replies, and one model shared by many threads and event loops."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from attrs import evolve
from pydantic_ai.models.fallback import FallbackModel

from onceward import Agent, Message, ModelError, OpenAIModel, ProviderModel, Request, ToolSpec
from providers import dialects
from providers.dialects import TOKENS, Say
from providers.strict_server import KEY, TODAYS, Answer, at, pydantic_model

ASK = Request([Message("user", "Hello")], [ToolSpec("look", "", {})])


def listening():
    heard = []
    return heard, evolve(ASK, on_text=heard.append, on_retry=lambda: heard.append(None))


@at()
def test_a_streamed_reply_is_the_same_reply_and_only_its_text_is_heard(server):
    thought = "Hm." * (server.provider != "mistral")
    server.script = [Say("Let me look.", [("call00000", "look", {"at": 1})], thought=thought)] * 2
    model, (heard, request) = server.todays_model(), listening()
    whole, streamed = model(ASK), model(request)
    assert heard == ["Let ", "me l", "ook."]
    for reply in (whole, streamed):
        assert (reply.text, reply.tokens, reply.usage_unknown) == ("Let me look.", TOKENS, False)
        assert [it.name for it in reply.tool_calls] == ["look"] and bool(reply.reasoning) == bool(thought)
    assert whole.usd == streamed.usd > 0
    server.script = [Say("Seen.")]
    said = Message("assistant", streamed.text, streamed.tool_calls, reasoning=streamed.reasoning)
    model(evolve(ASK, messages=[*ASK.messages, said, Message("tool", "x", (), said.tool_calls[0].id)]))


@at()
def test_a_stream_that_ends_early_is_asked_for_again_and_never_taken_for_an_answer(server):
    text = "Do not pay this order."
    server.script = [Say(text, events=4), Say(text), *[Say(text, events=4)] * 3]
    model, (heard, request) = server.todays_model(), listening()
    reply = model(request)
    assert (reply.text, reply.usage_unknown) == (text, True)
    assert heard.index(None) > 0 and "".join(heard[heard.index(None) + 1 :]) == text
    with pytest.raises(ModelError) as failure:
        model(request)
    assert (failure.value.tokens, server.script) == (None, [])


def test_an_error_in_a_stream_or_in_its_place_is_reported(server):
    error = {"type": "error", "error": {"type": "api_error", "message": f"{KEY} broke the upstream"}}
    for answer in (Answer(200, events=[error]), Answer(200, error)):
        server.script = [answer]
        with pytest.raises(ModelError, match=r"\[key\] broke the upstream"):
            server.model(max_retries=0)(listening()[1])


@at("openai")
def test_usage_that_every_chunk_repeats_is_counted_once(server):
    body = server.body_of(Say("A long reply."))
    server.script = [
        Answer(200, events=[it | {"usage": body["usage"]} for it in dialects.completion_events(body)])
    ]
    assert server.model()(listening()[1]).tokens == TOKENS


@pytest.mark.parametrize("kind", ["", "Async"])
def test_a_client_of_ones_own_carries_the_request(server, kind):
    name = kind + ("OpenAI" if server.provider == "openai" else "Anthropic")
    client = getattr(import_module(server.provider), name)(
        base_url=server.url, api_key=KEY, default_headers={"x-team": "a"}
    )
    model = server.model(client=client, base_url=None, api_key=None, extra_headers={"x-more": "b"})
    server.script = [Say("Hello there."), Answer(401, f"{KEY} has expired")]
    heard, request = listening()
    assert model(request).text == "".join(heard) == "Hello there."
    assert (server.headers[0]["x-team"], server.headers[0]["x-more"]) == ("a", "b")
    with pytest.raises(ModelError, match=r"401: \[key\] has expired") as failure:
        model(request)
    assert failure.value.tokens == 0


@at("openai")
def test_a_synchronous_client_routes_the_request_its_own_way(server):
    client = import_module("openai").AzureOpenAI(azure_endpoint=server.url, api_key=KEY, api_version="2026")
    server.script = [Say("Hi")]
    assert OpenAIModel("mine", client=client)(ASK).text == "Hi"
    assert server.paths == ["/v1/openai/deployments/mine/chat/completions?api-version=2026"]


@at()
def test_a_run_is_streamed_and_told_when_its_text_starts_again(server):
    async def heard():
        return [
            (it.kind, it.text) async for it in Agent(server.todays_model(), store="memory://").astream("Hi")
        ]

    server.script = [Say("Do not pay this order.", events=4), Say("Pay it.")]
    events = asyncio.run(heard())
    discarded = [kind for kind, _ in events].index("discard")
    assert discarded > 0 and "".join(text for _, text in events[discarded + 1 : -1]) == "Pay it."


@at("openai", "google")
def test_one_model_serves_many_threads_and_loops_at_once(server):
    together = threading.Barrier(6, timeout=60)
    server.script = [lambda: (together.wait(), Say("Hi"))[1]] * 18
    model = server.model() if server.provider == "openai" else pydantic_model("google", server.url, "gemini")
    agent = Agent(model, store="memory://")
    with ThreadPoolExecutor(6) as pool:
        outcomes = list(
            pool.map(lambda n: asyncio.run(agent.arun("Hi")) if n % 3 else agent.run("Hi"), range(18))
        )
    assert {(it.text, it.unmetered) for it in outcomes} == {("Hi", 0)}


@at("openai")
def test_a_subclass_keeps_its_own_code_round_the_call(server):
    class Shouting(OpenAIModel):
        def __call__(self, request):
            return evolve(reply := super().__call__(request), text=reply.text.upper())

    server.script = [Say("Hi")]
    assert Agent(Shouting("m", base_url=server.url, api_key=KEY), store="memory://").run("Hi").text == "HI"


@at("deepseek")
def test_a_fallback_flags_what_the_first_model_may_have_billed(server):
    models = [pydantic_model("deepseek", server.url, it) for it in ("deepseek-flash", TODAYS["deepseek"])]
    model = ProviderModel(FallbackModel(*models), max_retries=0)
    server.script = [Answer(429), Say("Hi"), Answer(500), Say("Hi"), Answer(429), Answer(429, "Slow down")]
    assert [model(ASK).usage_unknown, model(ASK).usage_unknown] == [False, True]
    with pytest.raises(ModelError, match="Slow down") as failure:
        model(ASK)
    assert failure.value.tokens == 0
