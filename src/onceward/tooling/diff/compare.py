"""One scope of a model, compared with the same scope at an earlier revision."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from random import Random
from typing import Any, Literal, NamedTuple

from attrs import Factory, define, evolve

from onceward.spec.declarations import Spec
from onceward.spec.machine import Machine, by_name
from onceward.spec.mismatch import Mismatch
from onceward.spec.outcomes import Outcome, Violation, shortest_violation
from onceward.spec.plan import Plan
from onceward.spec.shrink import attempt
from onceward.spec.target import Target
from onceward.tooling.diff.earlier import earlier
from onceward.tooling.diff.forms import transplanted
from onceward.tooling.diff.lines import Line, Watch, watch_of
from onceward.tooling.diff.lockstep import GONE, Behaviour, Key, Lockstep, Side, Word
from onceward.tooling.diff.revision import Revision
from onceward.tooling.diff.searches import Search, TimeIsUpError

STEPS_SAMPLED = 25_000  # At most, in one scope that is too wide to explore.
OUT_OF_TIME = "time ran out"
When = Literal["then", "now"]


class Job(NamedTuple):
    plan: Plan
    revision: Revision
    reference: str
    spec: str
    earlier_spec: str
    scope: str
    lines: frozenset[Line]  # Those that changed.
    sampled: int = 0  # Steps. With none, the scope is explored.
    known: frozenset[Key] = frozenset()  # Differences that have a short trace already.


@define
class Comparison:
    spec: str
    scope: str
    unrun: frozenset[Line]
    states: int = 0  # Explored.
    steps: int = 0  # Sampled.
    unfinished: str = ""  # Why.
    only: When | None = None  # The other model cannot express the scope.
    behaviours: dict[Key, Behaviour] = Factory(dict)
    # What each model can do in a scope of its own, with a trace if the other was not seen to do it there.
    words: dict[When, dict[Word, Behaviour | None]] = Factory(dict)
    violation: Violation | None = None


def compare(job: Job, go_on: Callable[[], bool]) -> Comparison:
    found, watch = Comparison(job.spec, job.scope, job.lines), watch_of(job.lines)
    modules = earlier(job.revision, job.reference)
    old, new = (
        modules.specs[job.earlier_spec],
        next(it.spec for it in job.plan.pairs if it.spec.name == job.spec),
    )
    then, now = _side(old, new, job.scope, modules, watch), _side(new, old, job.scope, nullcontext(), watch)
    found.only = "now" if then is None else "then" if now is None else None
    lockstep = Lockstep(then, now, job.plan.rules, go_on)
    try:
        _search(job, lockstep, found, go_on)
    except TimeIsUpError:
        found.unfinished = OUT_OF_TIME
    except Mismatch as mismatch:
        found.unfinished = f"a model failed: {mismatch.error}"
    with suppress(Mismatch):  # A step that has been taken once fails only if the model is not pure.
        found.behaviours = {key: lockstep.behaviour(it) for key, it in lockstep.partings.items()}
        sides: list[tuple[When, Spec[Any], Side | None, Side | None]] = [
            ("then", old, then, now),
            ("now", new, now, then),
        ]
        for when, spec, side, other in sides:
            if side and job.scope in by_name(spec):
                shared = other.words if other and job.scope in by_name(other.machine.spec) else {}
                found.words[when] = {
                    word: None if word in shared else lockstep.behaviour(it)
                    for word, it in side.words.items()
                }
    found.unrun = watch.unrun
    return found


def _search(job: Job, lockstep: Lockstep, found: Comparison, go_on: Callable[[], bool]) -> None:
    search, plan, steps = Search(lockstep, go_on), job.plan, job.sampled
    if not steps:
        try:
            if search.explore(plan.max_states):
                return
        finally:
            found.states = search.states
        found.unfinished, steps = f"stopped at the bound of {plan.max_states:,} states", STEPS_SAMPLED
    known, explored = job.known | lockstep.partings.keys(), lockstep.steps
    is_todays = lockstep.now and job.scope in by_name(lockstep.now.machine.spec)
    target = Target(lockstep.now.machine, only=plan.rules) if lockstep.now and is_todays else None
    try:
        search.sample(
            Random(f"{plan.seed}/{job.spec}/{job.scope}"), steps, target.oracle() if target else None
        )
    finally:
        found.steps = lockstep.steps - explored
    if search.failure:
        actions, mismatch = search.failure
        if not (target and GONE not in actions and (failure := attempt(target, actions, is_a_history=True))):
            raise mismatch  # It is not today's model that is at fault.
        violation = shortest_violation(target, failure, Outcome("fuzz", "", ""), lambda _: go_on())
        found.violation = evolve(violation, actions=[])  # A model's own values need not pickle.
    for key in sorted(lockstep.partings.keys() - known):
        lockstep.partings[key] = search.shortened(key, lockstep.partings[key])


def _side(
    spec: Spec[Any], other: Spec[Any], scope: str, modules: AbstractContextManager[None], watch: Watch
) -> Side | None:
    """In its own scope of that name, or else in the other model's, if it can express that."""
    with modules, watch:
        if machine := by_name(spec).get(scope):
            _ = machine.bounds  # No step runs this part of a scope.
            return Side(machine, modules, watch)
        if not (spec.scopes and other.scopes):
            return None
        try:
            machine = Machine(spec, transplanted(by_name(other)[scope].scope))
            machine.enabled(machine.initial())
        except Exception:
            return None
        return Side(machine, modules, watch)
