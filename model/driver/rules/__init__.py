"""What must be true of every step. Importing a file puts its rules in the book."""

from onceward.model.driver.rules import agent, effects, refinement, transaction, workflow  # noqa: F401
