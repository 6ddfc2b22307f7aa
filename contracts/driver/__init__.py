"""The driver's decisions, and the staging of its focus."""

from onceward.contracts.driver import decisions, staging

__all__ = ["decisions", "staging"]
