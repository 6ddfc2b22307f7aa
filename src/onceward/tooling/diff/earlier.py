"""The model as it was at a git revision, loaded beside today's."""

import io
import subprocess
import sys
import tarfile
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from onceward.spec.declarations import Layer
from onceward.spec.values import defaults_of, fields_of

PACKAGE, TODAY = "onceward_earlier_model", "onceward.model"


class RevisionError(Exception):
    """The earlier model cannot be had."""


class UnknownThenError(Exception):
    """A value has no counterpart in the earlier model."""


def extract(root: Path, ref: str, folder: Path) -> dict[str, str]:
    """Write the earlier model into `folder`, under a name of its own. Returns its files as they were."""
    command = ["git", "-C", str(root), "archive", "--end-of-options", ref, "model"]
    try:
        done = subprocess.run(command, capture_output=True, check=False)
    except OSError as error:
        raise RevisionError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise RevisionError(f"cannot read model/ at {ref!r}: {reason}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        files = {
            it.name: file.read().decode()
            for it in archive
            if it.name.endswith(".py") and (file := archive.extractfile(it))
        }
    for name, text in files.items():
        path = folder / PACKAGE / Path(name).relative_to("model")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace(TODAY, PACKAGE), encoding="utf-8")
    return files


class Earlier:
    """One layer of the earlier model. Raises `RevisionError` if it does not load."""

    def __init__(self, layer: Layer, folder: Path):
        sys.path[:0] = [str(folder)] * (str(folder) not in sys.path)
        today = import_module(f"{TODAY}.{layer.name}")
        try:
            then = import_module(f"{PACKAGE}.{layer.name}")
            self.initial, self.step, self.book = (
                _counterpart(today, then, it) for it in (layer.initial, layer.step, layer.book)
            )
        except Exception as error:
            raise RevisionError(
                f"the earlier {layer.name} model does not load: {type(error).__name__}: {error}"
            ) from None
        modules = [
            module for name, module in sys.modules.items() if name.startswith(f"{PACKAGE}.{layer.name}")
        ]
        self._types = {
            it.__name__: it for module in modules for it in vars(module).values() if isinstance(it, type)
        }
        self.recast = lru_cache(4096, typed=True)(self._recast)

    def _recast(self, value: Any) -> Any:
        """Today's value, made of the earlier model's classes."""
        if isinstance(value, type):
            return self._types.get(value.__name__, value)
        kind = type(value)
        if not kind.__module__.startswith(TODAY):
            return kind(map(self._recast, value)) if isinstance(value, tuple | frozenset) else value
        if kind.__name__ not in self._types:
            raise UnknownThenError(f"no {kind.__name__}")
        then = self._types[kind.__name__]
        if isinstance(value, dict):
            return then({key: self._recast(it) for key, it in value.items()})
        known = attrs.fields_dict(then) if attrs.has(then) else then._fields  # type: ignore[attr-defined]
        fields, defaults = fields_of(value) or {}, defaults_of(value)
        for name, it in fields.items():
            if name not in known and it != defaults.get(name):
                raise UnknownThenError(f"no {kind.__name__}.{name}")
        return then(**{name: self._recast(it) for name, it in fields.items() if name in known})


def _counterpart(today: ModuleType, then: ModuleType, exported: object) -> Any:
    return getattr(then, next(name for name, value in vars(today).items() if value is exported))
