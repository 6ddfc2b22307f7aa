"""A kernel for operations that must not happen twice."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onceward.public import *  # noqa: F403
    from onceward.public_agents import *  # noqa: F403
    from onceward.public_guard import *  # noqa: F403
else:
    _OFFERED_BY = ("onceward.public", "onceward.public_guard", "onceward.public_agents")

    # Loaded on first use, so that the model and the command line do not depend on a working kernel.
    def __getattr__(name: str) -> object:
        if name == "__all__":
            return [it for module in map(import_module, _OFFERED_BY) for it in module.__all__]
        if name[:1].isupper() or name == "tool":
            for module in map(import_module, _OFFERED_BY):
                if name in module.__all__:
                    return getattr(module, name)
        raise AttributeError(f"module 'onceward' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
