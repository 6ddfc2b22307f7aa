"""Signals: which are taken, and when they reach the prompt."""

from onceward.model.content import actions as a
from onceward.model.content.context import observe, publish, tell
from onceward.model.content.state import BOOK, Answer, Run, Step, Words, naming, refusal
from onceward.model.content.workflow import attempt


def payload_of(signal: a.Signal) -> str:
    return f"news of {signal.signal_id}"


def enter(run: Run, *signals: Words) -> Run:
    return tell(run, *signals)._replace(signal_unseen=run.signal_unseen or bool(signals))


def enter_queued(run: Run) -> Run:
    return enter(run._replace(queued=()), *run.queued)


def deliver(run: Run, signal: a.Signal) -> Run | Answer:
    """A signal that is dropped has not used its key, so it can be sent again (SIGNAL-1)."""
    if signal.attempt == 0:
        return refusal("malformed_envelope", "attempt")
    if signal.target not in (None, "root", *(child.task_id for child in run.live)):
        return refusal("invalid_authority", signal.target)
    if signal.dedupe_key in run.dedupe_keys:
        return observe(run, "signal_routed", signal.signal_id, "ignore")
    if signal.urgency == "normal" and len(run.queued) >= run.settings.queue_max:
        return observe(run, "signal_routed", signal.signal_id, "drop")
    if signal.dedupe_key is not None:
        run = run._replace(dedupe_keys=run.dedupe_keys | {signal.dedupe_key})
    note = naming(signal.signal_id, payload_of(signal))
    if signal.urgency == "normal":
        return observe(run._replace(queued=(*run.queued, note)), "signal_routed", signal.signal_id, "queue")
    if signal.urgency != "critical" or not run.live:
        return observe(enter(run, note), "signal_routed", signal.signal_id, "enter")
    run = observe(enter(run, note), "signal_routed", signal.signal_id, "preempt")
    return publish(run, "preempt_tasks", attempts=tuple(map(attempt, run.live)), reason=signal.signal_id)


@BOOK.rule(
    "a signal with a key finds the queue full",
    lambda step: (
        step.action.dedupe_key
        and [step.action.signal_id, "drop"] in map(list, step.observed("signal_routed"))
    ),
    on=(a.Signal,),
    answers_for=("queued", "reason"),
)
def a_signal_is_taken_once(step: Step) -> bool:
    """SIGNAL-1: A signal is taken once for each dedupe key, and the queue never grows beyond its bound.

    Senders repeat themselves, and a flood must not fill the prompt.
    """
    was, now, key = step.before, step.after, step.action.dedupe_key
    taken = len(now.queued + now.inbox) - len(was.queued + was.inbox)
    return (
        taken <= (key not in was.dedupe_keys)
        and (not taken or key is None or key in now.dedupe_keys)
        and len(now.queued) <= max(len(was.queued), now.settings.queue_max)
    )
