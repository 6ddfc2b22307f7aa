"""What the outside world saw of one run, in the order in which it happened."""

from stores.campaign_crew import Tally

ENDED = ("completed", "failed", "cancelled")


class Ledger(Tally):
    """A line's `what` is the model's `asked` or `shown`, a tool's `ran`, or something that the operator did.

    Each call and each signal has a `key` of its own, which begins with the run's id.
    """

    def __init__(self, folder, run_id):
        super().__init__(folder / "ledgers" / run_id)

    @classmethod
    def of(cls, folder, key):
        return cls(folder, key.partition("/")[0])

    def all(self, what, **wanted):
        """Each such line, with its number as `at`."""
        wanted["what"] = what
        return [it | {"at": at} for at, it in enumerate(self.lines()) if wanted.items() <= it.items()]
