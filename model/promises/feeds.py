"""What a host of the driver is told, across processes and restarts."""

from onceward.model.promises.book import DRIVER, Breaches, promise
from onceward.model.promises.ledger import Access, Ledger


@promise(
    DRIVER,
    "an input is sent again after a crash",
    lambda ledger: (
        ledger.suffered("kill") and any(it.answer["status"] == "replayed" for it in ledger.accesses)
    ),
)
def an_input_has_one_answer(ledger: Ledger) -> Breaches:
    """FEED-1: A sound input is committed once, as the next step. Sent again, at any time and to any process,
    it gets that step, prompt and all. Another input under its id is rejected.

    A host that has lost an answer sends its input again, and acts on what it is told.
    """
    firsts: dict[str, Access] = {}
    for it in ledger.accesses:
        first, status = firsts.setdefault(it.log, it), it.answer["status"]
        if it is first and it.answer.get("step_seq") != str(len(firsts) - 1):
            yield it.job.ended, f"{it.log} was not the next step: {it.answer!r:.160}"
        elif it.arguments != first.arguments and status != "rejected":
            yield it.job.ended, f"another input under the id {it.log} was {status}"
        elif (
            it.arguments == first.arguments
            and it is not first
            and it.answer != first.answer | {"status": "replayed"}
        ):
            yield it.job.ended, f"{it.log} was sent again, and got another answer"
    yield from (*ledger.errors, *ledger.stuck, *ledger.unsynced, *ledger.disagreements)
