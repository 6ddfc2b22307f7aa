"""A server on loopback that speaks one provider's API, refuses what it refuses, and follows a script."""

import json
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from onceward import AnthropicModel, OpenAIModel, ProviderModel
from providers import api_rules, dialects
from providers.api_rules import Invalid
from providers.dialects import Say

KEY = "dummy-key-for-the-local-server"
HANG_UP = object()
# By the end of its path: an API's rules, its reply, and that as a stream.
APIS = {
    "/chat/completions": (api_rules.check_openai, dialects.completion, dialects.completion_events),
    "/v1/responses": (api_rules.check_responses, dialects.response, dialects.response_events),
    "/v1/messages": (api_rules.check_anthropic, dialects.message, dialects.message_events),
    "enerateContent": (api_rules.check_google, dialects.content, dialects.content_events),
}
TODAYS = {
    "openai": "gpt-6.1-sol",
    "anthropic": "claude-sonnet-5-5",
    "google": "gemini-3.1-pro-preview",
    "deepseek": "deepseek-v4-pro",
    "mistral": "mistral-large-latest",
}


def at(*providers):
    """The servers that a test is run against. With none, all."""
    return pytest.mark.parametrize("server", providers or list(TODAYS), indirect=True)


@dataclass
class Answer:
    status: int
    body: object = "try again"
    events: list | None = None  # In place of the body.


def model_at(provider, url, name="test-model", **options):
    """Always at a local URL."""
    if provider in ("openai", "anthropic"):
        kind = OpenAIModel if provider == "openai" else AnthropicModel
        return kind(name, **{"base_url": url, "api_key": KEY, **options})
    return ProviderModel(pydantic_model(provider, url, name), **options)


def pydantic_model(provider, url, name):
    from pydantic_ai.models import infer_model
    from pydantic_ai.providers import infer_provider_class

    return infer_model(f"{provider}:{name}", lambda it: infer_provider_class(it)(base_url=url, api_key=KEY))


class StrictServer(ThreadingHTTPServer):
    """Each step of `script` is a `Say`, an `Answer`, `HANG_UP`, or a function that returns one."""

    request_queue_size = 128

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider = provider
        self.url = f"http://127.0.0.1:{self.server_port}" + "/v1" * (provider in ("openai", "deepseek"))
        self.script, self.requests, self.headers, self.invalid = [], [], [], []
        self.paths = []
        self.window, self.overflows = None, 0  # In characters of a request's messages.
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def model(self, name="test-model", **options):
        return model_at(self.provider, self.url, name, **options)

    def todays_model(self, **options):
        return self.model(TODAYS[self.provider], **options)

    def answer(self, path, headers, content):
        self.headers.append(headers)
        self.paths.append(path)
        key = next(
            filter(None, map(headers.get, ("x-api-key", "x-goog-api-key", "api-key", "authorization"))), ""
        )
        if not (found := [it for end, it in APIS.items() if urlsplit(path).path.endswith(end)]):
            return Answer(404, "no such path")
        if (key := key.removeprefix("Bearer ")) != KEY:
            return Answer(401, f"Incorrect API key provided: {key}")
        check, reply, events = found[0]
        try:
            body = json.loads(content)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()  # No lone surrogate, no NaN.
            check(body)
        except (Invalid, KeyError, ValueError) as error:
            self.invalid.append(repr(error))
            return Answer(400, str(error))
        if self.window and (size := len(json.dumps(body["messages"]))) > self.window:
            self.overflows += 1
            return Answer(400, _OVERFLOW[self.provider].format(size=size, window=self.window))
        self.requests.append(body)
        step = self.script.pop(0)
        if not isinstance(step := step() if callable(step) else step, Say):
            return step
        if body.get("stream") or "alt=sse" in path:
            return Answer(200, events=list(events(reply(step, body)))[: step.events])
        return Answer(200, reply(step, body))

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # A client may be killed.
            super().handle_error(request, address)

    def body_of(self, say):
        return (dialects.completion if self.provider == "openai" else dialects.message)(say, {"model": "m"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # Connections are kept, as they are by the real ones.
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        answer = self.server.answer(self.path, self.headers, content)
        if answer is HANG_UP:
            self.close_connection = True
            return
        body = answer.body
        if isinstance(body, str):
            body = {"type": "error", "error": {"type": "invalid_request_error", "message": body}}
        encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
        if answer.events is not None:
            encoded = "".join(map(_event, answer.events)).encode()
        self.send_response(answer.status)
        self.send_header("content-type", "application/json" if answer.events is None else "text/event-stream")
        self.send_header("content-length", str(len(encoded)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(encoded)

    def log_message(self, *arguments):
        pass


_OVERFLOW = {
    "openai": "This model's maximum context length is {window} tokens. However, you requested {size}.",
    "anthropic": "prompt is too long: {size} tokens > {window} maximum",
}


def _event(data):
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"
