"""The authority kernel's decisions, made by the functions that production calls, on whole subjects."""

from onceward.contracts.authority import commits, effects, preflight

__all__ = ["commits", "effects", "preflight"]
