"""An approval covers one call that a person saw, and a command is taken for what it meant."""

from onceward.model.promises.book import AGENTS, BOTH, Breaches, promise
from onceward.model.promises.ledger import Call, Ledger


def follows_a_denial(call: Call) -> bool:
    """Nobody approved it, and another call of its reply was denied."""
    siblings = call.turn.calls if call.turn else []
    return call.effect_class != "pure" and not call.answers and any(it.is_denied for it in siblings)


@promise(
    AGENTS,
    "a call that needs approval reuses the id of one that was approved",
    lambda ledger: any(
        len([it for it in run.calls if it.id == call.id and it.answers]) > 1
        for run in ledger.runs
        for call in run.calls
    ),
)
def approved_calls_run(ledger: Ledger) -> Breaches:
    """ASK-1: A call that needs approval runs only after a person has approved that call, and with the
    arguments and defaults that they saw.

    It holds under any wrapper, and across a deploy that adds an approval, drops one or changes a default.
    """
    for call in ledger.calls:
        for it in call.attempts:
            approved = [answer.seen for answer in call.answers if answer.is_yes and answer.given < it.entered]
            if it.needs_approval and not approved:
                yield it.entered, f"{call.name} ran without approval"
            elif approved and it.given != approved[-1]:
                yield (
                    it.entered,
                    f"{call.name} ran with {it.given!r:.200}, but {approved[-1]!r:.200} was approved",
                )


@promise(
    AGENTS,
    "a denied call has an irreversible sibling",
    lambda ledger: any(follows_a_denial(call) and call.is_valid for call in ledger.calls),
)
def siblings_wait(ledger: Ledger) -> Breaches:
    """ASK-2: The other calls of a reply are listed, and wait, while one needs an answer. After a denial,
    those that nobody approved are skipped unless they are pure.

    An email that says "refunded" must not go out when the refund is denied.
    """
    for turn in ledger.turns:
        answers = [answer for call in turn.calls for answer in call.answers]
        for call in turn.calls:
            for it in call.attempts[:1]:
                is_asked_anew = ledger.suffered("deploy")
                if any(it.entered < answer.given for answer in answers) and not is_asked_anew:
                    yield it.entered, f"{call.name} ran while another call of its reply waited for an answer"
                if follows_a_denial(call) and any(
                    not each.is_yes and each.given < it.entered for each in answers
                ):
                    yield it.entered, f"{call.name} ran, though another call of its reply was denied"
    for look in (it for run in ledger.runs for it in run.looks):
        listed = [call for call, _ in look.calls] + look.alike
        for turn in {call.turn for call, state in look.calls if state == "waiting" and call.turn}:
            is_answered = any(it.given < look.job.ended for call in turn.calls for it in call.answers)
            for call in () if is_answered else turn.calls:
                if call.is_valid and call not in listed:
                    yield look.job.ended, f"{call.name} waited behind an approval, and was not listed"


@promise(
    BOTH,
    "a command is typed again after the run has moved on",
    lambda ledger: any(it.what.endswith("again") for it in ledger.commands),
)
def commands_are_taken_as_meant(ledger: Ledger) -> Breaches:
    """ASK-3: A command is taken for the call that it meant, or refused. A contradiction, a second ruling, and
    a permit that was changed or is for other work are refused.

    People press the up arrow, and queues deliver twice.
    """
    for it in ledger.commands:
        if it.took not in (None, it.meant):
            yield it.job.ended, f"`{it.what}` was taken for {it.took}"
