"""What a tool says of itself, which of its calls are the same, and which errors mean nothing happened."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, validators
from pydantic import BaseModel, ValidationError
from pydantic_ai import ApprovalRequired, ModelRetry, ToolDefinition, ToolFailed
from referencing import Registry

from onceward.guard.forms import Form
from onceward.kernel.authority import inputs
from onceward.kernel.authority.state import EffectClass
from onceward.runner.functions import ToolError

_CLASSES: tuple[EffectClass, ...] = ("irreversible", "idempotent-keyed", "pure")


class Policy(NamedTuple):
    effect_class: EffectClass
    repeatable: bool


def policy_of(tool: ToolDefinition) -> Policy:
    """Its metadata under "onceward" comes first, then its annotations. Without either it is irreversible."""
    where = f'metadata["onceward"] of {tool.name}'
    stated = inputs.mapping(where, (tool.metadata or {}).get("onceward", {}), Policy._fields)
    hinted = Policy("irreversible", repeatable=False)
    if tool.annotations and "effect_class" not in stated:
        if tool.annotations.read_only:
            hinted = Policy("pure", repeatable=True)
        elif tool.annotations.idempotent:  # To set a value, change it and set it again is no repeat.
            hinted = Policy("idempotent-keyed", repeatable=True)
    return Policy(
        inputs.one_of(f"effect_class in {where}", stated.get("effect_class", hinted.effect_class), _CLASSES),
        inputs.flag(f"repeatable in {where}", stated.get("repeatable", hinted.repeatable)),
    )


def meant_arguments(tool: ToolDefinition, validated: Mapping[str, Any], sent: Mapping[str, Any]) -> Form:
    """Without what a `default_factory` made: a fresh id or the time would make each repeat a new call."""
    schema, where = tool.parameters_json_schema, f"an argument of {tool.name}"
    properties = schema.get("properties", {})
    made = {name for name, it in properties.items() if isinstance(it, dict) and "default" not in it}
    made -= {*sent, *schema.get("required", ())}
    form = Form(where, {name: _without_made_fields(it) for name, it in validated.items() if name not in made})
    return Form(where, sent) if form.opaque else form


def _without_made_fields(value: object) -> object:
    match value:
        case BaseModel():
            fields = type(value).model_fields
            made = {name for name, it in fields.items() if it.default_factory} - value.model_fields_set
            return {
                type(value).__name__: {
                    name: _without_made_fields(it) for name, it in value if name not in made
                }
            }
        case dict():
            return {name: _without_made_fields(it) for name, it in value.items()}
        case list():
            return [_without_made_fields(it) for it in value]
    return value


def proves_no_effect(error: Exception, tool: ToolDefinition, *, validates_late: bool) -> bool:
    """Pydantic AI has the model try again after each of these, though after some the tool may have acted."""
    match error:
        case ModelRetry() | ToolFailed() if _is_remote(tool):  # So comes a lost connection, or any exception.
            return False
        case ModelRetry():  # So comes `timeout=`, though the tool's thread is still running.
            return not error.message.startswith("Timed out")
        case ValidationError():  # Else it is the tool's own, perhaps about the receipt for what it has done.
            return validates_late and error.title == tool.name
    return isinstance(error, ToolError | ToolFailed | ApprovalRequired)


def check_remote_arguments(tool: ToolDefinition, arguments: Mapping[str, Any]) -> None:
    """An MCP server's refusal of them could not be told from a failure half-way."""
    if not _is_remote(tool):
        return
    schema = tool.parameters_json_schema
    # An empty registry fetches no `$ref` that the server names.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    if problems := [f"{it.json_path}: {it.message}" for it in validator.iter_errors(arguments)]:
        raise ModelRetry("\n".join(problems))


def _is_remote(tool: ToolDefinition) -> bool:
    """Pydantic AI gives these keys to each tool of an MCP server, also behind a dynamic toolset."""
    return {"meta", "annotations"} <= (tool.metadata or {}).keys()
