from checker.conftest import onceward
from stores.conftest import postgres

__all__ = ["onceward", "postgres"]
