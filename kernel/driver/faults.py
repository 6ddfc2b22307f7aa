"""The exceptions that unwind a plan."""

from onceward.kernel.driver.wire.faults import FaultCode, fault
from onceward.kernel.errors import Refused


class Rejection(Refused):
    """Unwinds a plan, which its caller then sees as a `Fault`. Only restoring lets one escape."""

    def __init__(self, code: FaultCode, detail: str):
        self.fault = fault(code, detail)
        super().__init__(code, self.fault.message)
        self.args = (code, detail)


class Declined(Exception):
    """A request of the model or of a child is not granted. The input that carried it still commits."""
