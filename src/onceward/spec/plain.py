"""A model's values as plain data, and back, for files that people read and write."""

from collections.abc import Mapping
from functools import partial
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

import attrs
from cattrs import Converter, transform_error
from cattrs.cols import homogenous_tuple_structure_factory
from cattrs.errors import BaseValidationError, ForbiddenExtraKeysError
from cattrs.gen import make_dict_structure_fn

from onceward.spec.values import defaults_of, fields_of, is_record, is_same, show

Value = TypeVar("Value")


def to_plain(value: Any, *, whole: bool = False) -> Any:
    """Unless `whole`, fields that are at their defaults are left out."""
    again = partial(to_plain, whole=whole)
    if isinstance(value, Mapping):
        return {key_text(key): again(value[key]) for key in value}
    if (fields := fields_of(value)) is not None:
        defaults = {} if whole else defaults_of(value)
        return {
            name: again(it) for name, it in fields.items() if name not in defaults or it != defaults[name]
        }
    if isinstance(value, frozenset | set):
        return sorted(map(again, value), key=repr)
    if isinstance(value, tuple | list):
        return list(map(again, value))
    return value if type(value) in (str, int, float, bool, NoneType) else show(value)


def is_same_data(left: Any, right: Any) -> bool:
    """Equal, and with no `true` in place of a 1."""
    if isinstance(left, dict) and left == right:
        return all(is_same_data(it, right[name]) for name, it in left.items())
    if isinstance(left, list) and left == right:
        return all(map(is_same_data, left, right))
    return is_same(left, right)


def key_text(key: object) -> str:
    return key if type(key) is str else show(key)


def action_to_plain(action: Any, *, whole: bool = False) -> dict[str, Any]:
    """What it is, under `do`, and then its fields. They are `args` if they have no names, or take ours."""
    if is_record(action):
        fields, clashes = to_plain(action, whole=whole), {"do", "expect"} & set(fields_of(action) or ())
        return {"do": type(action).__name__, **({"args": fields} if clashes else fields)}
    if isinstance(action, tuple) and action:
        return {"do": to_plain(action[0]), "args": to_plain(action[1:], whole=whole)}
    return {"do": to_plain(action, whole=whole)}


def from_plain(data: object, kind: type[Value]) -> Value:
    """Raises ValueError, naming the field at fault."""
    try:
        return _converter.structure(data, kind)
    except (BaseValidationError, ForbiddenExtraKeysError, TypeError, ValueError) as error:
        problems = transform_error(error, "", _problem)
        raise ValueError("; ".join(map(_with_place_first, problems))) from None


def _with_place_first(problem: str) -> str:
    text, _, place = problem.rpartition(" @ ")
    return f"`{place.removeprefix('.')}` {text}" if place else text


def _problem(error: BaseException, kind: Any) -> str:
    if isinstance(error, ForbiddenExtraKeysError):
        known = ", ".join(field.name for field in attrs.fields(error.cl)) or "none"
        return f"has no field {', '.join(sorted(map(repr, error.extra_fields)))}; its fields are {known}"
    return "is missing" if isinstance(error, KeyError) else str(error)


def _wrong(wanted: str, found: object) -> ValueError:
    return ValueError(f"must be {wanted}, not {found!r:.60}")


def _scalar(value: object, kind: type) -> object:
    # Left to itself cattrs would coerce, and read "no" as True.
    if type(value) is kind:
        return value
    if kind is str and type(value) is int:
        return str(value)
    raise _wrong({str: "text", int: "a whole number", bool: "true or false"}[kind], value)


def _literal(value: object, kind: Any) -> object:
    if value not in get_args(kind):
        raise _wrong(f"one of {', '.join(map(str, get_args(kind)))}", value)
    return value


def _shaped(shape: type | tuple[type, ...], wanted: str, structure: Any) -> Any:
    def hook(value: object, kind: Any) -> Any:
        if not isinstance(value, shape):
            raise _wrong(wanted, value)
        return structure(value, kind)

    return hook


def _table(value: Mapping[object, object], kind: Any) -> object:
    (item,) = get_args(kind) or get_args(kind.__orig_bases__[0])
    return (get_origin(kind) or kind)(_converter.structure(value, dict[str, item]))  # type: ignore[valid-type]


def _comes_from(origin: object, kind: object) -> bool:
    return get_origin(kind) is origin


def _is_table(kind: Any) -> bool:
    origin = get_origin(kind) or kind
    return isinstance(origin, type) and issubclass(origin, dict) and origin is not dict


_converter = Converter(forbid_extra_keys=True)
for _kind in (str, int, bool):
    _converter.register_structure_hook(_kind, _scalar)
_converter.register_structure_hook_func(partial(_comes_from, Literal), _literal)
_converter.register_structure_hook_func(_is_table, _shaped(Mapping, "a mapping", _table))
_converter.register_structure_hook_factory(
    attrs.has,
    lambda kind: _shaped(
        Mapping, "a mapping", make_dict_structure_fn(kind, _converter, _cattrs_forbid_extra_keys=True)
    ),
)
_converter.register_structure_hook_factory(
    partial(_comes_from, tuple),
    lambda kind: _shaped(
        list,
        "a list",
        homogenous_tuple_structure_factory(kind, _converter) if ... in get_args(kind) else _fixed,
    ),
)


def _fixed(value: list[object], kind: Any) -> tuple[object, ...]:
    if len(value) != len(get_args(kind)):
        raise _wrong(f"a list of {len(get_args(kind))}", value)
    return tuple(map(_converter.structure, value, get_args(kind)))
