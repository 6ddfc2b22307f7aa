"""Keys, predicates, edits and typed answers, as runs that each ask for one payment meet them."""

from itertools import combinations

from onceward.model.promises.book import AGENTS, Breaches, promise
from onceward.model.promises.ledger import NEVER, Call, Ledger, Payment

WRONG_ANSWERS_SENT_BACK = 3


def _calls_under(ledger: Ledger, order: str) -> list[Call]:
    return [it for it in ledger.calls if it.arguments[0] == order]


def _must_wait(payment: Payment) -> bool:
    return payment.needs_approval is not False and not payment.may_be_let_through


def _allowed(payment: Payment, moment: int) -> list[object]:
    """The arguments that it may run with by then."""
    approved = [it.seen for it in payment.answers if it.is_yes and it.given < moment]
    return approved if payment.answers or _must_wait(payment) else [payment.asked]


def _edits(payment: Payment) -> list[tuple[str, int]]:
    """Those that were accepted, and fit the tool."""
    accepted = [it.seen for it in payment.answers if it.is_yes and it.accepted < NEVER]
    return [it for it in accepted if it not in (None, payment.asked)]


def _is_owed_a_result(ledger: Ledger, payment: Payment) -> bool:
    """Nobody had a say in its call, which is the only one under its key, and never refused."""
    sharing = [it for it in ledger.payments if it.asked[0] == payment.asked[0]]
    is_plain = all(it.asked == payment.asked and not (it.answers or it.signed) for it in sharing)
    return is_plain and {it.how for each in sharing for it in each.attempts} == {"returned"}


@promise(
    AGENTS,
    "a run asks for a call that another, whose worker was killed, has left in doubt",
    lambda ledger: ledger.suffered("kill") and any(it.doubted and not it.attempts for it in ledger.payments),
)
def a_key_acts_once(ledger: Ledger) -> Breaches:
    """KEY-1: Of all the calls under one key, by any run or by a guarded function, one acts. Whoever asks for
    that call is given its result, and whoever asks with other arguments is not.

    A customer who writes twice starts two runs, and neither knows of the other.
    """
    for payment in ledger.payments:
        calls = _calls_under(ledger, payment.asked[0])
        for moment in sorted(it.entered for call in calls for it in call.attempts if it.acted)[1:]:
            yield moment, f"a second call acted under the key {payment.asked[0]}"
        for it in () if payment.asked[0] else payment.attempts:
            yield it.entered, f"{payment.run.id} paid under an empty key"
        for moment, text, is_error in payment.told:
            if is_error and _is_owed_a_result(ledger, payment):
                yield moment, f"{payment.run.id} was given an error, though its call had been made"
            own = [it for it in calls if it.arguments in _allowed(payment, moment)]
            if not is_error and not any(it.has_acted and it.result in text for it in own):
                yield moment, f"{payment.run.id} was given {text!r:.160}, which is not its call's result"


@promise(
    AGENTS,
    "a ruling settles a call that two runs have in doubt",
    lambda ledger: any(
        one.doubted and other.doubted and one.asked == other.asked
        for one, other in combinations(ledger.payments, 2)
    ),
)
def one_ruling_is_enough(ledger: Ledger) -> Breaches:
    """KEY-2: Once a call with a key has been ruled on, through any run or as a guarded call, no run waits for
    a ruling on that attempt.

    A second person, asked the same question, may give the other answer.
    """
    for payment in ledger.payments:
        for job, call in payment.doubted:
            for ruling in (it for it in call.rulings if it.accepted < job.began):
                is_tried_again = any(it.entered > ruling.given for it in call.attempts)
                if ruling.is_yes or not (is_tried_again or ledger.was_disturbed(ruling.given)):
                    yield job.ended, f"{payment.run.id} waited for a ruling that had been given"


@promise(
    AGENTS,
    "a predicate raises",
    lambda ledger: any(it.needs_approval is None and it.answers for it in ledger.payments),
)
def predicates_fail_closed(ledger: Ledger) -> Breaches:
    """ASK-4: A call waits for a person unless its predicate returns False, and then it does not wait. A
    question that has been asked stands, whatever a deploy does to the predicate.

    The predicate that raises is the one that met arguments which nobody had thought of.
    """
    for payment in ledger.payments:
        if payment.needs_approval is False and payment.answers:
            yield (
                payment.answers[0].given,
                f"{payment.run.id} waited, though its predicate had let it through",
            )
        for it in payment.attempts if _must_wait(payment) else ():
            if not any(answer.is_yes and answer.given < it.entered for answer in payment.answers):
                yield it.entered, f"{payment.run.id} paid without approval"


@promise(
    AGENTS,
    "an edited call runs, and has a sibling",
    lambda ledger: any(_edits(it) and it.attempts and it.has_a_sibling for it in ledger.payments),
)
def edits_run_as_given(ledger: Ledger) -> Breaches:
    """ASK-5: An approver's arguments run exactly, or if they fail their checks nothing does. The model is
    told them, and the other calls of its reply are skipped.

    A model that believes that it refunded 90 will tell the customer so, though 5 were paid.
    """
    for payment in (it for it in ledger.payments if it.answers):
        for it in payment.attempts:
            if it.given[0] not in _allowed(payment, it.entered):
                yield it.entered, f"{payment.run.id} paid {it.given[0]}, which nobody had approved"
            if it.default and it.default not in payment.defaults_shown:
                yield it.entered, f"{payment.run.id} paid with {it.default!r}, which nobody had seen"
        for _, cents in _edits(payment):
            for moment, text, _ in payment.told:
                if f'"cents": {cents}' not in text:
                    yield moment, f"the model of {payment.run.id} was not told of the edit"
            for moment in payment.sibling_ran:
                yield moment, f"the other call of {payment.run.id} ran, though the payment had been edited"


@promise(
    AGENTS,
    "a run has answers of two kinds",
    lambda ledger: any(len({kind for kind, _, _ in it.signed}) > 1 and it.logged for it in ledger.payments),
)
def answers_are_signed(ledger: Ledger) -> Breaches:
    """ASK-6: The log names who gave each approval, denial, ruling and cancel that was accepted, and nobody
    who gave none.

    Someone will have to account for the payment.
    """
    for payment in (it for it in ledger.payments if it.logged is not None):
        logged = payment.logged or []
        for kind, name, is_accepted in payment.signed:
            if is_accepted and (kind, name) not in logged:
                yield NEVER, f"the log of {payment.run.id} does not say that {name} {kind} it"
        for kind, name in set(logged) - {(kind, name) for kind, name, _ in payment.signed}:
            yield NEVER, f"the log of {payment.run.id} says that {name} {kind} it"


@promise(
    AGENTS,
    "a model answers wrongly, and then rightly",
    lambda ledger: any(
        it.wrong_answers and any(output for *_, output in it.endings) for it in ledger.payments
    ),
)
def outputs_have_their_type(ledger: Ledger) -> Breaches:
    """SHAPE-1: A completed run's output is of its type, and is the same each time that the run is run. A
    wrong answer is sent back three times, and a fourth fails the run.

    The caller's code uses that value without looking at it.
    """
    for payment in ledger.payments:
        fits = payment.wrong_answers <= WRONG_ANSWERS_SENT_BACK
        for moment, state, output in payment.endings:
            if state != "cancelled" and (state, bool(output)) != (
                ("completed", True) if fits else ("failed", False)
            ):
                yield moment, f"after {payment.wrong_answers} wrong answers it was {state}, with {output}"
            elif output != payment.endings[0][2]:
                yield moment, f"the output was {payment.endings[0][2]}, and then {output}"
