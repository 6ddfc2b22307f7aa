"""Hosts `evaluate_milestone`: a function of the user's judges the model's answer."""

from functools import partial

import msgspec

from onceward.agent.definition import Milestone
from onceward.agent.hosts import outputs
from onceward.agent.hosts.pending import Pending
from onceward.agent.hosts.raised import is_an_interruption
from onceward.agent.log.claims import Job, Wait, local_job
from onceward.agent.log.transaction import insist
from onceward.agent.outcomes import last_reply
from onceward.agent.spans import logger
from onceward.kernel.authority import inputs
from onceward.kernel.authority.reports import Call, Done, Report, report_of, report_of_exception
from onceward.kernel.authority.requests import Effect
from onceward.kernel.driver.wire import outcomes, steps
from onceward.kernel.errors import InvalidInput

MAX_NOTES = 50_000


def host_milestone(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.EvaluateMilestone)
    phase = effect.request.phase_id
    effect_id = pending.effect_id(effect.kind)
    if entry := pending.claims.settle(
        effect_id, pending.operation_id, lambda _: _job(pending, effect_id, phase)
    ):
        passed, notes = msgspec.json.decode(entry.value, type=tuple[bool, str])
        if passed and pending.state.progress.signal_unseen:  # It would end the run with the signal unread.
            passed, notes = False, "Your answer came before the last signal. Answer again."
        insist(pending.resolve(outcomes.MilestoneEvaluated(outcomes.Verdict(phase, passed, notes=notes))))


def _job(pending: Pending, effect_id: str, phase: str) -> Job | None:
    if outputs.is_wrong(pending):  # The model has been told why.
        return local_job(effect_id, pending.published.effect.kind, [False, ""])
    if (milestone := pending.definition.milestones.get(phase)) is None:
        pending.lacks(f"the milestone {phase}")
        return None
    work = Effect(effect_id, pending.published.effect.kind, phase, effect_class="pure")
    act = partial(_judge, milestone, last_reply(pending.state))
    return Job(work, act, in_the_callers_thread=not pending.path)


async def _judge(milestone: Milestone, answer: str, call: Call, wait: Wait) -> Report:
    """A milestone returns True, False, or a text that says what is lacking."""
    try:
        verdict = await wait.call(milestone, answer)
        if not isinstance(verdict, bool | str):
            inputs.reject(
                "what a milestone returns", "True, False or a text that says what is lacking", verdict
            )
    except BaseException as error:
        if is_an_interruption(error):
            raise
        logger.warning("the milestone %s raised", call.effect.payload, exc_info=error)
        return report_of_exception(call, error, InvalidInput)
    notes = inputs.storable_text(verdict[:MAX_NOTES]) if isinstance(verdict, str) else ""
    return report_of(call, Done([verdict is True, notes], {}))
