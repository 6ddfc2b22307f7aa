"""The operation driver: what an agent or a workflow does next. The guide is ../README.md."""

from onceward.model.driver.actions import ACTIONS
from onceward.model.driver.rules.book import BOOK, Step
from onceward.model.driver.scope import Scope, enabled
from onceward.model.driver.state import Config
from onceward.model.driver.transitions.transaction import initial, step

__all__ = ["ACTIONS", "BOOK", "Config", "Scope", "Step", "enabled", "initial", "step"]
