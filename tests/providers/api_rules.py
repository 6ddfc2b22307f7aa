"""What the real APIs refuse with status 400, as their references and their error messages state it."""

import json
import re

from providers.dialects import prefix_of, seal

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Invalid(Exception):
    pass


def require(holds, message):
    if not holds:
        raise Invalid(message)


def check_openai(body):
    require(body.get("model") and body.get("messages"), "model and messages are required")
    require(body.get("tools") != [], "tools: empty array")
    for setting in ("tool_choice", "parallel_tool_calls"):
        require(setting not in body or "tools" in body, f"{setting} is only allowed when tools are specified")
    _check_tools([(it["function"]["name"], it["function"]["parameters"]) for it in body.get("tools", [])])
    name, unanswered = body["model"], []
    if name.startswith(("gpt-5.6", "gpt-6")) and body.get("tools"):
        require(body.get("reasoning_effort") == "none", "Function tools need /v1/responses for this model")
    for at, message in enumerate(body["messages"]):
        role, content = message["role"], message.get("content")
        require(role in ("system", "user", "assistant", "tool"), f"messages[{at}].role is invalid")
        require(role != "system" or at == 0, "a system message must come first")  # Many chat templates.
        require(content or message.get("tool_calls"), f"messages[{at}].content must not be null or empty")
        require(role == "user" or "image_url" not in str(content), "only a user message may hold images")
        if name.startswith("deepseek") and message.get("tool_calls"):
            require(message.get("reasoning_content"), "reasoning_content must be passed back to the API")
        if name.startswith("mistral") and at:
            is_after_a_result = body["messages"][at - 1]["role"] == "tool"
            require(role != "user" or not is_after_a_result, "Unexpected role 'user' after role 'tool'")
        if role == "tool":
            require(message["tool_call_id"] in unanswered, "role 'tool' must answer a preceding tool_calls")
            unanswered.remove(message["tool_call_id"])
        else:
            require(not unanswered, f"tool_call_ids did not have response messages: {unanswered}")
            is_empty = message.get("tool_calls") == [] and not name.startswith("mistral")
            require(not is_empty, f"messages[{at}].tool_calls: empty array")
            unanswered = [_check_openai_call(call) for call in message.get("tool_calls", [])]
            require(len(set(unanswered)) == len(unanswered), "duplicate value for tool_call_id")
    require(not unanswered, f"tool_call_ids did not have response messages: {unanswered}")


def _check_openai_call(call):
    require(1 <= len(call["id"]) <= 40, "tool_calls[].id must have 1 to 40 characters")
    require(NAME.fullmatch(call["function"]["name"]), "function.name does not match its pattern")
    try:
        arguments = json.loads(call["function"]["arguments"])
    except (TypeError, ValueError):
        arguments = None
    require(isinstance(arguments, dict), "function.arguments must be the text of an object")  # vLLM.
    return call["id"]


def check_responses(body):
    require("max_tokens" not in body and "reasoning_effort" not in body, "Unknown parameter")
    _check_tools([(it["name"], it["parameters"]) for it in body.get("tools", [])])
    items = body["input"]
    for at, item in enumerate(items):
        if item.get("type") == "reasoning":
            require(
                item.get("encrypted_content") == seal(item["id"]),
                "The encrypted content could not be verified",
            )
            following = items[at + 1 : at + 2]
            require(following and following[0].get("role") != "user", "'reasoning' lacks its following item")
        elif item.get("type") == "function_call":
            answers = [it for it in items[at:] if it.get("type") == "function_call_output"]
            require(item["call_id"] in [it["call_id"] for it in answers], "No tool output found for the call")


def check_google(body):
    for turn in body["contents"]:
        require(turn["parts"], "contents.parts must not be empty")
        for first in [it for it in turn["parts"] if "functionCall" in it][:1]:
            signature = first.get("thoughtSignature", "").replace("-", "+").replace("_", "/")
            wanted = seal(first["functionCall"]["name"], first["functionCall"]["args"])
            require(signature == wanted, "Function call is missing a thought_signature in functionCall parts")


def check_anthropic(body):
    require(body.get("stream") or body["max_tokens"] <= 21_333, "so long a reply has to be streamed")
    require(body.get("model") and body.get("max_tokens") and body.get("messages"), "a field is required")
    require("tool_choice" not in body or body.get("tools"), "tool_choice may only be given with tools")
    _check_tools([(it["name"], it["input_schema"]) for it in body.get("tools", [])])
    messages, ids, unanswered = body["messages"], [], []
    require(messages[-1]["role"] == "user", "this model does not support assistant message prefill")
    for at, message in enumerate(messages):
        require(message["role"] == ("user", "assistant")[at % 2], "roles must alternate, from user")
        require(blocks := message["content"], f"messages.{at}: all messages must have non-empty content")
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(answered) == sorted(unanswered), "each tool_use needs one tool_result just after")
        leading = blocks[: len(answered)]
        require(all(block["type"] == "tool_result" for block in leading), "tool_result blocks come first")
        for block in blocks:
            if block["type"] != "thinking":
                _check_anthropic_block(block, message["role"])
            elif "drop_block" not in str(body.get("thinking")):
                is_bound = block["signature"] == seal(block["thinking"], prefix_of(body, at))
                require(is_bound, "Invalid `signature`. The block is bound to a different conversation")
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        ids += unanswered
    require(len(set(ids)) == len(ids), "tool_use ids must be unique")
    require(not ids or body.get("tools"), "requests which include tool_use blocks must define tools")


def _check_anthropic_block(block, role):
    if block["type"] == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif block["type"] == "tool_use":
        require(role == "assistant", "tool_use blocks can only be in assistant messages")
        require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id should match its pattern")
        require(NAME.fullmatch(block["name"]), "tool_use.name should match its pattern")
        require(isinstance(block["input"], dict), "tool_use.input should be a valid dictionary")
    elif block["type"] == "tool_result":
        require(block["content"] or not block["is_error"], "content cannot be empty if is_error is true")


def _check_tools(tools):
    require(len({name for name, _ in tools}) == len(tools), "tool names must be unique")
    for name, schema in tools:
        require(NAME.fullmatch(name), f"the tool name {name!r} does not match its pattern")
        require(schema.get("type") == "object" and "properties" in schema, f"invalid schema for {name}")
