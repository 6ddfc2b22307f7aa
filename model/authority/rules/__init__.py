"""What is true of every step, and why. Importing a file of rules enters them in the book."""

from onceward.model.authority.rules import budgets, commits, journal, lifecycle, refinement
from onceward.model.authority.rules.step import BOOK, Step

__all__ = ["BOOK", "Step", "budgets", "commits", "journal", "lifecycle", "refinement"]
