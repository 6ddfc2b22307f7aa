"""The two layers joined: what an agent's run promises, whatever crashes and whoever steps in."""

from onceward.model.agent import progress, refinement  # noqa: F401  They add their rules to the book.
from onceward.model.agent.machine import enabled, initial, step
from onceward.model.agent.rules import BOOK
from onceward.model.agent.state import Scope, Step

__all__ = ["BOOK", "Scope", "Step", "enabled", "initial", "step"]
