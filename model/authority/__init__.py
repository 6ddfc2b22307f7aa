"""The authority runtime: whether work may run, and how it is recorded and charged.

The guide is ../README.md.
"""

from onceward.model.authority.machine import enabled, initial, take
from onceward.model.authority.step import BOOK

__all__ = ["BOOK", "enabled", "initial", "take"]
