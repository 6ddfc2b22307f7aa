"""What `from onceward import ...` offers."""

from onceward.kernel.authority.permits import Permit, Receipt
from onceward.kernel.authority.reports import Done, Failed, Happened
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.authority.results import NotStored, Result
from onceward.kernel.authority.views import Offer
from onceward.kernel.errors import InvalidInput, Refused, StoreError
from onceward.runner.functions import ToolContext, ToolError
from onceward.runner.kernel import Kernel
from onceward.runner.status import Status

__all__ = [
    "Done",
    "Effect",
    "Failed",
    "Happened",
    "InvalidInput",
    "Kernel",
    "NotStored",
    "Offer",
    "Operation",
    "Permit",
    "Receipt",
    "Refused",
    "Result",
    "Status",
    "StoreError",
    "ToolContext",
    "ToolError",
]
