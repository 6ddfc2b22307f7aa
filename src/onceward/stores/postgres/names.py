"""Logs, keys and locks go by digests, which fit in an index however long the names are, in any encoding."""

from collections.abc import Iterable
from hashlib import sha256

from onceward.stores.backend import tombstone

log_id = tombstone  # So the row of an erased log can stay as its tombstone.


def key_ids(log: str, keys: Iterable[str]) -> set[bytes]:
    within = log_id(log)
    return {sha256(within + key.encode()).digest()[:16] for key in keys}


def lock_key(kind: str, name: str) -> bytes:
    """A bigint."""
    return sha256(f"onceward {kind} {name}".encode()).digest()[:8]
