"""What holds of the kernel's types themselves, whatever is done with them."""

import pkgutil
from importlib import import_module

import attrs
from msgspec import Struct

from onceward import kernel
from onceward.kernel.sizes import Sizes

MODULES = [import_module(found.name) for found in pkgutil.walk_packages(kernel.__path__, "onceward.kernel.")]


def test_every_exported_name_exists():
    exported = [(module, name) for module in MODULES for name in getattr(module, "__all__", ())]
    assert exported
    assert [(module.__name__, name) for module, name in exported if not hasattr(module, name)] == []


def test_every_value_is_frozen_since_forks_and_stored_answers_share_it():
    classes = [
        value
        for module in MODULES
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__
        if value is not Sizes  # It is a setting of the process.
    ]
    structs = [kind for kind in classes if issubclass(kind, Struct)]
    assert structs
    assert [kind for kind in structs if not kind.__struct_config__.frozen] == []
    assert [kind for kind in classes if attrs.has(kind) and kind.__setattr__ is object.__setattr__] == []
