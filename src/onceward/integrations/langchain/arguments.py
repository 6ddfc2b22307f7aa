"""A call's arguments: as its tool will get them, and as they tell one call from another."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError


def validated(tool: BaseTool, call: ToolCall) -> dict[str, Any]:
    """With the defaults, and what the graph injects. Raises what the tool would, before its body runs."""
    _, by_name = tool._to_args_and_kwargs(dict(call["args"]), call["id"])
    return by_name or call["args"]


def stated(tool: BaseTool, arguments: dict[str, Any]) -> dict[str, Any]:
    """What the model asked for, so that `"900"` and `900`, or a default and its omission, are one call.

    No default is part of it: one may be the time or a fresh id, and a deploy may add another.
    """
    schema, given = tool.tool_call_schema, tool._filter_injected_args(arguments)
    if isinstance(schema, dict):
        members = schema.get("properties", {}).items()
        defaults = {name: it["default"] for name, it in members if isinstance(it, dict) and "default" in it}
        return {name: it for name, it in given.items() if name not in defaults or it != defaults[name]}
    # This schema has the tool's types, but not its validators or aliases. So it may not fit what is valid.
    if issubclass(schema, BaseModel) and not _has_aliases(tool):
        with suppress(ValidationError):
            return _without_defaults(schema.model_validate(given))  # type: ignore[no-any-return]
    return given


def _has_aliases(tool: BaseTool) -> bool:
    fields = getattr(tool.args_schema, "model_fields", {})
    return any(it.validation_alias for it in fields.values())


def _without_defaults(value: Any) -> Any:
    """Not `model_dump`, where a model's own serializers may hide what sets two calls apart."""
    if isinstance(value, BaseModel):
        defaults = {name: it.default for name, it in type(value).model_fields.items()}
        return {
            name: _without_defaults(it)
            for name, it in value
            if name in value.model_fields_set and (name not in defaults or it != defaults[name])
        }
    if isinstance(value, dict):
        return {name: _without_defaults(it) for name, it in value.items()}
    return list(map(_without_defaults, value)) if isinstance(value, list | tuple) else value


def apply(function: Any, values: Mapping[str, Any]) -> Any:
    """Call it with those of the values that it names. A constant stands for itself."""
    if not callable(function):
        return function
    parameters = inspect.signature(function).parameters
    if any(it.kind is it.VAR_KEYWORD for it in parameters.values()):
        return function(**values)
    return function(**{name: it for name, it in values.items() if name in parameters})
