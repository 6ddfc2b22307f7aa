"""From a store's URL to its backend. Each is imported only when its URL is opened."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from onceward.kernel.errors import StoreError
from onceward.stores.backend import Backend

DEFAULT_URL = "sqlite:///onceward.db"
LOCK_TIMEOUT = 10.0
ENTRY_POINTS = "onceward.backends"
_FORMS = "memory://, sqlite:///relative.db, sqlite:////absolute.db, file:///absolute/folder or postgresql://host/db"

Connect = Callable[[], Backend]  # Each call opens the same store again.


class Opener(Protocol):
    """What an entry point names. The entry point's own name is the URL's scheme."""

    def __call__(self, url: str, /, *, create: bool, lock_timeout: float) -> Backend: ...


def open_backend(url: str, create: bool = True, lock_timeout: float = LOCK_TIMEOUT) -> Backend:
    """With `create` off, a store that does not exist is an error."""
    scheme, separator, _ = url.partition("://")
    if not separator or not scheme.replace("+", "").replace("-", "").isalnum():
        raise _invalid("this has no scheme")
    opener = _BUILT_IN.get(scheme) or _registered(scheme)
    return opener(url, create=create, lock_timeout=lock_timeout)


def open_for_reading(url: str) -> Backend:
    """For a caller that will not write, and wants the store's files left byte for byte as they are."""
    if url.startswith("sqlite://"):
        return _sqlite(url, create=False, lock_timeout=LOCK_TIMEOUT, read_only=True)
    return open_backend(url, create=False)


def _invalid(found: str) -> StoreError:
    return StoreError("invalid-store-url", f"use {_FORMS}; {found}")


def _malformed(url: str) -> StoreError:
    # Only the scheme is repeated: the rest may hold a password.
    return _invalid(f"this {url.partition('://')[0]}:// URL is none of them")


def _path_in(url: str) -> str:
    """What follows the third slash, as it is written. Options would be taken for part of a file's name."""
    _, _, rest = url.partition("://")
    if rest[:1] != "/" or rest in ("/", "/:memory:") or {"?", "\0"} & set(rest):
        raise _malformed(url)
    return rest[1:]


def _memory(url: str, *, create: bool, lock_timeout: float) -> Backend:
    from onceward.stores.memory import MemoryBackend

    if url != "memory://":
        raise _malformed(url)
    return MemoryBackend()


def _sqlite(url: str, *, create: bool, lock_timeout: float, read_only: bool = False) -> Backend:
    from onceward.stores.sqlite import SqliteBackend

    return SqliteBackend(
        Path(_path_in(url)).expanduser(), create=create, lock_timeout=lock_timeout, read_only=read_only
    )


def _file(url: str, *, create: bool, lock_timeout: float) -> Backend:
    from urllib.parse import unquote

    from onceward.stores.files.backend import FileBackend

    if "\0" in (path := unquote(_path_in(url), errors="surrogateescape")):  # As `Path.as_uri` encodes it.
        raise _malformed(url)
    return FileBackend(Path("/", path), create=create, lock_timeout=lock_timeout)


def _postgres(url: str, *, create: bool, lock_timeout: float) -> Backend:
    try:
        from onceward.stores.postgres.backend import PostgresBackend
    except ImportError as error:
        raise StoreError(
            "store-unavailable",
            f"PostgreSQL needs onceward's `postgres` extra, which installs psycopg: {error}",
        ) from None
    return PostgresBackend(url, create=create, lock_timeout=lock_timeout)


_BUILT_IN: dict[str, Opener] = {
    "memory": _memory,
    "sqlite": _sqlite,
    "file": _file,
    "postgresql": _postgres,
    "postgres": _postgres,
}


def _registered(scheme: str) -> Opener:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name=scheme):
        try:
            opener: Opener = entry.load()
        except Exception as error:
            raise StoreError(
                "store-unavailable", f"the backend for {scheme}://, {entry.value}, does not load: {error!r}"
            ) from None
        return opener
    raise _invalid(f"no installed package has a backend for {scheme}://")
