"""The authority runtime: whether work may run, and how it is recorded and charged. See ../README.md."""

from onceward.model.authority.actions import enabled
from onceward.model.authority.rules import BOOK, Step
from onceward.model.authority.transitions.machine import initial, step

__all__ = ["BOOK", "Step", "enabled", "initial", "step"]
