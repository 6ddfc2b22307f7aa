from checker.conftest import onceward

__all__ = ["onceward"]
