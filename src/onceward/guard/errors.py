"""What a guarded call raises when it has to wait for a person."""

from typing import ClassVar

from onceward.kernel.errors import Refused


class _ForAPerson(Refused):
    """The function was not called. `id` is what the person's answer names."""

    CODE: ClassVar[str]

    def __init__(self, id: str, detail: str = ""):
        super().__init__(self.CODE, detail)
        self.id = id
        self.args = id, detail  # Task queues make an exception again from these.


class InDoubt(_ForAPerson):
    """An earlier call under this key may have happened. It waits for `resolve`."""

    CODE = "reconciliation-required"


class NeedsApproval(_ForAPerson):
    """The call waits for `approve` or `deny`."""

    CODE = "approval-required"
