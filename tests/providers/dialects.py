"""A reply as each API sends it: whole, and as the events of a stream."""

import base64
import json
from dataclasses import dataclass, field
from hashlib import sha256

INPUT, CACHED, OUTPUT = 70, 20, 10  # Tokens in each reply.
TOKENS = INPUT + CACHED + OUTPUT


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # Of (id, name, arguments).
    stop: str | None = "end"  # Or "cut", or "filtered", or a finish reason to send as it is.
    metered: bool = True
    thought: str = ""  # It has to be sent back.
    hidden_tokens: int = 0  # Of reasoning that is billed, and not shown.
    events: int | None = None  # Its stream ends after so many.


def seal(*what):
    return base64.b64encode(sha256(json.dumps(what, sort_keys=True).encode()).digest()).decode()


def prefix_of(body, length):
    """What an Anthropic thinking block is bound to."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(it) for key, it in value.items() if key != "cache_control"}
        return list(map(plain, value)) if isinstance(value, list) else value

    return plain([body.get("system"), body.get("tools"), body["messages"][:length]])


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _pieces(text):
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def completion(say, body):
    message = {"role": "assistant", "content": say.text or None}
    if say.thought:
        message["reasoning_content"] = say.thought
    for call_id, name, arguments in say.calls:
        function = {"name": name, "arguments": _as_text(arguments)}
        message.setdefault("tool_calls", []).append({"id": call_id, "type": "function", "function": function})
    reasons = {"end": "tool_calls" if say.calls else "stop", "cut": "length", "filtered": "content_filter"}
    usage = {
        "prompt_tokens": INPUT + CACHED,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT + say.hidden_tokens,
        "completion_tokens_details": {"reasoning_tokens": say.hidden_tokens},
        "total_tokens": TOKENS + say.hidden_tokens,
    }
    choice = {"index": 0, "message": message, "finish_reason": reasons.get(say.stop, say.stop)}
    reply = {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [choice],
    }
    return reply | {"usage": usage if say.metered else None}


def completion_events(reply):
    (choice,) = reply["choices"]
    message, chunk = choice["message"], reply | {"object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}]
    for name in ("reasoning_content", "content"):
        deltas += [{name: it} for it in _pieces(message.get(name) or "")]
    deltas += [{"tool_calls": [it | {"index": at}]} for at, it in enumerate(message.get("tool_calls", []))]
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": reply["usage"]}


def message(say, body):
    content = []
    if say.thought:
        signature = seal(say.thought, prefix_of(body, len(body["messages"])))
        content.append({"type": "thinking", "thinking": say.thought, "signature": signature})
    content += [{"type": "text", "text": say.text}] if say.text else []
    content += [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in say.calls]
    reasons = {"end": "tool_use" if say.calls else "end_turn", "cut": "max_tokens", "filtered": "refusal"}
    usage = {
        "input_tokens": INPUT,
        "cache_read_input_tokens": CACHED - 5,
        "cache_creation_input_tokens": 5,
        "output_tokens": OUTPUT + say.hidden_tokens,
    }
    reply = {"id": "m", "type": "message", "role": "assistant", "model": body["model"], "content": content}
    return reply | {"stop_reason": reasons.get(say.stop, say.stop), "usage": usage if say.metered else None}


def message_events(reply):
    usage = reply["usage"] | {"output_tokens": 1}
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None, "usage": usage}}
    for at, block in enumerate(reply["content"]):
        if (kind := block["type"]) == "tool_use":
            start, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": _as_text(block["input"])}],
            )
        else:
            start, deltas = {kind: ""}, [{"type": f"{kind}_delta", kind: it} for it in _pieces(block[kind])]
        if kind == "thinking":
            start["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": at, "content_block": block | start}
        yield from ({"type": "content_block_delta", "index": at, "delta": it} for it in deltas)
        yield {"type": "content_block_stop", "index": at}
    usage = {"output_tokens": reply["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def response(say, body):
    output, turn = [], len(body["input"])
    if say.thought:
        summary = [{"type": "summary_text", "text": say.thought}]
        sealed = seal(f"rs_{turn}") if "reasoning.encrypted_content" in body.get("include", []) else None
        output.append(
            {"type": "reasoning", "id": f"rs_{turn}", "summary": summary, "encrypted_content": sealed}
        )
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": content})
    for call_id, name, arguments in say.calls:
        call = {"id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": _as_text(arguments)}
        output.append({"type": "function_call", **call})
    usage = {
        "input_tokens": INPUT + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT + say.hidden_tokens,
        "output_tokens_details": {"reasoning_tokens": say.hidden_tokens},
        "total_tokens": TOKENS + say.hidden_tokens,
    }
    reason = {"end": None, "cut": "max_output_tokens", "filtered": "content_filter"}[say.stop]
    return {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "usage": usage if say.metered else None,
    }


def response_events(reply):
    yield {
        "type": "response.created",
        "response": reply | {"status": "in_progress", "output": [], "usage": None},
    }
    for at, item in enumerate(reply["output"]):
        where = {"output_index": at, "item_id": item["id"]}
        empty = {"message": {"content": []}, "reasoning": {"summary": []}, "function_call": {"arguments": ""}}
        yield {"type": "response.output_item.added", "output_index": at, "item": item | empty[item["type"]]}
        if item["type"] == "message":
            for it in _pieces(item["content"][0]["text"]):
                yield {
                    "type": "response.output_text.delta",
                    **where,
                    "content_index": 0,
                    "delta": it,
                    "logprobs": [],
                }
        elif item["type"] == "reasoning":
            yield {
                "type": "response.reasoning_summary_part.added",
                **where,
                "summary_index": 0,
                "part": item["summary"][0],
            }
        else:
            yield {"type": "response.function_call_arguments.delta", **where, "delta": item["arguments"]}
        yield {"type": "response.output_item.done", "output_index": at, "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}


def content(say, body):
    parts = [{"text": say.thought, "thought": True}] if say.thought else []
    parts += [{"text": it} for it in _pieces(say.text)]
    for at, (call_id, name, arguments) in enumerate(say.calls):
        signed = {"thoughtSignature": seal(name, arguments)} if say.thought and not at else {}
        parts.append({"functionCall": {"id": call_id, "name": name, "args": arguments}, **signed})
    usage = {
        "promptTokenCount": INPUT + CACHED,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT,
        "thoughtsTokenCount": say.hidden_tokens,
        "totalTokenCount": TOKENS + say.hidden_tokens,
    }
    reason = {"end": "STOP", "cut": "MAX_TOKENS", "filtered": "SAFETY"}.get(say.stop, say.stop)
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
    return {"candidates": [candidate], "usageMetadata": usage if say.metered else None}


def content_events(reply):
    *early, last = reply["candidates"][0]["content"]["parts"]
    yield from ({"candidates": [{"content": {"role": "model", "parts": [it]}}]} for it in early)
    yield reply | {"candidates": [reply["candidates"][0] | {"content": {"role": "model", "parts": [last]}}]}
