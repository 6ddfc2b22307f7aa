"""What the real APIs refuse with status 400, as their references and their error messages state it."""

import json
import re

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
    unanswered = []
    for at, message in enumerate(body["messages"]):
        role, content = message["role"], message.get("content")
        require(role in ("system", "user", "assistant", "tool"), f"messages[{at}].role is invalid")
        require(role != "system" or at == 0, "a system message must come first")  # Many chat templates.
        require(isinstance(content, str) or message.get("tool_calls"), f"messages[{at}].content is null")
        require(content != "", f"messages[{at}].content must not be empty")
        if role == "tool":
            require(message["tool_call_id"] in unanswered, "role 'tool' must answer a preceding tool_calls")
            unanswered.remove(message["tool_call_id"])
        else:
            require(not unanswered, f"tool_call_ids did not have response messages: {unanswered}")
            require(message.get("tool_calls") != [], f"messages[{at}].tool_calls: empty array")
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


def check_anthropic(body):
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
            _check_anthropic_block(block, message["role"])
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
    else:
        require(block["content"] or not block["is_error"], "content cannot be empty if is_error is true")


def _check_tools(tools):
    require(len({name for name, _ in tools}) == len(tools), "tool names must be unique")
    for name, schema in tools:
        require(NAME.fullmatch(name), f"the tool name {name!r} does not match its pattern")
        require(schema.get("type") == "object" and "properties" in schema, f"invalid schema for {name}")
