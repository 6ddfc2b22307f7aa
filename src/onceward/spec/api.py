"""Checking from Python, in this process."""

import time
from typing import Any

from onceward.spec.declarations import Spec
from onceward.spec.outcomes import Stage, Violation
from onceward.spec.pipe import Program
from onceward.spec.plan import Plan, jobs_of, run_job
from onceward.spec.report import Report
from onceward.spec.search import MAX_STATES
from onceward.spec.summary import as_text
from onceward.spec.target import NewAdapter, Pair

__all__ = ["Program", "Report", "Violation", "assert_holds", "check", "explore", "fuzz"]


class _CallersReport(Report):
    def __bool__(self) -> bool:
        """So that `assert check(...)` can fail."""
        return self.verdict == "pass"

    def __str__(self) -> str:
        return as_text(self)


def check(
    spec: Spec[Any],
    adapter: NewAdapter | None = None,
    *,
    seed: int = 0,
    seconds: float | None = None,
    max_states: int = MAX_STATES,
) -> Report:
    """Explore, and then fuzz. With no adapter, the model is held against its own rules."""
    return _run(spec, adapter, ("explore", "fuzz"), seed=seed, seconds=seconds, max_states=max_states)


def explore(
    spec: Spec[Any],
    adapter: NewAdapter | None = None,
    *,
    seconds: float | None = None,
    max_states: int = MAX_STATES,
) -> Report:
    """Try every interleaving. A violation's trace is a shortest one in its scope."""
    return _run(spec, adapter, ("explore",), seconds=seconds, max_states=max_states)


def fuzz(spec: Spec[Any], adapter: NewAdapter | None = None, *, seed: int = 0, seconds: float = 10) -> Report:
    """Take random walks for that long. A violation's trace is cut down until no step can be removed."""
    return _run(spec, adapter, ("fuzz",), seed=seed, seconds=seconds, deep=True)


def assert_holds(spec: Spec[Any], adapter: NewAdapter | None = None, **options: Any) -> Report:
    """`check`, as a test. Anything but a pass fails it, with the report. `options` are those of `check`."""
    __tracebackhide__ = True  # For pytest.
    report = check(spec, adapter, **options)
    if report.verdict != "pass":
        raise AssertionError(f"{spec.name}: {report.verdict}\n{report}")
    return report


def _run(spec: Spec[Any], adapter: NewAdapter | None, stages: tuple[Stage, ...], **options: Any) -> Report:
    if not isinstance(spec, Spec) or not (adapter is None or callable(adapter)):
        raise TypeError(
            "give a Spec, and the adapter's class, not an instance: a new one is made for each history"
        )
    pairs = [Pair(spec, adapter)]
    report = _CallersReport(plan := Plan(lambda: pairs, stages, model_only=adapter is None, **options))
    deadline = time.monotonic() + (float("inf") if plan.seconds is None else plan.seconds)
    for number, job in enumerate(jobs_of(plan)):
        is_late = time.monotonic() >= deadline
        if report.failure or (is_late and plan.deep):
            break
        report.begin(number, job)
        if not is_late:
            report.end(number, run_job(plan, job, lambda _: time.monotonic() < deadline, None))
    report.finish()
    return report
