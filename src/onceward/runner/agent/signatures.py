"""A function's type hints and docstring, as a JSON Schema for a model and a check on what it sends."""

import inspect
import json
import re
from collections.abc import Callable
from typing import Annotated, Any, NoReturn, get_args

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from onceward.kernel.errors import InvalidInput

MAX_PROBLEMS_SHOWN = 8
# Strict, because a refund of `true` cents is a mistake to send back, not a value to convert.
_CONFIG = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_PROBLEMS = {"missing": "required, but missing", "extra_forbidden": "no such argument"}


class _Untitled(GenerateJsonSchema):
    """A title only repeats a name, at a cost in tokens on every call."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    """Parameters of the type `injected` are the host's to give, and are kept from the model."""

    def __init__(self, name: str, function: Callable[..., Any], injected: type):
        parameters = _parameters(name, function)
        self.is_method = bool(parameters) and parameters[0].name == "self"
        self.injected = [
            it.name for it in parameters if injected in (it.annotation, *get_args(it.annotation))
        ]
        asked = [it for it in parameters[self.is_method :] if it.name not in self.injected]
        docstring = docstring_parser.parse(inspect.getdoc(getattr(function, "func", function)) or "")
        self.description = re.sub(r"\n{3,}", "\n\n", docstring.description or "").strip()
        notes = {it.arg_name: it.description for it in docstring.params}
        # Fields are numbered, since a parameter may have a name that pydantic keeps for itself.
        self._names = {f"field_{at}": it.name for at, it in enumerate(asked)}
        fields: dict[str, Any] = {
            key: _field(it, notes.get(it.name)) for key, it in zip(self._names, asked, strict=True)
        }
        try:
            self._model: type[BaseModel] = create_model(name, __config__=_CONFIG, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except PydanticUserError as error:
            _refuse(name, f"a type hint has no JSON form: {error.message.split('. ')[0]}")
        del self.schema["title"]

    def parse(self, arguments: object) -> dict[str, Any]:
        """Raises `ValueError`."""
        try:
            text = (
                arguments
                if isinstance(arguments, str)
                else json.dumps({} if arguments is None else arguments)
            )
        except (TypeError, RecursionError) as error:
            raise ValueError(f"they are not JSON: {error}") from None
        try:
            parsed = self._model.model_validate_json(text.strip() or "{}")
        except ValidationError as error:
            raise ValueError(self._explain(error)) from None
        except Exception as error:  # Pydantic lets through what a user's own validator raises.
            raise ValueError(f"{type(error).__name__}: {error}") from None
        return {name: getattr(parsed, key) for key, name in self._names.items()}

    def require_same(self, other: Callable[..., Any], role: str) -> None:
        names = [*self._names.values(), *self.injected]
        try:
            inspect.signature(other).bind(**dict.fromkeys(names))
        except TypeError:
            _refuse(self._model.__name__, f"{role} must take the same parameters ({', '.join(names)})")

    def _explain(self, error: ValidationError) -> str:
        problems = [
            f"{_place(it['loc'])}: {_PROBLEMS.get(it['type'], it['msg'])}"
            for it in error.errors()[:MAX_PROBLEMS_SHOWN]
        ]
        expected = ", ".join(self._names.values()) or "no members"
        return f"{'; '.join(problems)}. Send one JSON object with {expected}."


def _parameters(name: str, function: Callable[..., Any]) -> list[inspect.Parameter]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        _refuse(name, "it must return its result, not yield it")
    try:
        parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    except (NameError, ValueError) as error:
        _refuse(name, f"its signature cannot be read: {error}")
    for parameter in parameters:
        if parameter.kind not in _BY_NAME:
            _refuse(
                name, f"a model passes arguments by name, but `{parameter}` is {parameter.kind.description}"
            )
    return parameters


def _field(parameter: inspect.Parameter, note: str | None) -> tuple[Any, Any]:
    hint: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    named = Field(alias=parameter.name, description=note) if note else Field(alias=parameter.name)
    return Annotated[hint, named], ... if parameter.default is parameter.empty else parameter.default


def _place(path: tuple[int | str, ...]) -> str:
    return ".".join(map(str, path))[:200] or "the arguments"


def _refuse(name: str, problem: str) -> NoReturn:
    raise InvalidInput("invalid-argument", f"{name} cannot be a tool: {problem}") from None
