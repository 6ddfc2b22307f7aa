"""Each step is a step of the core, for every call that it touches."""

from collections.abc import Iterator

from onceward.model import core
from onceward.model.agent.machine import Record, Resolve
from onceward.model.agent.rules import BOOK
from onceward.model.agent.state import Step
from onceward.model.refinement import LATEST_RUN, Claim, CoreStep, Verdict, effect, refines

REPEATABLE = ("model", "idempotent-keyed")


@BOOK.rule(
    "an irreversible call starts again after a person says that it did not happen",
    lambda step: any(
        step.after.effects[it].excused and step.after.effects[it].kind not in REPEATABLE
        for it in step.claimed
    ),
)
def calls_follow_the_core(step: Step) -> Verdict:
    """REFINE-5: A call is started, completed and cleared to run again only as an effect is in the core.

    That is how a run inherits JOURNAL-1 and EFFECT-1, however often it crashes.
    """
    return refines(call_claims(step))


def call_claims(step: Step) -> Iterator[Claim]:
    action = step.action
    for name, old in step.before.effects.items():
        steps: list[CoreStep] = []
        was_in_flight = name in step.before.in_flight
        if action == Record(name):
            result, was_in_flight = step.before.in_flight[name], False
            if result == "done":
                steps.append((core.succeed, 0))
            elif result == "failed" and not old.resent:  # A resent call's failure is recorded as a doubt.
                steps.append((core.fail, LATEST_RUN))
        if (
            isinstance(action, Resolve)
            and not step.answer.code
            and old.doubted
            and action.effect in ("", name)
        ):
            steps.append((core.rule_on, LATEST_RUN, action.happened, 0))
        if name in step.after.in_flight and not was_in_flight:
            steps.append((core.start,))
        new = step.after.effects[name]
        if steps or new != old:
            before, after = (effect(it.kind in REPEATABLE, it.status) for it in (old, new))
            yield Claim(f"call {name}", before, tuple(steps), after)
