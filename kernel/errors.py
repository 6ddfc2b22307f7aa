"""The exceptions that reach a caller. Each has a stable `code` and a message that names the cause."""


class Refused(Exception):
    """The request was turned down, and nothing was written."""

    def __init__(self, code: str, detail: str, dimension: str | None = None, budget_code: str | None = None):
        super().__init__(code, detail, dimension, budget_code)
        self.code = code
        self.detail = detail
        self.dimension = dimension
        self.budget_code = budget_code

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class InvalidInput(Refused, ValueError):
    """An argument has the wrong type or shape, or is past a limit."""


class StoreError(Exception):
    """The store cannot be opened, read or written."""

    def __init__(self, code: str, detail: str):
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"
