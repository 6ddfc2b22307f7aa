"""What `from onceward import ...` offers for guarded functions."""

from onceward.guard.errors import InDoubt, NeedsApproval
from onceward.guard.guard import Guard
from onceward.guard.operating import GuardedCall
from onceward.runner.erasing import Pruned

__all__ = ["Guard", "GuardedCall", "InDoubt", "NeedsApproval", "Pruned"]
