"""An operator finds whatever needs attention, and what they erase is gone for good."""

from onceward.model.promises.book import AGENTS, Breaches, promise
from onceward.model.promises.ledger import NEVER, Ledger, Run


@promise(
    AGENTS,
    "a run that a kill has left blocked is looked for",
    lambda ledger: ledger.suffered("kill") and any(it.truth == "blocked" for it in ledger.searches),
)
def the_index_hides_nothing(ledger: Ledger) -> Breaches:
    """FIND-1: A run or a guarded call that stays as it is during a search is found under its state and its
    metadata, and under no other, whatever crash or power cut came before.

    Nobody resumes, approves or erases what a search leaves out.
    """
    for it in ledger.searches:
        if it.found_under != [it.truth]:
            yield it.job.ended, f"{it.name} should be found under {it.truth!r} alone, not {it.found_under}"


@promise(
    AGENTS,
    "an id is used again after its erasure",
    lambda ledger: any(job.began > it.erased for it in ledger.customers for job, _ in it.told),
)
def an_erased_id_never_runs_again(ledger: Ledger) -> Breaches:
    """ERASE-1: Once a run or a guarded call has been erased, its id is refused, by every process, for ever.

    With its records gone, only the tombstone stands between a retry and a second payment.
    """
    for it in ledger.customers:
        for attempt in it.run.attempts:
            if attempt.entered > it.erased and not attempt.is_stray:
                yield attempt.entered, f"{it.name} was paid after their erasure"
        for job, told in it.told:
            if job.began > it.erased and told != "erased":
                yield job.ended, f"the id of {it.name} was erased, and then came to {told!r}"
    for said in ledger.said:
        for asking in (it for it in said.askings if it.job.began > said.erased):
            yield asking.entered, f"{said.run.id} ran after it, or its thread, was erased"


def _has_a_doubt(run: Run, moment: int) -> bool:
    """Nobody can have learnt by then what came of one of its calls."""
    rulings = [it for call in run.calls for it in call.rulings]
    unanswered = [it for it in run.attempts if it.how in ("", "raised") or it.left > moment]
    resent = [it for call in run.calls if call.may_be_resent for it in call.attempts if it.how == "returned"]
    answers = [it.given for it in rulings] + [it.entered for it in resent if it.left <= moment]
    return any(not (it.is_stray or any(each > it.entered for each in answers)) for it in unanswered)


@promise(
    AGENTS,
    "erasing is refused while a call is unknown",
    lambda ledger: any("reconciliation-required" in it.refusals for it in ledger.customers),
)
def nothing_is_erased_by_accident(ledger: Ledger) -> Breaches:
    """ERASE-2: Nothing is erased while a call of its is unknown or in flight. `prune` erases only what has
    finished, and only when it is told to. A `delete` that is refused erases nothing.

    An unknown call's record is the only sign that somebody may have been paid.
    """
    for it in (it for it in ledger.customers if it.gone < NEVER):
        if it.ordered > it.gone:
            yield it.gone, f"{it.name} was erased, though nobody asked for that"
        if it.is_pruned and it.finished > it.gone:
            yield it.gone, f"{it.name} was pruned before their work had finished"
        if _has_a_doubt(it.run, it.gone):
            yield it.gone, f"{it.name} was erased with a call that nobody knew the end of"
    for said in (it for it in ledger.said if it.erased < NEVER and _has_a_doubt(it.run, it.erased)):
        yield said.erased, f"{said.run.id} was erased with a call that nobody knew the end of"


@promise(
    AGENTS,
    "a run that wrote to long-term memory is erased",
    lambda ledger: any(it.has_a_note and it.erased < NEVER for it in ledger.customers),
)
def erased_data_is_in_no_file(ledger: Ledger) -> Breaches:
    """ERASE-3: When `delete` or `prune` returns, none of the store's files holds what it erased: not the id,
    the prompt, the metadata, the arguments or a note in long-term memory.

    A customer who is told that they are forgotten must be.
    """
    for it in ledger.customers:
        for moment, file in it.traces:
            if moment >= it.erased:
                yield moment, f"the address of {it.name} is still in {file}"
