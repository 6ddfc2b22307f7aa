"""How a driver's records and checkpoints are filed, read back and refused. The guide is ../README.md."""

from onceward.model.records.machine import enabled, initial, step
from onceward.model.records.rules import BOOK
from onceward.model.records.state import ACTIONS, Scope

__all__ = ["ACTIONS", "BOOK", "Scope", "enabled", "initial", "step"]
