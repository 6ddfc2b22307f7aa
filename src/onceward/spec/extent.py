"""The lines of a report that say how many writers it covers, and what it says of progress."""

from onceward.spec import progress
from onceward.spec.plan import HARD_CASES
from onceward.spec.report import Report


def extent(report: Report) -> list[str]:
    return [*_writers(report), *_progress(report)]


def _writers(report: Report) -> list[str]:
    counts = {it.spec.writers.count for it in report.plan.pairs if it.spec.writers} - {None}
    scopes = dict.fromkeys(
        it.name for stage in ("explore", "fuzz") for it in report.stage(stage) if it.name != HARD_CASES
    )
    return [f"writers  {count}, in the scopes {', '.join(scopes)}" for count in counts]


def _progress(report: Report) -> list[str]:
    plan = report.plan
    if "explore" not in plan.stages:
        return ["progress not examined: only `check` and `explore` judge it"] * ("fuzz" in plan.stages)
    judged = [rule for it in plan.pairs for rule in report.progress_rules(it)]
    lines = [f"progress {', '.join(judged)}, judged on whole histories"] * bool(judged)
    for spec in (it.spec for it in plan.pairs):
        if not progress.rules_of(spec):
            lines.append(f"progress not examined: {spec.name} has no `leads_to` rule and no `progress=`")
        for rule in progress.leads_to_rules(spec, plan.rules) if plan.rules else ():
            assumed = rule.leads_to and rule.leads_to.assumptions
            lines += [f"         {rule.id} assumes that {assumed}"] if assumed else []
    return lines
