"""Specs as they were at a git revision, loaded beside today's under the same module names."""

import sys
from contextlib import chdir
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from onceward.spec import loading
from onceward.spec.declarations import Spec
from onceward.tooling.diff.revision import Revision, RevisionError

OUR_SPECS = "onceward.tooling.specs:SPECS"
_OUR_FILE = Path(__file__).resolve().parent.parent / "specs.py"


class Earlier:
    """While it is entered, the repository's modules are the earlier ones, even to an import in a function.

    The engine and whatever is installed stay as they are today.
    """

    def __init__(self, revision: Revision, reference: str):
        self._roots = revision.root, revision.folder  # The one in force comes first.
        self._modules, self._aside, self._count = self._in_force(), dict[str, ModuleType](), len(sys.modules)
        self._unmatched = list(self._modules), list[str]()  # Of each, the names that the other lacks.
        # An editable install may be found by a hook, which knows only the working tree.
        homes = [_home(it) for name, it in self._modules.items() if "." not in name]
        paths = [Path(it).resolve() for it in [*sys.path, *map(str, homes)]]
        self._path = [str(it if _is_installed(it, revision.root) else revision.then(it)) for it in paths]
        self.specs = {it.name: it for it in self._load(revision, reference)}

    def _load(self, revision: Revision, reference: str) -> list[Spec[Any]]:
        place, name = loading.split(reference, "spec")
        if reference == OUR_SPECS and not revision.then(_OUR_FILE).is_file():
            raise RevisionError(f"{revision.ref} has no models that onceward.spec can run: it is too old")
        file = revision.then(Path(place).resolve()) if loading.is_a_file(place) else None
        if file and not file.is_file():
            raise RevisionError(f"there is no {place} at {revision.ref}")
        (cwd := revision.then(Path.cwd().resolve())).mkdir(parents=True, exist_ok=True)
        try:
            with self, chdir(cwd):
                found, module = loading.load(f"{file or place}:{name}", "spec")
        except loading.LoadError as error:
            said = str(error).replace(str(file or place), place).replace(f"{revision.folder}/", "")
            raise RevisionError(f"at {revision.ref}, {said}") from None
        if not _location(module).is_relative_to(revision.folder):
            raise RevisionError(f"{place} is installed, and is no file of {revision.root}")
        specs = list(found) if reference == OUR_SPECS else [found]
        if not all(isinstance(it, Spec) for it in specs):
            raise RevisionError(f"at {revision.ref}, {reference} is not an onceward.spec.Spec")
        return specs

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()

    def _swap(self) -> None:
        if len(sys.modules) != self._count:
            now = self._modules = self._in_force()
            self._unmatched = list(now.keys() - self._aside.keys()), list(self._aside.keys() - now.keys())
        for name in self._unmatched[0]:
            del sys.modules[name]
        sys.modules.update(self._aside)
        self._modules, self._aside, self._count = self._aside, self._modules, len(sys.modules)
        sys.path[:], self._path = self._path, sys.path[:]
        self._roots, self._unmatched = self._roots[::-1], self._unmatched[::-1]

    def _in_force(self) -> dict[str, ModuleType]:
        modules = list(sys.modules.items())
        return {name: it for name, it in modules if is_the_repositorys(it, self._roots[0], name)}


@cache
def earlier(revision: Revision, reference: str) -> Earlier:
    """Once in each process. Raises `RevisionError`."""
    return Earlier(revision, reference)


def is_the_repositorys(module: ModuleType | None, root: Path, name: str = "") -> bool:
    """It is neither installed nor the engine's. `name` is what it is imported as, if not its own."""
    name = name or getattr(module, "__name__", "")
    if module is None or name.split(".")[:2] == ["onceward", "spec"] or name.startswith("__"):
        return False
    return (path := _location(module)).is_relative_to(root) and not _is_installed(path, root)


def _location(module: ModuleType) -> Path:
    """Its file, or the folder of a namespace package."""
    fields = getattr(module, "__dict__", {})  # Some modules do work when they are asked for an attribute.
    place = fields.get("__file__") or next(iter(getattr(fields.get("__path__"), "_path", ())), "/")
    return Path(place).resolve()


def _home(module: ModuleType) -> Path:
    location = _location(module)
    return location.parent.parent if location.name == "__init__.py" else location.parent


def _is_installed(path: Path, root: Path) -> bool:
    """A virtual environment often lies within the repository, and at times Python itself does."""
    prefixes = [Path(it).resolve() for it in {sys.prefix, sys.base_prefix}]
    is_pythons = any(path.is_relative_to(it) and not root.is_relative_to(it) for it in prefixes)
    return is_pythons or "site-packages" in path.parts
