"""Which endings of a call are answers, and which errors are overflows, through each real SDK."""

from typing import get_args

import pytest
from anthropic.types import StopReason
from anthropic.types.beta import BetaStopReason

from onceward import Agent, ContextOverflow, Message, ModelError, Request
from providers.dialects import TOKENS, Say
from providers.strict_server import Answer, at

ASK = Request([Message("user", "Hello")])
PAY = [("a", "pay", {})]
only_openai = at("openai")

WHOLE = ["stop", "end_turn", "stop_sequence", "eos", "eos_token", "STOP", "COMPLETE", "", None]
CALLING = ["tool_calls", "tool_use", "function_call", "TOOL_CALL"]
UNFINISHED = [
    "length",
    "max_tokens",
    "MAX_TOKENS",
    "model_length",
    "model_context_window_exceeded",
    "pause_turn",
]
NO_ANSWER = [
    *sorted({*get_args(StopReason), *get_args(BetaStopReason)} - {*WHOLE, *CALLING, *UNFINISHED}),
    *["error", "content_filter", "abort", "insufficient_system_resource", "SAFETY", "a_new_reason"],
]

OVERFLOWS = [
    "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens.",
    "Your input exceeds the context window of this model. Please adjust your input and try again.",
    "Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300000 tokens.",
    "Invalid 'messages[3].content': string too long. Expected a string with maximum length 10485760.",
    "Invalid 'messages': array too long. Expected an array with maximum length 2048.",
    "prompt is too long: 213462 tokens > 200000 maximum",
    "input length and `max_tokens` exceed context limit: 178959 + 64000 > 200000",
    "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
    "Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length",
    "This model's maximum context length is 65536 tokens. However, you requested 70000 tokens "
    "(62000 in the messages, 8000 in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: 1024. This model's maximum context length is 8192 "
    "tokens and your request has 7500 input tokens (1024 > 8192 - 7500).",
    "The decoder prompt (length 5951) is longer than the maximum model length of 4096.",
    "Input prompt (2664 tokens) is too long and exceeds limit of 2048",
    "the request exceeds the available context size, try increasing it",
    "Requested tokens (5000) exceed context window of 4096",
    "the input length exceeds the context length",
    "prompt too long; exceeded max context length by 120 tokens",
    "Input is too long for requested model.",
    "Too many input tokens. Max input tokens: 8192, request input token count: 9000",
    "This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens.",
    "Please reduce the length of the messages or completion.",
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    "The number of tokens to keep from the initial prompt is greater than the context length",
    "Trying to keep the first 5000 tokens when context the overflows. However, the model is loaded with "
    "context length of only 4096 tokens, which is not enough.",
    "prompt token count of 130000 exceeds the limit of 128000",
    "invalid params, context window exceeds limit",
    "Your request exceeded model token limit: 262144 (requested: 291351)",
    "Range of input length should be [1, 30720]",
    "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 4000 `inputs` tokens and 99 `max_new_tokens`",
    "too many tokens: total number of tokens in the prompt cannot exceed 4081 - received 6000.",
]
NOT_OVERFLOWS = [
    "Request too large for model `llama` on tokens per minute (TPM): Limit 6000, Requested 9000, please "
    "reduce your message size and try again.",
    "Rate limit reached. Reduce the length of the messages, or wait.",
    "Too many tokens, please wait before trying again.",
    "Input token count exceeds your quota.",
    "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens",
    "max_tokens is too large: 50000. This model supports at most 16384 completion tokens.",
    "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the "
    "`context_window` for this model",
    "max_completion_tokens=90000 cannot be greater than max_model_len=8192",
    "max_tokens exceeds the context length of the model",
    "'max_tokens' or 'max_completion_tokens' is too large: 9000. This model's maximum context length is 8192 "
    "tokens and your request has 20 input tokens (9000 > 8192 - 20).",
    "This model's maximum context length is 6048 tokens. However, you requested 6616 tokens "
    "(568 in the messages, 6048 in the completion). Please reduce the length of the messages or completion.",
    "input length and `max_tokens` exceed context limit: 12 + 200000 > 200000",
]
OTHER_ERRORS = [
    "context deadline exceeded",
    "Unknown parameter: 'context_window'.",
    "Invalid 'tools[0].function.description': string too long.",
    "Invalid 'messages[2].tool_calls[0].id': string too long.",
]


def failure(server, model, answer):
    server.script = [answer]
    with pytest.raises(ModelError) as raised:
        model(ASK)
    return raised.value


def test_a_reason_known_to_be_good_is_an_answer(server):
    model = server.model()
    for reason in WHOLE + CALLING:
        server.script = [Say("Paying.", PAY, reason)]
        reply = model(ASK)
        assert (reply.text, reply.truncated) == ("Paying.", False)
        assert [it.arguments for it in reply.tool_calls] in ([{}], ["{}"])


def test_a_reply_that_was_cut_off_or_paused_is_continued(server):
    agent = Agent(server.model(), store="memory://")
    for reason in UNFINISHED:
        server.script = [Say("It is ", stop=reason), Say("long.")]
        assert agent.run("Read").text == "It is long.", reason


def test_any_other_reason_blocks_the_run_is_charged_and_runs_no_call(server):
    def pay() -> None:
        paid.append(1)

    paid, agent = [], Agent(server.model(), [pay], store="memory://")
    assert "schema_enforcement_failed" in NO_ANSWER
    for reason in NO_ANSWER:
        server.script = [Say("Half an ans", PAY, reason), Say("Whole.")]
        outcome = agent.run("Pay", run_id=reason)
        assert (outcome.state, outcome.used["tokens"], paid) == ("blocked", TOKENS, []), reason
        assert reason in outcome.detail
        assert (agent.run(run_id=reason).text, paid) == ("Whole.", [])


def test_calls_that_are_announced_but_absent_are_no_answer(server):
    model = server.model()
    for reason in CALLING:
        error = failure(server, model, Say("I will pay now.", stop=reason))
        assert (reason in str(error), error.tokens) == (True, TOKENS)


@only_openai
@pytest.mark.parametrize(
    ("message", "choice", "named"),
    [
        ({"function_call": {"name": "pay", "arguments": "{}"}}, {}, "tool calls"),
        ({"tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "pay"}}]}, {}, "tool calls"),
        ({"tool_calls": [{"function": {"name": "pay"}}, {"name": "pay"}]}, {}, "tool calls"),
        ({"tool_calls": {"name": "pay"}}, {}, "other than a reply"),
        ({"content": [{"type": "tool_use", "name": "pay"}]}, {}, "tool calls"),
        ({"content": None, "refusal": "I cannot."}, {}, "refusal: I cannot."),
        ({"refusal": "I cannot."}, {}, "refusal: I cannot."),
        ({"content": [{"type": "refusal", "refusal": "I cannot."}]}, {}, "refusal: I cannot."),
        ({}, {"error": {"code": 502, "message": "The upstream left."}}, "The upstream left."),
        ({}, {"message": None}, "no message"),
    ],
)
def test_a_good_reason_does_not_excuse_a_bad_message(server, message, choice, named):
    body = server.body_of(Say("A prompt is too long when"))
    body["choices"][0]["message"].update(message)
    body["choices"][0].update(choice)
    error = failure(server, server.model(), Answer(200, body))
    assert (type(error), error.tokens) == (ModelError, TOKENS) and named in str(error)


@only_openai
def test_the_empty_fields_of_a_compatible_server_spoil_no_answer(server):
    body = server.body_of(Say("Hi")) | {"error": None}
    empty = {"refusal": "", "tool_calls": [], "function_call": {"name": "", "arguments": ""}}
    body["choices"][0]["message"].update(empty)
    server.script = [Answer(200, body)]
    assert server.model()(ASK).text == "Hi"


def test_an_error_beside_half_a_reply_is_no_answer(server):
    body = server.body_of(Say("Half an ans", PAY)) | {"error": {"message": "The upstream left."}}
    error = failure(server, server.model(), Answer(200, body))
    assert (error.tokens, "The upstream left." in str(error)) == (TOKENS, True)


@pytest.mark.parametrize("status", [400, 200])
def test_an_overflow_is_known_in_any_providers_words(server, status):
    model = server.model()
    for words in OVERFLOWS:
        error = failure(server, model, Answer(status, words))
        assert type(error) is ContextOverflow and words in str(error), words


@pytest.mark.parametrize("status", [400, 413, 200])
def test_a_rate_limit_or_a_reply_limit_is_no_overflow(server, status):
    model = server.model()
    for words in NOT_OVERFLOWS + OTHER_ERRORS * (status != 413):
        error = failure(server, model, Answer(status, words))
        assert type(error) is ModelError and words in str(error), words


def test_an_error_is_read_in_any_shape(server):
    model, words = server.model(max_retries=0), "prompt is too long"
    for status, body, kind in [
        (400, [{"error": {"message": words}}], ContextOverflow),
        (400, {"error": {"message": "Provider returned error", "metadata": {"raw": words}}}, ContextOverflow),
        (422, {"detail": words}, ContextOverflow),
        (500, {"error": words}, ContextOverflow),
        (502, words.encode(), ContextOverflow),
        (200, words.encode(), ContextOverflow),
        (200, {"object": "error", "message": words, "code": 400}, ContextOverflow),
        (200, {"choices": None, "base_resp": {"status_msg": words}}, ContextOverflow),
        (200, {"error": {"message": "No.", "code": "context_length_exceeded"}}, ContextOverflow),
        (200, {"error": {"message": words, "code": 429}}, ModelError),
        (429, words, ModelError),
        (413, {"error": {"message": "Request too large", "code": "rate_limit_exceeded"}}, ModelError),
        (422, {"detail": [{"msg": "Field required", "input": words}]}, ModelError),
    ]:
        assert type(failure(server, model, Answer(status, body))) is kind, body
