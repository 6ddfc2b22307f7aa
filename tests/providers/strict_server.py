"""A server on loopback that speaks one provider's API, refuses what it refuses, and follows a script."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from onceward.agent.providers import PROVIDERS
from providers.api_rules import Invalid, check_anthropic, check_openai

KEY = "dummy-key-for-the-local-server"
INPUT, CACHED, OUTPUT = 70, 20, 10  # Tokens in each reply.
TOKENS = INPUT + CACHED + OUTPUT
HANG_UP = object()


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # Of (id, name, arguments).
    stop: str | None = "end"  # Or "cut", or "filtered", or a finish reason to send as it is.
    metered: bool = True


@dataclass
class Answer:
    status: int
    body: object = "try again"


class StrictServer(ThreadingHTTPServer):
    """Each step of `script` is a `Say`, an `Answer`, `HANG_UP`, or a function that returns one."""

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider = provider
        self.url = f"http://127.0.0.1:{self.server_port}" + "/v1" * (provider == "openai")
        self.script, self.requests, self.headers, self.invalid = [], [], [], []
        self.window, self.overflows = None, 0  # In characters of a request's messages.
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def model(self, **options):
        return PROVIDERS[self.provider]("test-model", **{"base_url": self.url, "api_key": KEY, **options})

    def answer(self, path, headers, content):
        is_openai = self.provider == "openai"
        key = headers["x-api-key"] or headers.get("authorization", "").removeprefix("Bearer ")
        self.headers.append(headers)
        if path != ("/v1/chat/completions" if is_openai else "/v1/messages"):
            return Answer(404, "no such path")
        if key != KEY:
            return Answer(401, f"Incorrect API key provided: {key}")
        try:
            body = json.loads(content)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()  # No lone surrogate, no NaN.
            (check_openai if is_openai else check_anthropic)(body)
        except (Invalid, KeyError, ValueError) as error:
            self.invalid.append(repr(error))
            return Answer(400, str(error))
        if self.window and (size := len(json.dumps(body["messages"]))) > self.window:
            self.overflows += 1
            return Answer(400, _OVERFLOW[self.provider].format(size=size, window=self.window))
        self.requests.append(body)
        step = self.script.pop(0)
        step = step() if callable(step) else step
        return Answer(200, self.body_of(step)) if isinstance(step, Say) else step

    def body_of(self, say):
        return (_completion if self.provider == "openai" else _message)(say)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        answer = self.server.answer(self.path, self.headers, content)
        if answer is HANG_UP:
            return
        body = answer.body
        if isinstance(body, str):
            body = {"type": "error", "error": {"type": "invalid_request_error", "message": body}}
        encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(answer.status)
        self.send_header("content-type", "application/json")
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


def _completion(say):
    message = {"role": "assistant", "content": say.text or None}
    for call_id, name, arguments in say.calls:
        function = {
            "name": name,
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
        message.setdefault("tool_calls", []).append({"id": call_id, "type": "function", "function": function})
    reasons = {"end": "tool_calls" if say.calls else "stop", "cut": "length", "filtered": "content_filter"}
    usage = {
        "prompt_tokens": INPUT + CACHED,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "total_tokens": TOKENS,
    }
    choice = {"index": 0, "message": message, "finish_reason": reasons.get(say.stop, say.stop)}
    return {
        "id": "c",
        "object": "chat.completion",
        "choices": [choice],
        "usage": usage if say.metered else None,
    }


def _message(say):
    content = [{"type": "text", "text": say.text}] if say.text else []
    content += [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in say.calls]
    reasons = {"end": "tool_use" if say.calls else "end_turn", "cut": "max_tokens", "filtered": "refusal"}
    usage = {
        "input_tokens": INPUT,
        "cache_read_input_tokens": CACHED - 5,
        "cache_creation_input_tokens": 5,
        "output_tokens": OUTPUT,
    }
    reply = {"id": "m", "type": "message", "role": "assistant", "content": content}
    return reply | {"stop_reason": reasons.get(say.stop, say.stop), "usage": usage if say.metered else None}
