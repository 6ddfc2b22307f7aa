"""One call at a time, through each real SDK."""

import random
import socket
import sys
import traceback
from importlib import import_module

import pytest

from onceward import Agent, InvalidInput
from onceward.agent.models import ContextOverflow, Message, ModelError, Request, ToolCall, ToolSpec
from onceward.agent.providers import resolve_model
from providers.dialects import OUTPUT, TOKENS, Say
from providers.strict_server import HANG_UP, KEY, Answer

ASK = Request([Message("system", "Be brief."), Message("user", "Hello")], [ToolSpec("look", "", {})], "run/1")


def own_client(server, **options):
    sdk = import_module(server.provider)
    return (sdk.OpenAI if server.provider == "openai" else sdk.Anthropic)(
        base_url=server.url, api_key=KEY, **options
    )


def test_a_reply_has_its_text_its_calls_and_all_its_tokens(server):
    server.script = [Say("Looking.", [("a", "look", {"at": 1})])]
    reply = server.model(max_tokens=50)(ASK)
    assert (reply.text, reply.tokens, reply.output_tokens) == ("Looking.", TOKENS, OUTPUT)
    assert [(it.id, it.name) for it in reply.tool_calls] == [("a", "look")]
    assert reply.tool_calls[0].arguments in ({"at": 1}, '{"at": 1}')
    assert not reply.truncated and not reply.usage_unknown
    assert server.requests[0]["max_tokens"] == 50 and "Be brief." in str(server.requests[0])


def test_missing_usage_is_unknown_and_not_zero(server):
    server.script = [Say("Hi", metered=False)]
    assert server.model()(ASK).tokens is None


def test_a_call_that_was_cut_off_cannot_run_on_its_defaults(server):
    deleted = []

    def delete(folder: str = "/") -> None:
        deleted.append(folder)

    server.script = [
        Say("", [("a", "delete", {"folder": "a"}), ("b", "delete", {})], stop="cut"),
        Say("Done."),
    ]
    assert (Agent(server.model(), [delete], store="memory://").run("Tidy").text, deleted) == ("Done.", ["a"])


@pytest.mark.parametrize(
    ("first", "may_be_billed"),
    [(Answer(429), False), (Answer(529), False), (Answer(500), True), (HANG_UP, True)],
)
def test_a_retry_is_flagged_if_the_attempt_before_may_have_been_billed(server, first, may_be_billed):
    server.script = [first, Say("Hi")]
    reply = server.model()(ASK)
    assert (reply.tokens, reply.usage_unknown) == (TOKENS, may_be_billed)
    first_key, second_key = [headers["idempotency-key"] for headers in server.headers]
    assert first_key == second_key


def test_every_retry_of_a_users_own_client_is_flagged(server):
    server.script = [Say("Hi"), Answer(429), Say("Hi")]
    model = server.model(client=own_client(server), base_url=None, api_key=None)
    assert [model(ASK).usage_unknown, model(ASK).usage_unknown] == [False, True]


@pytest.mark.parametrize(
    ("script", "tokens"),
    [
        ([Answer(429), Answer(429)], 0),
        ([Answer(500), Answer(429)], None),
        ([Answer(429), Answer(504)], None),
        ([Answer(429), HANG_UP], None),
        ([Answer(200, b"<html>")], None),
        ([Answer(200, {"choices": []})], None),
        ([Say("Well", stop="filtered")], TOKENS),
        ([Answer(500), Say("Well", stop="filtered")], None),
    ],
)
def test_a_failure_says_what_it_cost(server, script, tokens):
    server.script = list(script)
    with pytest.raises(ModelError) as failure:
        server.model(max_retries=1)(ASK)
    assert (type(failure.value), failure.value.tokens, server.script) == (ModelError, tokens, [])


@pytest.mark.parametrize(
    "answer",
    [
        Answer(400, "prompt is too long: 233153 tokens > 200000 maximum"),
        Answer(400, "input length and `max_tokens` exceed context limit: 178959 + 64000 > 200000"),
        Answer(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}}),
        Answer(400, "the request exceeds the available context size, try increasing it"),
        Answer(413, "request_too_large"),
    ],
)
def test_overflow_is_told_from_other_refusals(server, answer):
    server.script = [answer]
    with pytest.raises(ContextOverflow) as overflow:
        server.model()(ASK)
    assert overflow.value.tokens == 0


def test_a_key_that_the_server_quotes_is_in_no_error(server):
    wrong = "dummy-" + "but-wrong"
    with pytest.raises(ModelError, match="answered 401: Incorrect API key") as failure:
        server.model(api_key=wrong)(ASK)
    assert wrong not in "".join(traceback.format_exception(failure.value))
    assert failure.value.__context__ is None


def test_a_key_that_cannot_be_sent_is_in_no_error(server):
    with pytest.raises(ModelError) as failure:
        server.model(api_key=f"{KEY}\nx", max_retries=0)(ASK)
    assert KEY not in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize(
    ("options", "quoted", "secret"),
    [
        ({}, "cannot reach https://me:p@ss-w0rd@upstream.invalid/v1", "ss-w0rd"),
        ({}, "cannot reach https://upstream.invalid/v1?alt=1&api_key=w0rd", "w0rd"),
        ({}, "upstream refused Authorization: Basic bWU6dzByZA==", "bWU6dzByZA"),
        ({"extra_headers": {"X-Gateway-Key": "open-sesame"}}, "open-sesame has expired", "sesame"),
        ({"extra_headers": {"X-Gateway-Key": "hunter2"}}, "hunter2 has expired", "hunter2"),
    ],
)
def test_no_secret_is_in_an_error_wherever_the_server_puts_it(server, options, quoted, secret):
    server.script = [Answer(400, quoted), Answer(200, quoted), Answer(200, quoted.encode()), Say(stop=quoted)]
    for _ in range(4):
        with pytest.raises(ModelError, match=r"\[key\]") as failure:
            server.model(**options)(ASK)
        assert secret not in str(failure.value) and failure.value.__context__ is None


@pytest.mark.parametrize("whose", ["ours", "the user's"])
def test_a_setting_that_the_sdk_refuses_is_named_and_free(server, whose):
    client = {} if whose == "ours" else {"client": own_client(server), "base_url": None, "api_key": None}
    with pytest.raises(ModelError, match=r"was not asked: .*not JSON serializable") as failure:
        server.model(**client, extra_body={"seed": object()})(ASK)
    assert (failure.value.tokens, server.headers) == (0, [])


@pytest.mark.parametrize("keyword", ["stream", "temprature", "tools"])
def test_a_keyword_that_cannot_be_sent_is_refused_at_once(server, keyword):
    with pytest.raises(InvalidInput, match=f"{keyword}="):
        server.model(**{keyword: True})


def test_a_server_that_is_not_listening_cost_nothing(server):
    with socket.socket() as reserved, pytest.raises(ModelError, match="ConnectError") as failure:
        reserved.bind(("127.0.0.1", 0))
        server.model(base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}", max_retries=1)(ASK)
    assert failure.value.tokens == 0


def test_a_server_that_took_the_request_and_then_stopped_listening_may_have_billed(server):
    def stop():
        server.shutdown()
        server.socket.close()
        return HANG_UP

    server.script = [stop]
    with pytest.raises(ModelError, match="ConnectError") as failure:
        server.model(max_retries=1)(ASK)
    assert failure.value.tokens is None


def test_any_history_is_sent_in_a_form_that_the_api_accepts(server):
    pick = random.Random(6).choice
    texts = ["", " \n", "words", "nul\0", "lone \ud800"]
    ids = ["a", "b", "", "call00000", "functions.look:0", "x" * 200]
    arguments = [{"at": 1}, '{"at": 1}', '{"at', "[1]", [1], None, 7, "NaN", {"at": "\ud800"}, '{"a":1e999}']

    def message(role):
        names = [pick(["look", "", "multi.tool use", "y" * 99]) for _ in range(pick([0, 1, 3]))]
        calls = [ToolCall(pick(ids), name, pick(arguments)) for name in names if role == "assistant"]
        return Message(role, pick(texts), calls, pick(ids) if role == "tool" else None, pick([True, False]))

    model = server.model(tool_choice="auto" if server.provider == "openai" else {"type": "auto"})
    for _ in range(80):
        server.script = [Say("Fine.")]
        history = [message(pick(["system", "user", "assistant", "tool"])) for _ in range(pick(range(9)))]
        assert model(Request(history, pick([(), ASK.tools]))).text == "Fine."


def test_results_stay_with_their_calls_when_ids_are_replaced(server):
    calls = [ToolCall("same", "look", {"n": 1}), ToolCall("same", "look", {"n": 2})]
    results = [Message("tool", text, tool_call_id="same") for text in ("one", "two")]
    server.script = [Say("Fine.")]
    server.model()(Request([Message("assistant", "", calls), Message("user", "An aside."), *results]))
    sent = server.requests[0]["messages"][2:]
    sent = sent if server.provider == "openai" else sent[0]["content"]
    answers = [(it.get("tool_call_id") or it["tool_use_id"], str(it["content"])) for it in sent[:2]]
    assert [call_id for call_id, _ in answers] == ["same", "call00000"] and "An aside." in str(sent[2])
    assert "one" in answers[0][1] and "two" in answers[1][1]


def test_the_server_refuses_an_unanswered_call(server):
    client = own_client(server)
    call = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    block = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    create, reply = (
        (client.chat.completions.create, {"tool_calls": [call]})
        if server.provider == "openai"
        else (client.messages.create, {"content": [block]})
    )
    user = {
        "role": "user",
        "content": "Hi" if server.provider == "openai" else [{"type": "text", "text": "Hi"}],
    }
    with pytest.raises(import_module(server.provider).BadRequestError):
        create(model="test-model", max_tokens=9, messages=[user, {"role": "assistant", **reply}, user])
    assert "tool_" in server.invalid.pop()


def test_a_name_finds_its_provider(server, monkeypatch):
    monkeypatch.setenv(f"{server.provider.upper()}_BASE_URL", server.url)
    monkeypatch.setenv(f"{server.provider.upper()}_API_KEY", KEY)
    server.script = [Say("Hi")]
    assert Agent(f"{server.provider}:llama3:8b", store="memory://").run("Hello").text == "Hi"
    assert server.requests[0]["model"] == "llama3:8b"


def test_a_missing_sdk_names_its_extra(server, monkeypatch):
    monkeypatch.setitem(sys.modules, server.provider, None)
    with pytest.raises(ImportError, match=rf"onceward\[{server.provider}\]"):
        server.model()


@pytest.mark.parametrize("model", ["gpt", "openai:", None])
def test_an_unknown_model_is_refused(model):
    with pytest.raises(InvalidInput, match="openai:MODEL"):
        resolve_model(model)
