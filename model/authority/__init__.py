"""The authority runtime: whether work may run, and how it is recorded and charged.

The guide is ../README.md.
"""

from onceward.model.authority.machine import enabled, initial, step
from onceward.model.authority.steps import BOOK, Step

__all__ = ["BOOK", "Step", "enabled", "initial", "step"]
