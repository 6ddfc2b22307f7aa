"""What the authority's rules and the driver's come to when they are joined."""

from onceward.model.agent.machine import Approve, Crash, Record, Resolve, Resume, asked, due, may_start
from onceward.model.agent.state import Step, siblings
from onceward.spec.rules import RuleBook

BOOK: RuleBook[Step] = RuleBook()
_MAY_HAVE_HAPPENED = ("started", "unknown", "completed")


@BOOK.rule(
    "a call that was made, and lost with its worker, is not made by the next",
    lambda step: (
        isinstance(step.action, Resume)
        and any(it.status == "unknown" and it.made for it in step.after.effects.values())
    ),
    answers_for=("blocked", "effect-in-flight"),
)
def once(step: Step) -> bool:
    """RUN-1: An irreversible call is made once, and again only after a person says that it did not happen.
    A keyed call that may have happened is never taken for a failure.

    A worker can die between acting and recording, and only a person can know on which side it fell. A model
    that is told of a failure asks again, and that call has a new key.
    """
    if any(it.resent and it.status == "failed" for it in step.after.effects.values()):
        return False
    irreversible = {
        name: it for name, it in step.after.effects.items() if it.kind in ("irreversible", "gated")
    }
    return all(
        it.made + (step.after.in_flight.get(name) == "claimed") <= 1 + it.excused
        for name, it in irreversible.items()
    )


@BOOK.rule(
    "a gated call starts after its approval",
    lambda step: any(step.after.effects[name].kind == "gated" for name in step.claimed),
    answers_for=("waiting", "not-waiting", "already-answered"),
)
def approved_first(step: Step) -> bool:
    """RUN-2: A gated call starts only after its own approval, and an answer once given stands.

    An approval that could be overtaken, shared or overwritten would not be the person's decision.
    """
    before, after = step.before.effects, step.after.effects
    stands = all(it.approved in (None, after[name].approved) for name, it in before.items())
    return stands and all(after[name].approved for name in step.claimed if after[name].kind == "gated")


@BOOK.rule(
    "a model call is repeated after its usage was lost",
    lambda step: any(it.kind == "model" and it.made > 1 for it in step.after.effects.values()),
)
def accounted(step: Step) -> bool:
    """RUN-3: Each model call that was made is charged once, or flagged as unmetered.

    A bill that silently leaves a call out, or counts it twice, cannot be held against a limit. Nobody can
    tell whether a call that was lost with its worker was made, so each such call is flagged.
    """
    run = step.after
    models = {name: it for name, it in run.effects.items() if it.kind == "model"}
    lost = models.keys() & step.before.in_flight.keys() if isinstance(step.action, Crash) else set()
    if run.unmetered < step.before.unmetered + len(lost):
        return False
    over = sum(it.made - (run.in_flight.get(name, "claimed") != "claimed") for name, it in models.items())
    return run.tokens <= over <= run.tokens + run.unmetered


@BOOK.rule(
    "the last token is spent with work still to do",
    lambda step: step.after.tokens == step.scope.tokens and due(step.scope, step.after),
    answers_for=("cancelled",),
)
def within_bounds(step: Step) -> bool:
    """RUN-4: No call starts once the run is cancelled or its budget is spent, not even for a final answer.

    All the agents of a run draw on one budget, so it has to bind each of them at each call.
    """
    run, limit = step.after, step.scope.tokens
    is_over = run.cancelled or (limit is not None and run.tokens >= limit)
    promised = run.tokens + sum(run.effects[name].kind == "model" for name in run.in_flight)
    return not (step.claimed and is_over) and (limit is None or promised <= limit)


@BOOK.rule(
    "one write holds a result and the next claim",
    lambda step: step.claimed,
    on=(Record, Resume),
)
def written_together(step: Step) -> bool:
    """RUN-5: A result, the driver's step on it and the claims that follow are one durable write.

    No crash can then leave one layer ahead of the other, and each effect costs one sync.
    """
    tried = {*step.before.in_flight, *step.before.given_up}
    left = [
        it for it in due(step.scope, step.after) if it not in tried and may_start(step.scope, step.after, it)
    ]
    return step.answer.one_write and (not left or step.answer.code == "effect-in-flight")


@BOOK.rule(
    "a call is skipped, because the same call has run",
    lambda step: step.scope.twins and any(it.status == "skipped" for it in step.after.effects.values()),
)
def asked_twice_runs_once(step: Step) -> bool:
    """RUN-6: A call that the model asks for again runs once, unless a person approves it as a repeat.

    Models repeat themselves, in one reply and across replies, and each request would be a payment.
    """
    run = step.after
    marked = {name for name in step.answer.waiting if name in run.effects and run.effects[name].marked}
    if not marked <= set(step.answer.repeats):
        return False  # The person would approve it without being told.
    live = [
        name for name, it in run.effects.items() if name in run.in_flight or it.status in _MAY_HAVE_HAPPENED
    ]
    unmarked = [run.effects[it].kind for it in live if not run.effects[it].marked]
    return not step.scope.twins or all(unmarked.count(it) == 1 for it in unmarked if it != "model")


@BOOK.rule(
    "a call is skipped, because another of its reply was denied",
    lambda step: not step.scope.twins and any(it.status == "skipped" for it in step.after.effects.values()),
)
def denial_holds_the_reply(step: Step) -> bool:
    """RUN-7: After a denial, the only calls of that reply to take effect are those that a person approved.

    The model wrote them on the belief that all would run: an email that says "refunded" must not outlive
    its refund.
    """
    run = step.after
    return all(
        run.effects[name].approved or all(it.approved is not False for it in siblings(step.scope, run, name))
        for name in step.claimed
    )


@BOOK.rule(
    "a short form is refused, though only one call waits",
    lambda step: step.answer.code == "call-ambiguous" and len(step.answer.waiting + step.answer.unknown) == 1,
    on=(Approve, Resolve),
    answers_for=("call-ambiguous",),
)
def short_forms_mean_one_call(step: Step) -> bool:
    """RUN-8: An answer that names no call is taken only if it can mean one call in the run's whole history.

    A command gets typed twice, and by then the run may be asking about something that nobody has seen.
    """
    if step.action.effect or step.after == step.before:
        return True
    if isinstance(step.action, Approve):
        return len(asked(step.scope, step.before)) == 1
    doubted = [it for it in step.before.effects.values() if it.doubted]
    return len(doubted) == 1 and (step.action.happened or not doubted[0].excused)


@BOOK.rule(
    "a worker stops with budget left and nothing in doubt",
    lambda step: step.after.stalled and not step.answer.unknown and step.after.tokens != step.scope.tokens,
    on=(Record, Resume),
)
def stopped_is_not_ready(step: Step) -> bool:
    """RUN-9: A run that its worker could not take further does not read as ready.

    An operator who sees `ready` waits for the next worker, and never learns what stands in its way.
    """
    return step.answer.status != "ready"
