"""Finds what `FILE_OR_MODULE:NAME` names."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from onceward.spec.mismatch import explain


class LoadError(Exception):
    pass


def split(reference: str, usual_name: str) -> tuple[str, str]:
    place, colon, name = reference.rpartition(":")
    return (place, name) if colon else (reference, usual_name)


def is_a_file(place: str) -> bool:
    return place.endswith(".py") or "/" in place


def load(reference: str, usual_name: str) -> tuple[Any, ModuleType]:
    place, name = split(reference, usual_name)
    if is_a_file(place) and not Path(place).is_file():
        raise LoadError(f"there is no file {place}")
    try:
        module = _from_file(Path(place).resolve()) if is_a_file(place) else _import(place, Path.cwd())
    except (Exception, SystemExit) as error:
        raise LoadError(f"{place} does not load: {explain(error)}") from None
    try:
        return attrgetter(name)(module), module
    except AttributeError:
        raise LoadError(f"{place} has no {name!r}; name it as {place}:NAME") from None


def _import(name: str, folder: Path) -> ModuleType:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return import_module(name)


def _from_file(path: Path) -> ModuleType:
    """Under the name that its neighbours import it by, so that a spec and its adapter share their classes."""
    folder, parts = path.parent, [path.stem]
    while (folder / "__init__.py").is_file():
        folder, parts = folder.parent, [folder.name, *parts]
    name = ".".join(parts)
    taken = getattr(sys.modules.get(name), "__file__", str(path))
    if all(map(str.isidentifier, parts)) and parts[0] not in sys.stdlib_module_names and taken == str(path):
        return _import(name, folder)
    # Such as `queue.py` or `my-spec.py`.
    if (name := f"onceward_loaded_{abs(hash(path))}") not in sys.modules:
        found = spec_from_file_location(name, path)
        if found is None or found.loader is None:
            raise ImportError("it is not a Python file")
        sys.path.append(str(folder))
        sys.modules[name] = module = module_from_spec(found)
        found.loader.exec_module(module)
    return sys.modules[name]
