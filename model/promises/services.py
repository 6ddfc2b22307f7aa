"""What a service is promised: by its servers, by a stream, and of a call that times out."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from onceward.model.promises.book import AGENTS, Breaches, promise
from onceward.model.promises.ledger import NEVER, Attempt, Ledger, Service, Shift

PAID_RETRIES = 3


def _attempts(service: Service) -> list[Attempt]:
    return sorted([*service.askings, *service.call.attempts], key=lambda it: it.entered)


@promise(
    AGENTS,
    "two agents share a store, and a server is killed",
    lambda ledger: ledger.suffered("kill") and len({it.agent for it in ledger.services}) > 1,
)
def runs_keep_their_agent(ledger: Ledger) -> Breaches:
    """SERVE-1: A run is served only with the model and the tools of the agent that started it, and with
    its own deps.

    Another agent's tool of the same name may pay from another account.
    """
    for service in ledger.services:
        run_id = service.call.run.id
        for moment, agent, deps in service.done_as:
            if agent != service.agent:
                yield moment, f"{run_id} is a run of {service.agent}, and was served by {agent}"
            if deps != run_id:
                yield moment, f"{run_id} was given the deps of {deps}"


def _made_in(ledger: Ledger, shift: Shift) -> list[Attempt]:
    return [it for service in ledger.services for it in _attempts(service) if it.job is shift.job]


@promise(
    AGENTS,
    "a server is told to stop in the middle of a call",
    lambda ledger: any(it.runs_at(shift.told) for shift in ledger.shifts for it in _made_in(ledger, shift)),
)
def servers_stop_cleanly(ledger: Ledger) -> Breaches:
    """SERVE-2: A server that is told to stop takes no run further, and returns only once its calls have
    ended. It cuts none short.

    Every deploy stops a server, and a payment that is cut midway waits for a person.
    """
    for shift in (it for it in ledger.shifts if it.job.result is None):  # It was not killed first.
        for service in ledger.services:
            made = [it for it in _attempts(service) if it.job is shift.job]
            may_be_dropped = service.call.attempts if service.call.effect_class == "pure" else []
            for it in made:
                is_cut = it.how == "cut" and it.left > shift.told
                if it not in may_be_dropped and (is_cut or it.left > shift.job.ended):
                    yield (
                        shift.job.ended,
                        f"a server stopped in the middle of a call of {service.call.run.id}",
                    )
            for earlier, later in pairwise(made):
                is_a_retry = earlier.how == "raised" and earlier.key == later.key
                if shift.told < earlier.left < later.entered and not (
                    is_a_retry or earlier in may_be_dropped
                ):
                    yield later.entered, f"a server went on with {service.call.run.id}, though told to stop"


def _failures_in_a_row(ledger: Ledger) -> Iterator[tuple[Service, list[Attempt]]]:
    """Of one run's model, under one server that works alone."""
    for service in ledger.services if len(ledger.shifts) == 1 and not ledger.disturbances else ():
        served = [it for it in service.askings if it.job is ledger.shifts[0].job]
        for has_failed, row in groupby(served, lambda it: it.how == "refused"):
            if has_failed:
                yield service, list(row)


@promise(
    AGENTS,
    "a served run's model keeps failing, and charges for it",
    lambda ledger: any(len(row) > 1 and row[0].cost["tokens"] for _, row in _failures_in_a_row(ledger)),
)
def servers_back_off(ledger: Ledger) -> Breaches:
    """SERVE-3: A server tries a run whose model has failed again after a pause, of a second at first, that
    doubles. If the errors are charged, it tries three more times and no oftener.

    Nobody watches a server, and a refusal that is retried all night is billed all night.
    """
    for service, row in _failures_in_a_row(ledger):
        run_id = service.call.run.id
        for count, (earlier, later) in enumerate(pairwise(row)):
            if (pause := later.clock - earlier.clock) < 2**count:
                yield later.entered, f"{run_id} was tried again {pause:.1f} s after failure {count + 1}"
        for it in [it for it in row if it.cost["tokens"]][1 + PAID_RETRIES :]:
            yield it.entered, f"{run_id} was tried again, though each of its errors had been charged"


@promise(
    AGENTS,
    "a person rules out a call that has timed out, and is still running",
    lambda ledger: any(
        it.runs_at(ruling.given) and not ruling.is_yes
        for call in ledger.calls
        for ruling in call.rulings
        for it in call.attempts
        if call.has_a_timeout
    ),
)
def late_results_are_kept(ledger: Ledger) -> Breaches:
    """LATE-1: While a call that has timed out still runs, no person or probe can rule that it did not
    happen. Unless it is pure, the model is told its late result, and its retries are not made.

    To time out stops nothing. The bank may have the request, and answer in a minute.
    """
    for call in (it for it in ledger.calls if it.has_a_timeout and it.effect_class != "pure"):
        for it in call.attempts:
            ruled = [(each.given, each.accepted) for each in call.rulings if not each.is_yes]
            for since, until in ruled + [(each.entered, each.entered) for each in call.probed]:
                if until < NEVER and it.runs_at(since) and it.runs_at(until):
                    yield until, f"{call.name} could be ruled out while it was still running"
            look = call.run.last_look
            if it.how == "returned" and it.is_recorded and look and call.result not in (look.text or ""):
                yield NEVER, f"{call.name} returned, and the model was not told"
        for earlier, later in pairwise(call.attempts):
            doubts = [it.job for it in call.run.looks if (call, "unknown") in it.calls]
            is_late = any(earlier.runs_at(it.began) and earlier.runs_at(it.ended) for it in doubts)
            is_ruled_out = any(not it.is_yes and it.given > earlier.entered for it in call.rulings)
            if is_late and not (earlier.may_be_lost or is_ruled_out or ledger.disturbances):
                yield later.entered, f"{call.name} was tried again after it had timed out"


@promise(
    AGENTS,
    "a model starts again in the middle of its text",
    lambda ledger: any(kind == "discard" for it in ledger.streams for kind, _ in it.events),
)
def streams_tell_the_truth(ledger: Ledger) -> Breaches:
    """STREAM-1: A stream's text, less what it discards, is its model's replies and the run's answer. It tells
    of each call that it makes, with the true result, and ends with the outcome.

    A customer reads the stream, and nothing else.
    """
    for moment, left, answer in (it for payment in ledger.payments for it in payment.streamed):
        if left != answer:
            yield moment, f"the client was left with {left!r}, and the answer was {answer!r}"
    for stream in ledger.streams:
        job, call, shown = stream.job, stream.service.call, ""
        for kind, text in stream.events:
            if kind == "discard" and not shown.endswith(text):
                yield job.ended, f"{text!r} was discarded, and was not the end of {shown!r}"
            shown = shown + text if kind == "text" else shown.removesuffix(text if kind == "discard" else "")
        kinds, answer = [kind for kind, _ in stream.events], stream.events[-1][1]
        said = "".join(it.given for it in stream.service.askings if it.job is job and it.how == "returned")
        if shown != said.removesuffix(answer) + answer:
            yield job.ended, f"the client was left with {shown!r}, and the model had said {said!r}"
        if kinds.count("outcome") != 1 or kinds[-1] != "outcome":
            yield job.ended, "the stream did not end with the outcome"
        if any(it.job is job for it in call.attempts) and not (ledger.disturbances or "call" in kinds):
            yield job.ended, f"{call.name} was made, and the client was not told"
        if ("result", call.result) in stream.events and not call.has_acted:
            yield job.ended, f"the client was given a result of {call.name}, which had not acted"
