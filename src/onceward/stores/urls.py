"""From a store's URL to its backend. Each is imported only when its URL is opened."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from urllib.parse import quote, unquote

from onceward.kernel.authority import inputs
from onceward.kernel.errors import StoreError
from onceward.stores.backend import Backend
from onceward.text import invisible_characters

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

DEFAULT_URL = "sqlite:///onceward.db"
LOCK_TIMEOUT = 10.0
ENTRY_POINTS = "onceward.backends"
_FORMS = "memory://, sqlite:///relative.db, sqlite:////absolute.db, file:///absolute/folder or postgresql://host/db"
_ENCODED = "sqlite://localhost"  # Then a percent-encoded path, for one that cannot be written plainly.
# In bytes. SQLite takes 512 with "-journal", and a folder's path leaves room for its logs' files.
_LONGEST_NAME, _LONGEST_DATABASE, _LONGEST_FOLDER = 255, 504, 3900
_PASSWORD = re.compile(r"(?P<before>://[^/:@]*:)[^/]*(?=@)|(?P<name>password=)[^&]*")

Connect = Callable[[], Backend]  # Each call opens the same store again.


class Opener(Protocol):
    """What an entry point names. The entry point's own name is the URL's scheme."""

    def __call__(self, url: str, /, *, create: bool, lock_timeout: float) -> Backend: ...


def without_password(url: str) -> str:
    return _PASSWORD.sub(r"\g<before>\g<name>PASSWORD", url)


def absolute_url(url: str) -> str:
    """A URL that names the same store from any folder. It opens nothing, and refuses what is malformed."""
    scheme = _scheme(url)
    if scheme == "sqlite":
        path = str(_database(url))
        is_plain = "?" not in path and not _unseen(path)
        return f"sqlite:///{path}" if is_plain else _ENCODED + quote(os.fsencode(path))
    if scheme == "file":
        _folder(url)
    elif scheme not in _BUILT_IN:
        _entry_point(scheme)
    return url


def open_backend(url: str, create: bool = True, lock_timeout: float = LOCK_TIMEOUT) -> Backend:
    """With `create` off, a store that does not exist is an error."""
    scheme = _scheme(url)
    opener = _BUILT_IN.get(scheme) or _registered(scheme)
    return opener(url, create=create, lock_timeout=lock_timeout)


def open_store(store: str | Backend, *, create: bool = True, lock_timeout: float = LOCK_TIMEOUT) -> Backend:
    """As a user names one."""
    if isinstance(store, str):
        return open_backend(store, create, inputs.seconds("lock_timeout", lock_timeout))
    if not isinstance(store, Backend):
        inputs.reject("store", "a URL such as 'sqlite:///runs.db'", store)
    return store


def open_for_reading(url: str) -> Backend:
    """For a caller that will not write, and wants the store's files left byte for byte as they are."""
    if _scheme(url) == "sqlite":
        return _sqlite(url, create=False, lock_timeout=LOCK_TIMEOUT, read_only=True)
    return open_backend(url, create=False)


def _invalid(found: str) -> StoreError:
    return StoreError("invalid-store-url", f"use {_FORMS}; {found}")


def _malformed(url: str) -> StoreError:
    # Only the scheme is repeated: the rest may hold a password.
    return _invalid(f"this {url.partition('://')[0]}:// URL is none of them")


def _unseen(text: str) -> str:
    """Where the text has a character that a reader would miss. It would name a second, empty store."""
    invisible = set(invisible_characters(text))
    for at, it in enumerate(text, 1):
        if it in invisible or (it == " " and at in (1, len(text))):
            return f"character {at} of {len(text)} is blank or invisible (U+{ord(it):04X})"
    return ""


def _scheme(url: object) -> str:
    if not isinstance(url, str):
        raise _invalid(f"this is a {type(url).__name__}, not a str")
    if where := _unseen(url):
        raise StoreError("invalid-store-url", f"in the store's URL, {where}")
    scheme, separator, rest = url.partition("://")
    if not separator or not scheme.replace("+", "").replace("-", "").isalnum():
        raise _invalid("this has no scheme")
    if scheme == "memory" and rest:
        raise _malformed(url)
    return scheme


def _path_in(url: str) -> str:
    """What follows the third slash, as it is written. Options would be taken for part of a file's name."""
    _, _, rest = url.partition("://")
    if rest[:1] != "/" or rest in ("/", "/:memory:") or "?" in rest:
        raise _malformed(url)
    return rest[1:]


def _decoded(url: str) -> Path:
    """As `Path.as_uri` encodes it."""
    if "\0" in (path := unquote(_path_in(url), errors="surrogateescape")):
        raise _malformed(url)
    return Path("/", path)


def _database(url: str) -> Path:
    if url.startswith(f"{_ENCODED}/"):
        path = _decoded(url.replace(_ENCODED, "sqlite://", 1))
    else:
        path = Path(_path_in(url))
        try:
            path = path.expanduser().absolute()
        except RuntimeError:
            raise StoreError("invalid-store-url", f"no home folder is known for {path.parts[0]}") from None
        except OSError:
            raise StoreError("invalid-store-url", f"{path} is relative to a folder that is gone") from None
    return _short_enough(path, name=_LONGEST_NAME - len("-journal"), whole=_LONGEST_DATABASE)


def _folder(url: str) -> Path:
    return _short_enough(_decoded(url), name=_LONGEST_NAME, whole=_LONGEST_FOLDER)


def _short_enough(path: Path, *, name: int, whole: int) -> Path:
    try:
        real = os.fsencode(os.path.realpath(path))
    except UnicodeEncodeError:
        raise StoreError("invalid-store-url", f"this locale cannot name the file {str(path)!a}") from None
    *folders, last = real.split(b"/")
    if len(real) > whole or len(last) > name or any(len(it) > _LONGEST_NAME for it in folders):
        raise StoreError(
            "invalid-store-url", f"{path} is too long: a name may have {name} bytes, and the path {whole}"
        )
    return path


def _memory(url: str, *, create: bool, lock_timeout: float) -> Backend:
    from onceward.stores.memory import MemoryBackend

    return MemoryBackend()


def _sqlite(url: str, *, create: bool, lock_timeout: float, read_only: bool = False) -> Backend:
    from onceward.stores.sqlite.backend import SqliteBackend

    return SqliteBackend(_database(url), create=create, lock_timeout=lock_timeout, read_only=read_only)


def _file(url: str, *, create: bool, lock_timeout: float) -> Backend:
    from onceward.stores.files.backend import FileBackend

    return FileBackend(_folder(url), create=create, lock_timeout=lock_timeout)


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


def _entry_point(scheme: str) -> "EntryPoint":
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name=scheme):
        return entry
    raise _invalid(f"no installed package has a backend for {scheme}://")


def _registered(scheme: str) -> Opener:
    entry = _entry_point(scheme)
    try:
        opener: Opener = entry.load()
    except Exception as error:
        raise StoreError(
            "store-unavailable", f"the backend for {scheme}://, {entry.value}, does not load: {error!r}"
        ) from None
    return opener
