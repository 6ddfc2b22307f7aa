"""What today's providers need, each through its real SDK. A refused request fails its test."""

import base64
import json
import multiprocessing
import os
import signal

import pytest
from attrs import evolve

from onceward import Agent, Image, InvalidInput, Message, OpenAIModel, ProviderModel, Request, tool
from onceward.stores.memory import MemoryBackend
from providers.dialects import INPUT, TOKENS, Say
from providers.strict_server import KEY, TODAYS, Answer, at, pydantic_model
from stores.legible import records_of

PNG = Image(b"\x89PNG\r\n\x1a\n" + b"of the prompt")
GIF = Image(b"GIF89a" + b"of the result")


def look(page: int) -> str:
    return "x" * 400


def thinking(turn, text=""):
    return Say(text, [(f"call0000{turn}", "look", {"page": turn})], thought=f"Thought {turn}.")


def agent_at(server, *tools, model=None, **options):
    return Agent(model or server.todays_model(), tools or [look], **{"store": "memory://", **options})


def holds(request, image):
    return base64.b64encode(image.data).decode().rstrip("=") in json.dumps(request)


@at("openai", "anthropic", "google", "deepseek")
def test_reasoning_goes_back_after_a_kill_and_is_stored_once(server, tmp_path):
    def pay(order: int) -> str:
        with (tmp_path / "bank").open("a") as bank:
            bank.write(f"{order}\n")
        return "Paid."

    def kill():
        os.kill(worker.pid, signal.SIGKILL)
        return Say("Lost.")

    store = f"sqlite:///{tmp_path}/runs.db"
    agent = agent_at(server, pay, look, store=store, instructions="Be brief.")
    paying = Say("Pay.", [("a", "pay", {"order": 7})], thought="It is due.")
    server.script = [paying, thinking(1), kill, thinking(2), Say("Done.", thought="That is all.")]
    worker = multiprocessing.get_context("fork").Process(target=lambda: agent.run("Pay", run_id="r"))
    worker.start()
    worker.join()
    outcome = agent.run(run_id="r")
    assert (worker.exitcode, outcome.text, (tmp_path / "bank").read_text()) == (-9, "Done.", "7\n")
    assert (outcome.used["tokens"], outcome.unmetered) == (4 * TOKENS, 1)
    assert server.requests[2] == server.requests[3]
    assert [json.dumps(server.requests[-1]).count(it) for it in ("It is due.", "Pay.")] == [1, 1]
    assert "Pay." not in outcome.messages[1].reasoning
    stored = records_of(agent.runs._backend, "run/r")
    assert stored.count(b"It is due.") == 1 and KEY.encode() not in stored
    agent.close()


@at("openai", "anthropic", "google", "deepseek")
@pytest.mark.filterwarnings("ignore:.*rejected a replayed thinking block")
def test_the_server_refuses_a_history_without_its_reasoning(server):
    server.script = [thinking(0), Say("Done.")]
    model = server.todays_model(max_retries=0)

    def tampering(request):
        reply = model(request)
        outline = json.loads(reply.reasoning)
        for part in outline["parts"]:
            part.pop("provider_details", None)
            if part["part_kind"] == "thinking":
                part.update(content="", signature="AAAA")
        return evolve(reply, reasoning=json.dumps(outline))

    agent_at(server, model=tampering).run("Read")
    assert server.invalid
    server.invalid.clear()


@at("openai")
def test_openais_new_models_get_tools_through_the_responses_api(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for model in (f"openai:{TODAYS['openai']}", server.todays_model(max_tokens=70, reasoning_effort="low")):
        server.script = [thinking(0), Say("Done.")]
        assert agent_at(server, model=model).run("Read").text == "Done."
    last = server.requests[-1]
    assert (last["max_output_tokens"], last["reasoning"]["effort"], last["store"]) == (70, "low", False)


@pytest.mark.parametrize(
    ("options", "api"),
    [
        ({}, "Responses"),
        ({"max_tokens": 9}, "Responses"),
        ({"stop": "."}, "Chat"),
        ({"base_url": "http://127.0.0.1:1"}, "Chat"),
    ],
)
def test_another_model_gets_the_responses_api_only_at_openai_and_if_its_keywords_allow(options, api):
    assert type(OpenAIModel("gpt-next", api_key=KEY, **options).acall._model).__name__ == f"OpenAI{api}Model"


@at("anthropic")
@pytest.mark.filterwarnings("ignore:.*rejected a replayed thinking block")
@pytest.mark.parametrize("options", [{}, {"thinking": {"type": "enabled", "budget_tokens": 2000}}])
def test_a_run_goes_on_when_compaction_has_unbound_its_thinking_blocks(server, options):
    server.script = [*map(thinking, range(8)), Say("Done.")]
    model = server.model("claude-sonnet-4-6" if options else TODAYS["anthropic"], **options)
    outcome = agent_at(server, model=model, max_context_tokens=600).run("Read")
    assert (outcome.text, outcome.used["tokens"], outcome.unmetered) == ("Done.", 9 * TOKENS, 0)
    assert server.invalid and all("bound to a different" in it for it in server.invalid)
    server.invalid.clear()


@at("openai", "anthropic")
def test_reasoning_takes_room_only_if_it_is_sent_back(server):
    def is_compacted(name, **say):
        server.script = [
            Say("", [(f"c{n}", "look", {"page": n})], hidden_tokens=30_000, **say) for n in range(6)
        ]
        server.script.append(Say("Done."))
        agent = agent_at(server, model=server.model(name))
        assert agent.run("Read", run_id=name).used["tokens"] == 7 * TOKENS + 180_000
        return "compacted" in [it.kind for it in agent.runs.log(name)]

    assert not is_compacted("test-model")
    if server.provider == "openai":
        assert is_compacted(TODAYS["openai"], thought="Hm.")


@at("mistral", "openai")
def test_mistral_is_told_why_a_call_was_denied(server):
    """By its own SDK, or at any server that speaks Chat Completions."""
    server.script = [thinking(0), thinking(1), Say("Sorry.")]
    agent = agent_at(server, tool(approval=True)(look), model=server.model(TODAYS["mistral"]))
    for _ in range(2):
        (waiting,) = agent.run("Read", run_id="r").waiting
        agent.runs.deny("r", waiting.id, reason="Not today.")
    assert agent.run(run_id="r").text == "Sorry."
    sent = json.dumps(server.requests[-1])
    assert sent.count("Not today.") == 2 and "[Signal]" not in sent and "urgency" not in sent
    assert len(server.invalid) == (server.provider == "openai")  # It is refused once, and remembers.
    server.invalid.clear()


@at("anthropic")
def test_anthropic_is_asked_to_cache_a_prefix_that_stays_the_same(server):
    server.script = [thinking(0), thinking(1), Say("Done."), Say("Done.")]
    agent_at(server, instructions="Be brief.").run("Read")
    for earlier, later in zip(server.requests, server.requests[1:], strict=False):
        assert "cache_control" in later and "cache_control" in later["system"][-1]
        assert later | {"messages": later["messages"][:-2]} == earlier
    agent_at(server, model=server.todays_model(cache=False)).run("Read")
    assert "cache_control" not in json.dumps(server.requests[-1])


@at("anthropic")
def test_anthropic_takes_a_long_reply_and_a_temperature_only_warns(server):
    server.script = [Say("Hi")]
    with pytest.warns(UserWarning, match="temperature"):
        outcome = agent_at(
            server, model=server.model("claude-haiku-4-5", temperature=0, max_tokens=64_000)
        ).run("Hi")
    assert (outcome.text, outcome.used["tokens"], outcome.unmetered) == ("Hi", TOKENS, 0)
    assert server.requests[0]["max_tokens"] == 64_000


@at("openai")
@pytest.mark.parametrize("known_by", ["its name", "its fingerprint"])
def test_an_answer_to_a_prompt_that_ollama_cut_is_no_answer(server, monkeypatch, known_by):
    monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
    monkeypatch.setenv("OLLAMA_API_KEY", KEY)
    body = server.body_of(Say("Sure.")) | (
        {} if known_by == "its name" else {"system_fingerprint": "fp_ollama"}
    )
    server.script = [Answer(200, body)] * 2
    agent = agent_at(server, model="ollama:llama3" if known_by == "its name" else server.model())
    assert agent.run("word " * INPUT).text == "Sure."
    outcome = agent.run("word " * 3 * INPUT)
    assert (outcome.state, outcome.used["tokens"]) == ("blocked", TOKENS)
    assert "OLLAMA_CONTEXT_LENGTH" in outcome.detail


@at("openai")
def test_what_a_compatible_server_leaves_out_is_filled_in(server):
    def ping(n: int = 0) -> str:
        return f"pong {n}"

    calls = [
        {"id": None, "function": {"name": "ping", "arguments": None}},
        {"id": "", "type": "function", "function": {"name": "ping", "arguments": {"n": 1}}},
        {"function": {"name": "ping", "arguments": ""}},
    ]
    parts = [{"type": "text", "text": "Do"}, {"type": "text", "text": "ne."}]
    server.script = [
        Answer(200, {"choices": [{"message": {"tool_calls": calls}}], "usage": {"total_tokens": 30}}),
        Answer(200, {"choices": [{"message": {"content": parts}}], "usage": None}),
    ]
    outcome = agent_at(server, tool(effect_class="pure")(ping), model=server.model()).run("Ping")
    assert [it.content for it in outcome.messages[2:]] == ["pong 0", "pong 1", "pong 0", "Done."]
    assert outcome.unmetered == 1 and outcome.used["tokens"] > 30


@at()
def test_images_reach_the_model_from_the_prompt_and_from_a_result(server):
    def look(page: int) -> list:
        return [GIF, Image(b"<svg/>", "image/svg+xml")]

    server.script = [thinking(0), Say("Seen.")]
    is_for_chat = server.provider == "deepseek"  # Its own models take no images.
    model = OpenAIModel("gpt-4o", base_url=server.url, api_key=KEY) if is_for_chat else None
    assert agent_at(server, look, model=model).run("Look", images=[PNG]).text == "Seen."
    first, second = server.requests
    assert holds(first, PNG) and holds(second, PNG) and holds(second, GIF)
    assert "image/svg+xml is left out" in json.dumps(second)


@at("openai", "anthropic", "google")
def test_the_next_run_of_a_thread_sends_the_earlier_reasoning_and_images(server):
    server.script = [thinking(0), Say("One.", thought="So."), Say("Two.")]
    agent = agent_at(server)
    agent.run("Look", thread="t", images=[PNG])
    assert agent.run("And now?", thread="t").text == "Two."
    assert holds(server.requests[-1], PNG) and "Thought 0." in json.dumps(server.requests[-1])


def test_a_refused_image_in_a_result_is_left_out_but_one_in_the_prompt_blocks(server):
    def look(page: int) -> Image:
        return GIF

    refusal = Answer(400, "Could not process image")
    server.script = [Say("", [("a", "look", {"page": 0})]), refusal, Say("I cannot see it."), refusal]
    agent = agent_at(server, look, model=server.model())
    assert agent.run("Look").text == "I cannot see it."
    assert not holds(server.requests[-1], GIF) and "provider refused them" in json.dumps(server.requests[-1])
    assert "Could not process image" in agent.run("Look", images=[PNG]).detail


@at("openai", "google")
def test_a_deploy_may_change_the_provider_in_mid_run(server):
    server.script = [thinking(0), Answer(401)]
    store = MemoryBackend()
    assert agent_at(server, store=store).run("Read", run_id="r").state == "blocked"
    with type(server)("anthropic") as other:
        other.script = [Say("Done.")]
        assert agent_at(other, store=store).run(run_id="r").text == "Done."
        other.shutdown()
    assert "Thought" not in json.dumps(other.requests) and not other.invalid


@at("google")
def test_any_providers_name_or_model_is_a_model(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    name = TODAYS["google"]
    for model in (
        f"google:{name}",
        pydantic_model("google", server.url, name),
        ProviderModel(f"google:{name}", max_tokens=9),
    ):
        server.script = [Say("Hi")]
        assert agent_at(server, model=model).run("Hi").text == "Hi"
    assert server.requests[-1]["generationConfig"]["maxOutputTokens"] == 9


@pytest.mark.parametrize(
    ("model", "settings", "named"),
    [
        ("gogle:gemini", {}, "gogle"),
        ("google:gemini", {}, "GOOGLE_API_KEY"),
        ("anthropic:claude", {}, "ANTHROPIC_API_KEY"),
        ("openai:gpt", {}, "OPENAI_API_KEY"),
        ("openai:gpt", {"max_token": 9}, "max_token="),
    ],
)
def test_a_model_that_cannot_be_made_says_why(model, settings, named):
    with pytest.raises(InvalidInput, match=named):
        ProviderModel(model, **settings)


@at()
def test_each_provider_blocks_on_a_filter_continues_a_cut_and_quotes_no_key(server):
    agent = agent_at(server)
    server.script = [
        Say("Half", stop="error" if server.provider == "mistral" else "filtered"),
        Answer(403, f"{KEY} has expired"),
    ]
    server.script += [Say("It is ", stop="cut"), Say("long.")]
    assert [agent.run("Read", run_id="r").used["tokens"], agent.runs.status("r").state] == [TOKENS, "blocked"]
    assert "[key] has expired" in agent.run(run_id="r").detail
    outcome = agent.run(run_id="r")
    assert (outcome.text, outcome.used["tokens"], outcome.unmetered) == ("It is long.", 3 * TOKENS, 0)


def test_a_model_of_pydantic_ais_that_is_a_function_works_and_leaks_no_exception():
    from pydantic_ai.messages import ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    def answer(messages, info):
        if "fail" in str(messages):
            raise RuntimeError("hunter2")
        return ModelResponse([TextPart("Hi")])

    heard = []
    assert (
        ProviderModel(FunctionModel(answer))(Request([Message("user", "Hi")], on_text=heard.append)).text
        == "Hi"
    )
    detail = Agent(FunctionModel(answer), store="memory://").run("fail").detail
    assert heard == ["Hi"] and "RuntimeError" in detail and "hunter2" not in detail
