"""From a store's URL to its backend."""

from pathlib import Path

from onceward.kernel.errors import StoreError
from onceward.stores.backend import Backend
from onceward.stores.memory import MemoryBackend
from onceward.stores.sqlite import SqliteBackend

DEFAULT_URL = "sqlite:///onceward.db"
LOCK_TIMEOUT = 10.0


def open_backend(url: str, create: bool = True, lock_timeout: float = LOCK_TIMEOUT) -> Backend:
    """With `create` off, a store that does not exist is an error."""
    scheme, separator, rest = url.partition("://")
    if url == "memory://":
        return MemoryBackend()
    # Options and `:memory:` would be taken for part of a file's name.
    if (
        scheme == "sqlite"
        and rest[:1] == "/"
        and rest not in ("/", "/:memory:")
        and not {"?", "\0"} & set(rest)
    ):
        return SqliteBackend(Path(rest[1:]).expanduser(), create=create, lock_timeout=lock_timeout)
    # Only the scheme is repeated: the rest may hold a password.
    found = (
        f"this {scheme}:// URL is none of them" if separator and scheme.isalnum() else "this has no scheme"
    )
    raise StoreError(
        "invalid-store-url", f"use memory://, sqlite:///relative.db or sqlite:////absolute.db; {found}"
    )
