"""Reads what an adapter gives, which may be plain data, as values of the model's own classes."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum
from typing import Any, TypeVar

from onceward.spec.mismatch import AdapterError
from onceward.spec.plain import key_text
from onceward.spec.values import defaults_of, field_names, fields_of, is_record, is_same_throughout

Value = TypeVar("Value")
TYPE_KEY = "type"
_MISSING_ARGUMENT = re.compile(r"(?:.*\.)?(\w+)\.__(?:new|init)__\(\) missing \d+ required [^']*'(\w+)'")


def read_answer(data: Any, like: Any, kinds: Collection[type]) -> Any:
    """`kinds` are the classes of record that the model has answered with. Defaults may be left out."""
    is_unnamed = isinstance(data, Mapping) and is_record(like) and not _names_its_class(data, like)
    if is_unnamed and len(kinds) > 1:
        names = ", ".join(sorted(it.__name__ for it in kinds))
        raise AdapterError(f'the answer must say which of {names} it is, under "{TYPE_KEY}"')
    return _read(data, like, "the answer", is_whole=False)


def read_state(data: Any, like: Any) -> Any:
    """Each field that is compared must be there."""
    if is_record(like) and not (isinstance(data, Mapping | tuple | list) or is_record(data)):
        raise AdapterError(
            f"`observe` gave {data!r:.60}, and not a {type(like).__name__} or its fields by name"
        )
    # One with other fields is an attempt at this class. One with the same fields is another kind of state.
    if is_record(like) and is_record(data) and field_names(type(data)) != field_names(type(like)):  # type: ignore[arg-type]
        data = fields_of(data)
    return _read(data, like, "the observed state", is_whole=True)


def _read(data: Any, like: Any, where: str, *, is_whole: bool) -> Any:
    """What does not have the shape of `like` is left as it is, and so differs."""

    def inner(part: Any, model: Any, name: object) -> Any:
        return _read(part, model, f"{where}.{name}", is_whole=is_whole)

    if isinstance(like, Enum):
        return next((it for it in type(like) if data in (it, it.name, it.value)), data)
    if isinstance(like, Mapping) and isinstance(data, Mapping):
        keys, sample = {key_text(key): key for key in like}, next(iter(like.values()), None)
        given = {keys.get(key, key): it for key, it in data.items()}
        return type(like)({key: inner(it, like.get(key, sample), key) for key, it in given.items()})  # type: ignore[call-arg]
    if is_record(like):
        if isinstance(like, tuple) and type(data) in (tuple, type(like)) and len(data) == len(like):
            data = dict(zip(fields_of(like) or (), data, strict=True))
        return _read_record(data, like, where, is_whole, inner) if isinstance(data, Mapping) else data
    if isinstance(like, tuple) and isinstance(data, list | tuple):
        return tuple(
            inner(it, like[min(at, len(like) - 1)] if like else None, at) for at, it in enumerate(data)
        )
    if isinstance(like, frozenset) and isinstance(data, list | set | frozenset):
        return frozenset(_member(it, like, where, is_whole) for it in data)
    return data


def _read_record(
    data: Mapping[Any, Any], like: Any, where: str, is_whole: bool, inner: Callable[[Any, Any, str], Any]
) -> Any:
    if _names_its_class(data, like):
        if data[TYPE_KEY] != type(like).__name__:
            return data
        data = {name: it for name, it in data.items() if name != TYPE_KEY}
    fields, optional = fields_of(like) or {}, {} if is_whole else defaults_of(like)
    if unknown := [name for name in data if name not in fields]:
        raise AdapterError(
            f"{where} has a field {unknown[0]!r:.60}; its fields are {', '.join(fields) or 'none'}"
        )
    if missing := [name for name in fields if name not in data and name not in optional]:
        raise AdapterError(f"{where} leaves out `{missing[0]}`, which is compared")
    return type(like)(**{name: inner(it, fields[name], name) for name, it in data.items()})


def _names_its_class(data: Mapping[Any, Any], like: Any) -> bool:
    return TYPE_KEY in data and TYPE_KEY not in (fields_of(like) or ())


def _member(data: Any, members: frozenset[Any], where: str, is_whole: bool) -> Any:
    for member in members:
        try:
            if is_same_throughout(_read(data, member, where, is_whole=is_whole), member):
                return member
        except AdapterError:  # It may be a member of another class.
            continue
    return repr(data) if isinstance(data, list | dict) else data


def whole(kind: type[Value], /, **fields: Any) -> Value:
    """For an adapter to build one of the model's records, so that a new field is not left at its default."""
    if len(fields) != len(names := field_names(kind) or ()):  # type: ignore[arg-type]
        odd = min(fields.keys() ^ set(names))
        raise AdapterError(f"only one of the model's {kind.__name__} and the adapter's has `{odd}`")
    return kind(**fields)


def left_out(error: BaseException, expected: Any) -> str | None:
    """What to say, if the error came of building one of the model's records without one of its fields."""
    match = _MISSING_ARGUMENT.match(str(error)) if isinstance(error, TypeError) else None
    if match and any(type(it).__name__ == match[1] for _, it in _records_in(expected)):
        return f"the adapter's {match[1]} leaves out `{match[2]}`, which is compared"
    return None


def left_at_default(observe: Callable[[], Any], observed: Any) -> set[str]:
    """The paths of the fields that the adapter never gave, and that the class of their record filled in.

    A default looks like any other value, so it is observed once more while the classes have marked ones.
    """
    kinds: set[Any] = {type(it) for _, it in _records_in(observed)}
    constructors = [kind.__new__ if issubclass(kind, tuple) else kind.__init__ for kind in kinds]
    defaults = {it: it.__defaults__ for it in constructors if getattr(it, "__defaults__", None)}
    mark, unstated = object(), set[str]()
    try:
        for constructor, values in defaults.items():
            constructor.__defaults__ = (mark,) * len(values)
        for path, record in _records_in(observe() if defaults else None):
            fields = fields_of(record) or {}
            marked = {f"{path}{name}" for name, it in fields.items() if it is mark}
            # One made with no fields at all says that there is nothing, which is an observation.
            unstated |= marked if len(marked) < len(fields) else set()
    except Exception:
        return set()
    finally:
        for constructor, values in defaults.items():
            constructor.__defaults__ = values
    return unstated


def _records_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each with its path, as `differences` writes it, and a dot."""
    if is_record(value):
        yield path, value
    parts = dict(enumerate(value)) if type(value) in (tuple, list) else fields_of(value)
    for name, part in (parts or {}).items():
        yield from _records_in(part, f"{path}{name}.")
