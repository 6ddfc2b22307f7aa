"""A function's type hints and docstring, as a JSON Schema for a model and a check on what it sends."""

import inspect
import json
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticUndefined

from onceward.agent.tools import defaults, docstrings, wrappers
from onceward.agent.tools.meanings import meaning
from onceward.agent.tools.parameters import (
    BY_NAME,
    MISSING,
    UNKNOWN,
    Misfit,
    Parameters,
    as_json,
    decoded,
    not_finite,
    refuse,
)
from onceward.agent.tools.shapes import Reading, Shape, allows_extras, is_offered
from onceward.kernel.errors import InvalidInput
from onceward.runner.functions import SECRET_NAME, ToolContext

# It is `Shape` that is strict: a refund of `true` cents is a mistake to send back, not a value to convert.
_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)
_PROBLEMS = {"missing": MISSING, "extra_forbidden": UNKNOWN}


class _Schema(GenerateJsonSchema):
    """Says what `Shape` checks."""

    def generate(self, schema: Any, mode: Any = "validation") -> Any:
        self._root = Shape(schema)
        return super().generate(schema, mode)

    def field_title_should_be_set(self, schema: Any) -> bool:
        """A title only repeats a name, at a cost in tokens on every call."""
        return False

    def field_is_present(self, field: Any) -> bool:
        return is_offered(field) and super().field_is_present(field)

    def default_schema(self, schema: Any) -> Any:
        found = self.generate_inner(schema["schema"])
        form = defaults.json_form(self._root.child(schema), defaults.constant_of(schema), validated=False)
        return found if form is defaults.NO_FORM else found | {"default": form}

    def model_schema(self, schema: Any) -> Any:
        found = super().model_schema(schema)
        return found if schema.get("root_model") else _closed(found, schema)

    def dataclass_schema(self, schema: Any) -> Any:
        return _closed(super().dataclass_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> Any:
        return _closed(super().typed_dict_schema(schema), schema)


def _closed(found: Any, schema: Any) -> Any:
    is_open = allows_extras(schema, schema.get("config", {}))
    return found if is_open or "properties" not in found else found | {"additionalProperties": False}


class Signature(Parameters):
    """Parameters of the type `ToolContext` are the host's to give. Like bound ones, they are hidden."""

    def __init__(self, name: str, function: Callable[..., Any]):
        super().__init__(name, function)
        chain = self._chain
        parameters = [it for it in _parameters(name, function) if it.name not in self._bound]
        self.is_method = bool(parameters) and _is_receiver(parameters[0], chain[-1])
        hidden = [*self._bound, *(it.name for it in parameters[: self.is_method])]
        parameters = [_resolved(name, it, chain) for it in parameters[self.is_method :]]
        self.injected = [it.name for it in parameters if _is_a_context(it.annotation)]
        asked = [it for it in parameters if it.name not in self.injected]
        self.description, notes = docstrings.divide(
            docstrings.docstring_of(chain), [*hidden, *(it.name for it in parameters)]
        )
        # Fields are numbered, since a parameter may have a name that pydantic keeps for itself.
        self._names = {f"field_{at}": it.name for at, it in enumerate(asked)}
        stated = {
            it.name: it.default.default if isinstance(it.default, FieldInfo) else it.default for it in asked
        }
        self.defaults = {
            key: it
            for key, it in stated.items()
            if it is not inspect.Parameter.empty and it is not PydanticUndefined
        }
        self.names = list(self._names.values())
        fields: dict[str, Any] = dict(zip(self._names, map(_field, asked), strict=True))
        try:
            self._model: type[BaseModel] = create_model(name, __config__=_CONFIG, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_Schema)
        except PydanticUserError as error:
            refuse(name, f"a type hint has no JSON form: {error.message.split('. ')[0]}")
        except TypeError as error:
            refuse(name, str(error))
        del self.schema["title"]
        for key, described in self.schema["properties"].items():
            if notes.get(key, "") not in (own := described.get("description", "")):
                described["description"] = f"{own}\n{notes[key]}".strip()
        self._shape = Shape(self._model.__pydantic_core_schema__)
        self._last_checked: tuple[str, Reading | None] = "", None

    def parse(self, arguments: object, written: object = None) -> dict[str, Any]:
        built = self._checked(arguments)[1]
        if written is not None and written != arguments:
            with suppress(ValueError):  # A default may have been taken away since.
                defaults.mark_unset(built, self._checked(written)[1])
        return built

    def with_defaults(self, arguments: object) -> dict[str, Any]:
        if not (reading := self._reading(arguments)).omits_any:
            return dict(reading.given)
        reading, built = self._checked(arguments)
        return dict(defaults.with_defaults(reading, self.parse, built))

    def meanings(self, arguments: object) -> list[object]:
        reading = self._reading(arguments)
        as_written = meaning(reading, with_defaults=False)
        return [meaning(reading), as_written] if reading.omits_any else [as_written]

    def _reading(self, arguments: object) -> Reading:
        """A call has just been checked, when it is told from its twins and given its defaults."""
        text, reading = self._last_checked
        return reading if reading and text == as_json(arguments) else self._checked(arguments)[0]

    def _checked(self, arguments: object) -> tuple[Reading, dict[str, Any]]:
        value = decoded(text := as_json(arguments))
        try:
            reading = self._shape.read(value)
            if not (problems := list(not_finite(value)) or reading.problems):
                parsed = self._model.model_validate_json(json.dumps(reading.exact))
                self._last_checked = text, reading
                return reading, {name: getattr(parsed, key) for key, name in self._names.items()}
        except ValidationError as error:
            problems = [(it["loc"], _problem(it)) for it in error.errors()]
        except Exception as error:  # What a validator raises by accident may hold a secret.
            raise ValueError(f"checking them raised {type(error).__name__}.") from error
        raise Misfit(problems, self.names)


def injected_names(name: str, function: Callable[..., Any]) -> list[str]:
    """Of a function whose other hints say nothing to us, and need not be readable."""
    chain, found = wrappers.layers(function), []
    for it in _parameters(name, function):
        with suppress(InvalidInput):
            found += [it.name] * _is_a_context(_resolved(name, it, chain).annotation)
    return found


def _problem(error: Mapping[str, Any]) -> str:
    """A plain `ValueError` or an assertion is a validator's word on the input. A subclass may not be."""
    raised = error.get("ctx", {}).get("error")
    if isinstance(raised, Exception) and type(raised) not in (ValueError, AssertionError):
        return f"Input is not valid ({type(raised).__name__})"
    return _PROBLEMS.get(error["type"], str(error["msg"]))


def _parameters(name: str, function: Callable[..., Any]) -> list[inspect.Parameter]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        refuse(name, "it must return its result, not yield it")
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    try:
        return list(inspect.signature(function, **options).parameters.values())
    except (TypeError, ValueError) as error:
        refuse(name, f"its signature cannot be read ({type(error).__name__})")


def _is_receiver(parameter: inspect.Parameter, code: Any) -> bool:
    """Whether it awaits a method's instance or class."""
    scope = getattr(code, "__qualname__", "").rpartition(".")[0]
    is_in_class = bool(scope) and not scope.endswith("<locals>")
    is_first = inspect.isfunction(code) and code.__code__.co_varnames[:1] == (parameter.name,)
    return parameter.name == "self" or (parameter.name == "cls" and is_in_class and is_first)


def _resolved(name: str, parameter: inspect.Parameter, chain: list[Any]) -> inspect.Parameter:
    """Its hint alone is evaluated: the others may name what is imported only for a type checker."""
    if parameter.kind not in BY_NAME:
        shown = parameter.replace(default=parameter.empty)
        refuse(name, f"a model passes arguments by name, but `{shown}` is {parameter.kind.description}")
    if parameter.annotation is parameter.empty:
        return parameter.replace(annotation=Any)
    code, names = chain[-1], {ToolContext.__name__: ToolContext}
    with suppress(KeyError, AttributeError):
        names |= getattr(code, "__globals__", None) or vars(sys.modules[code.__module__])
    try:
        holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
        return parameter.replace(annotation=get_type_hints(holder, names, {}, include_extras=True)["hint"])
    except Exception as error:
        refuse(name, f"its signature cannot be read: the hint of `{parameter.name}`: {error}")


def _is_a_context(hint: object) -> bool:
    return ToolContext in (hint, *get_args(hint))


def _field(parameter: inspect.Parameter) -> Any:
    named = Field(alias=parameter.name)
    hint, default = Annotated[parameter.annotation, named], parameter.default
    if default is parameter.empty:
        return hint
    if isinstance(default, str) and default and SECRET_NAME.search(parameter.name):
        return hint, Field(default_factory=defaults.Secret(default))
    is_plain = isinstance(default, FieldInfo) or type(default) in (str, int, float, bool, type(None))
    return hint, default if is_plain else Field(default_factory=defaults.Constant(default))
