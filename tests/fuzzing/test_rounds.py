"""How a run's time is shared, and what it may claim when time runs out."""

from onceward.spec.outcomes import Outcome
from onceward.spec.plan import Plan, first_round
from onceward.spec.report import Report
from onceward.tooling.specs import PAIRS


def endless(**options):
    return Plan(lambda: list(PAIRS.values()), ("fuzz",), deep=True, **options)


def report_after(plan, jobs, *, last_is_complete=True):
    report = Report(plan)
    for number, job in enumerate(jobs):
        report.begin(number, job)
        complete = last_is_complete or job is not jobs[-1]
        report.end(number, Outcome(job.stage, job.spec, job.name, complete=complete, steps=9))
    return report


def test_a_run_that_did_not_get_through_every_scope_is_incomplete():
    for plan in (endless(), endless(shard=(3, 4))):
        jobs = first_round(plan)
        assert {it.spec for it in jobs} == PAIRS.keys()
        assert report_after(plan, jobs).verdict == "pass"
        for report in (report_after(plan, jobs[:-1]), report_after(plan, jobs, last_is_complete=False)):
            assert report.verdict == "incomplete"
            assert report.gaps == [
                f"fuzz {jobs[-1].spec} {jobs[-1].name}: the run ended before its first round did"
            ]
