"""Canonical JSON, and SHA-256 over it."""

from hashlib import sha256

import msgspec

# Mappings are sorted by key and a Struct keeps its declared order, so equal values give equal bytes.
canonical = msgspec.json.Encoder(order="deterministic").encode


def digest(*parts: object) -> bytes:
    return sha256(canonical(parts)).digest()


def sha256_text(data: bytes) -> str:
    return "sha256:" + sha256(data).hexdigest()
