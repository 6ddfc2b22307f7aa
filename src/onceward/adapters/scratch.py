"""Where the live adapters run: on each embedded store, with sizes so small that a walk crosses them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal
from zlib import crc32

from attrs import asdict

from onceward.kernel.sizes import SIZES, Sizes
from onceward.spec.memory_disk import temporary_folder
from onceward.spec.values import show_named
from onceward.stores.memory import MemoryBackend
from onceward.stores.urls import Connect, open_backend

Store = Literal["sqlite", "file", "memory"]

TINY = Sizes(
    page=3,
    operation_page=3,
    rope_run=4,
    cached_subjects=1,
    subject_checkpoint=5,
    large_record=2000,
    effect_threads=2,
    keys_per_query=2,
    tail_records=4,
    tail_bytes=20_000,
    cached_logs=1,
    entries_to_merge=24,
)
_TINY = asdict(TINY)


@contextmanager
def tiny_sizes() -> Iterator[None]:
    usual = dict(zip(_TINY, map(partial(getattr, SIZES), _TINY), strict=True))
    try:
        _resize(_TINY)
        yield
    finally:
        _resize(usual)


def _resize(sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        setattr(SIZES, name, size)


@contextmanager
def scratch_store(store: Store) -> Iterator[Connect]:
    if store == "memory":
        backend = MemoryBackend()
        yield lambda: backend
        return
    with temporary_folder() as folder:
        path = Path(folder, "store")
        yield partial(open_backend, path.as_uri() if store == "file" else f"sqlite:///{path}")


def reopens_before(action: object, records: int) -> bool:
    """One step in eight. It hangs on nothing that deleting an idle step from a trace would change."""
    return crc32(f"{records} {show_named(action)}".encode(errors="backslashreplace")) % 8 == 0
