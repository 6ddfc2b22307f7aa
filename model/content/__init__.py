"""What the driver's inputs, prompts, effects and terminals hold. The guide is ../README.md."""

from onceward.model.content.actions import ACTIONS
from onceward.model.content.machine import initial, step
from onceward.model.content.scope import Scope, enabled
from onceward.model.content.state import BOOK, Settings

__all__ = ["ACTIONS", "BOOK", "Scope", "Settings", "enabled", "initial", "step"]
