"""A kernel for operations that must not happen twice."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onceward.public import *  # noqa: F403
else:
    # Loaded on first use, so that the model and the command line do not depend on a working kernel.
    def __getattr__(name: str) -> object:
        if name[0].isupper() or name == "__all__":
            public = import_module("onceward.public")
            if name == "__all__" or name in public.__all__:
                return getattr(public, name)
        raise AttributeError(f"module 'onceward' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
