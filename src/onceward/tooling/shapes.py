"""What holds of the kernel's types themselves, whatever is done with them."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module

import attrs
from msgspec import Struct

from onceward import kernel
from onceward.tooling import schemas


def _flaws() -> Iterator[str]:
    for name in schemas.changed():
        yield f"the shape of {name} is not the one in specs/schemas/{schemas.path_of(name).name}"
    for found in pkgutil.walk_packages(kernel.__path__, f"{kernel.__name__}."):
        module = import_module(found.name)
        for name in getattr(module, "__all__", ()):
            if not hasattr(module, name):
                yield f"{found.name} exports {name}, which it lacks"
        for name, value in vars(module).items():
            if isinstance(value, type) and value.__module__ == found.name and _is_mutable(value):
                yield f"{found.name}.{name} is not frozen, though forks and stored answers share its values"


def _is_mutable(kind: type) -> bool:
    if issubclass(kind, Struct):
        return not kind.__struct_config__.frozen
    return attrs.has(kind) and kind.__setattr__ is object.__setattr__


@cache
def first_flaw() -> str | None:
    return next(_flaws(), None)
