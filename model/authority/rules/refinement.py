"""Each step is a step of the core, for every permit, effect and node that it touches."""

from collections.abc import Iterator

from onceward.model import core
from onceward.model.authority.actions import Issue, Share
from onceward.model.authority.rules.budgets import PENALISED
from onceward.model.authority.rules.step import Step, rule
from onceward.model.authority.state import Entry, Node, Permit
from onceward.model.authority.values import EMPTY, NOTHING
from onceward.model.refinement import (
    AN_EARLIER_REVISION,
    AN_EARLIER_RUN,
    LATEST_RUN,
    PERMITS,
    REVISION,
    Claim,
    CoreStep,
    Verdict,
    effect,
    refines,
)
from onceward.spec.rules import Broken

REPEATABLE = ("pure", "idempotent-keyed")
NO_NODE = Node(EMPTY)


@rule(
    "a permit is spent while a second writer holds a copy",
    lambda step: step.answer.committed and _held_by_a_peer(step, step.permit),
)
def permits_follow_the_core(step: Step) -> Verdict:
    """REFINE-1: A permit is issued, spent and outdated only as in the core.

    The core has real revisions, and is proved for any number of them. That is how CAS-1 and PERMIT-1 reach
    a model in which a permit is only fresh, stale or spent.
    """
    return refines(permit_claims(step))


def permit_claims(step: Step) -> Iterator[Claim]:
    committed, holders = step.answer.committed, step.after.writers
    for name, writer in step.before.writers.items():
        if holders[name] is writer and not committed:
            continue
        before, after = writer.permit, holders[name].permit
        steps: tuple[CoreStep, ...] = ()
        if name == step.writer and type(step.action) is Issue and step.answer.outcome == "permitted":
            before, steps = _held_by_a_peer(step, after), ((core.issue,),)
        elif name == step.writer and type(step.action) is Share:
            before = step.before.writers[step.action.peer].permit
        if committed:
            is_the_one = bool(before and step.permit and before.serial == step.permit.serial)
            steps += ((core.commit, _planned_from(step), is_the_one, False),)
        if steps or (after and after is not before):
            was = PERMITS[before.standing if before else "unissued"]
            yield Claim(f"the permit of {name}", was, steps, after and PERMITS[after.standing])


def _held_by_a_peer(step: Step, permit: Permit | None) -> Permit | None:
    peers = (it for name, (it, _) in step.before.writers.items() if name != step.writer)
    return next((it for it in peers if it and permit and it.serial == permit.serial), None)


def _planned_from(step: Step) -> int:
    return REVISION if step.standing == "fresh" else AN_EARLIER_REVISION


@rule(
    "an earlier run reports a failure while a later one is under way",
    lambda step: any(
        step.old.journal[it.id].runner not in (None, step.writer) for it, _ in step.results("failed")
    ),
)
def effects_follow_the_core(step: Step) -> Verdict:
    """REFINE-2: An effect is started, completed and cleared to run again only as in the core.

    That is how JOURNAL-1 and EFFECT-1 reach this model, however many runs an effect has had.
    """
    return refines(effect_claims(step)) and _the_runner_made_the_latest_run(step)


def effect_claims(step: Step) -> Iterator[Claim]:
    if _is_idle(step):
        return
    results: list[str | None] = []  # The core's results are numbers: places in this list.

    def number(result: str | None) -> int:
        results.append(result)
        return results.index(result)

    def in_the_core(entry: Entry) -> core.Effect:
        return effect(entry.effect_class in REPEATABLE, entry.status, number(entry.value))

    taken: dict[str, list[CoreStep]] = {}
    for (verb, it), report in step.recorded:
        entry, steps = step.old.journal[it.id], taken.setdefault(it.id, [])
        # A probe that has lost its ticket, or been overtaken by a report, is out of date and rules nothing.
        may_rule = step.old.nodes[entry.node].ticket == step.writer and entry.status == "started"
        if (verb, report.kind) == ("execute", "done"):
            steps.append((core.succeed, number(report.value)))
        elif (verb, report.kind) == ("execute", "failed"):
            steps.append((core.fail, LATEST_RUN if entry.runner == step.writer else AN_EARLIER_RUN))
        elif report.kind in ("happened", "not-happened") and may_rule:
            steps.append((core.rule_on, LATEST_RUN, report.kind == "happened", number(report.value)))
    if step.answer.committed and (asked := step.operation).name == "decide":
        run = AN_EARLIER_RUN if step.permit and step.permit.overtaken else LATEST_RUN
        taken.setdefault(asked.effect_id, []).append((core.rule_on, run, asked.happened, number(asked.value)))
    for it in step.started:
        taken.setdefault(it.id, []).append((core.start,))

    for name in {**step.old.journal, **step.new.journal, **taken}:
        old, new = step.old.journal.get(name), step.new.journal.get(name)
        if name in taken or old != new:
            absent = (old or new or Entry("", "irreversible", ("", "")))._replace(status="planned")
            steps = taken.get(name, [])
            yield Claim(
                f"effect {name}", in_the_core(old or absent), tuple(steps), in_the_core(new or absent)
            )


def _is_idle(step: Step) -> bool:
    return not (step.recorded or step.answer.calls or step.answer.committed) and step.new == step.old


def _the_runner_made_the_latest_run(step: Step) -> Verdict:
    """An entry has no count of runs, so its `runner` is what tells the latest run's report from another's."""
    started = [it.id for it in step.started]
    for name, entry in step.new.journal.items():
        earlier = step.old.journal[name].runner if name in step.old.journal else None
        if entry.runner not in (None, step.writer if name in started else earlier):
            return Broken(f"Effect {name} awaits {entry.runner}, who did not start its latest run.")
    return True


@rule(
    "one commit charges both an earlier run's carry-over and its own report",
    lambda step: step.answer.committed and step.reported and step.old.nodes[step.operation.node].carry,
)
def charges_follow_the_core(step: Step) -> Verdict:
    """REFINE-3: In each dimension, a node's carry-over grows and is charged only as in the core.

    That is how CARRY-1 reaches this model, for any amounts and any number of lost races.
    """
    return refines(charge_claims(step))


def charge_claims(step: Step) -> Iterator[Claim]:
    if _is_idle(step):
        return
    for name in {**step.old.nodes, **step.new.nodes}:
        old, new = step.old.nodes.get(name, NO_NODE), step.new.nodes.get(name, NO_NODE)
        is_worked_on = name == step.operation.node
        reported, was, now = step.reported if is_worked_on else NOTHING, old.used, new.used
        if not (reported or step.answer.committed) and (old.charged, old.carry) == (new.charged, new.carry):
            continue
        for dimension in {**was, **now, **reported}:
            amount = reported[dimension]
            if is_worked_on and dimension in PENALISED:  # How large a penalty is, is for BUDGET-4 to say.
                amount = max(amount, now[dimension] - was[dimension])
            steps: tuple[CoreStep, ...] = ((core.spend, amount),) if amount else ()
            if step.answer.committed:
                steps += ((core.commit, _planned_from(step), False, step.settles(name)),)
            before, after = (
                core.Subject(REVISION, charged=it.charged[dimension], carry=it.carry[dimension])
                for it in (old, new)
            )
            yield Claim(f"the {dimension} of node {name}", before, steps, after)
