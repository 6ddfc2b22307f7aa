"""A person's word on a call whose outcome is unknown."""

from collections.abc import Sequence

from attrs import define

from onceward.agent.log import keyed, overdue
from onceward.agent.log.notes import Ruling
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import naming, status
from onceward.agent.operating.answers import refuse_if_ended
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.agent.spans import logger
from onceward.agent.tools.results import result_text
from onceward.guard import operating as guard
from onceward.kernel.authority import inputs
from onceward.kernel.authority.requests import Operation
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner import commands


@define
class Resolving:
    """One command. A write that loses its place decides again, but a key's log is told only once."""

    name: str | None
    happened: bool
    value: object
    by: str | None
    _told_its_key: CallStatus | None = None

    def decide(self, run: RunTransaction, options: Sequence[str]) -> CallStatus:
        """RUN-1, RUN-10."""
        call = self._told_its_key or self._rule(run, options)
        if self._told_its_key and not run.subject.ended:
            keyed.catch_up(run)
        effect, has_ended = status.effect_of(call), run.subject.ended is not None
        earlier = run.noted(key := status.ruling_key(effect), Ruling)
        result = result_text(self.value) if has_ended and self.value is not None else None
        attempt = earlier.attempt + 1 if earlier else 1
        run.note(Ruling(effect, call.tool, attempt, self.happened, result, has_ended, self.by), [key])
        said = "happened" if self.happened else "did not happen"
        logger.info("run %r: %s (%s) %s", run.run_id, call.tool, call.id, said)
        calls = status.outcome(run).calls
        return next((it for it in calls if (it.agent, it.call_id) == (call.agent, call.call_id)), call)

    def _rule(self, run: RunTransaction, options: Sequence[str]) -> CallStatus:
        happened, value = self.happened, self.value
        result = None if value is None else result_text(value)
        options = [*commands.given(result=result, by=self.by), *options]
        call = _unknown_call(run, status.outcome(run), self.name, happened, options)
        if value is not None and not happened:
            raise InvalidInput("invalid-argument", "a call that did not happen has no value")
        effect = status.effect_of(call)
        if not happened and overdue.is_still_running(run, effect):
            remedy = "wait for its result, or stop its worker first"
            raise Refused("effect-in-flight", f"that call may yet happen: {overdue.STILL_RUNNING}; {remedy}")
        if note := keyed.noted(run, effect):
            log, attempt = guard.open_call(run.backend, note.key), call.id.removeprefix(effect)
            guard.resolve(log, note.key + attempt, happened=happened, result=value, by=self.by or "")
            self._told_its_key = call
        elif run.subject.ended:
            inputs.encode_json("value", value)
        else:
            lane = run.subject.open[effect].node
            run.begin(Operation("decide", node=lane, effect_id=effect, happened=happened, value=value))
        return call


def _unknown_call(
    run: RunTransaction, outcome: Outcome, name: str | None, happened: bool, options: Sequence[str]
) -> CallStatus:
    """RUN-8."""
    if exact := [it for it in outcome.unknown if it.id == name]:
        return exact[0]
    fitting = [it for it in outcome.unknown if name in (None, it.call_id, status.effect_of(it))]
    if not fitting:
        if any(name in (None, it.id, it.call_id) for it in outcome.in_flight):
            raise Refused("effect-in-flight", "that call's worker is alive; wait for it, or stop it first")
        if not outcome.calls:
            refuse_if_ended(outcome)
        raise Refused("not-unknown", f"run {run.run_id!r} has {naming.no(name)} whose outcome is unknown")
    meant = {it for it, call_id in naming.ever_in_doubt(run).items() if name in (None, call_id)}
    meant.update(map(status.effect_of, fitting))
    if len(meant) > 1:
        why = f"that could mean any of {len(meant)} calls of run {run.run_id!r} that have been unknown"
    elif not happened and _may_mean_an_earlier_try(run, fitting[0], name):
        why = "the call has been made again, and that could mean an earlier try"
    else:
        return fitting[0]
    said = "--happened" if happened else "--not-happened"
    raise naming.ambiguous(why, "resolve", run.run_id, naming.choices(fitting), said, *options)


def _may_mean_an_earlier_try(run: RunTransaction, call: CallStatus, name: str | None) -> bool:
    """The first try's id does. So does a short form, once a person or a probe has cleared a try."""
    effect = status.effect_of(call)
    was_cleared = keyed.noted(run, effect) or run.subject.open[effect].decided
    return call.id != effect and (name == effect or bool(was_cleared))
