"""Finds the functions that a model's steps can run, by following what each refers to."""

import dis
import gc
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from onceward.spec.declarations import Spec
from onceward.tooling.diff.earlier import is_the_repositorys

_ONLY_FOR_SHOW = ("__repr__", "__str__")


def functions_of(spec: Spec[Any], root: Path) -> list[CodeType]:
    """Those in the repository at `root`. An adapter or a rule in the same file is not among them."""
    waiting = [spec.initial, spec.enabled, spec.step, spec.scopes, spec.deep_scopes, spec.fuzz_scopes]
    seen: dict[int, object] = {}
    found = []
    while waiting:
        if id(it := waiting.pop()) in seen or isinstance(it, ModuleType | Spec):
            continue
        seen[id(it)] = it
        if isinstance(it, type):
            if is_the_repositorys(sys.modules.get(it.__module__), root):
                waiting += [
                    *it.__bases__,
                    *(vars(it)[name] for name in vars(it) if name not in _ONLY_FOR_SHOW),
                ]
        elif isinstance(it, FunctionType):
            waiting += [it.__closure__, it.__defaults__, it.__kwdefaults__, vars(it)]
            module = sys.modules.get(it.__globals__.get("__name__", ""))
            if is_the_repositorys(module, root) and Path(it.__code__.co_filename).is_file():
                found.append(it.__code__)
                waiting += _named_in(it)
        else:
            waiting += [type(it), *gc.get_referents(it)]
    return found


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """And the lambdas, comprehensions and functions that are written in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def _named_in(function: FunctionType) -> list[Any]:
    """The globals that it names, and whatever has one of its names in a module that it names."""
    names = {name for code in with_inner(function.__code__) for name in code.co_names}
    found = [it for name, it in function.__globals__.items() if name in names or "globals" in names]
    found += _imported_in(function)
    modules = set[ModuleType]()
    for it in found:  # The list grows as it is walked.
        if isinstance(it, ModuleType) and it not in modules:
            modules.add(it)
            found += [part for name, part in vars(it).items() if name in names or "getattr" in names]
    return found


def _imported_in(function: FunctionType) -> Iterator[ModuleType]:
    for code in with_inner(function.__code__):
        steps = [it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(Exception):  # The step that imports it will fail too, and be reported.
                    yield __import__(step.argval, function.__globals__, None, names.argval, level.argval)
