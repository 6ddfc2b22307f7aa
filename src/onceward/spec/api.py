"""Checking from Python, in this process."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onceward.spec import finding, refusals, sizing
from onceward.spec.corpus import Corpus
from onceward.spec.declarations import Spec
from onceward.spec.finding import Finding
from onceward.spec.machine import Machine, by_name, machines
from onceward.spec.mismatch import Mismatch
from onceward.spec.outcomes import Stage
from onceward.spec.plan import Plan, jobs_of, run_job
from onceward.spec.refusals import Reason
from onceward.spec.report import Report
from onceward.spec.search import MAX_STATES
from onceward.spec.summary import as_text
from onceward.spec.target import NewAdapter, Pair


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
    writers: int | None = None,
    symmetry: bool = True,
) -> Report:
    """Explore, and then fuzz. With no adapter, the model is held against its own rules."""
    return _run(
        spec,
        adapter,
        ("explore", "fuzz"),
        writers,
        symmetry,
        seed=seed,
        seconds=seconds,
        max_states=max_states,
    )


def explore(
    spec: Spec[Any],
    adapter: NewAdapter | None = None,
    *,
    seconds: float | None = None,
    max_states: int = MAX_STATES,
    writers: int | None = None,
    symmetry: bool = True,
    jobs: int = 1,
) -> Report:
    """Try every interleaving. A violation's trace is a shortest one in its scope.

    With `jobs`, on Linux, a large scope of a model alone is shared among that many processes.
    """
    return _run(
        spec, adapter, ("explore",), writers, symmetry, jobs=jobs, seconds=seconds, max_states=max_states
    )


def fuzz(
    spec: Spec[Any],
    adapter: NewAdapter | None = None,
    *,
    seed: int = 0,
    seconds: float = 10,
    corpus: Path | str | None = None,
) -> Report:
    """Take guided walks for that long. `corpus` is a folder that keeps the best of them for the next run."""
    return _run(spec, adapter, ("fuzz",), folder=corpus, seed=seed, seconds=seconds, deep=True)


def assert_holds(spec: Spec[Any], adapter: NewAdapter | None = None, **options: Any) -> Report:
    """`check`, as a test. Anything but a pass fails it, with the report. `options` are those of `check`."""
    __tracebackhide__ = True  # For pytest.
    report = check(spec, adapter, **options)
    if report.verdict != "pass":
        raise AssertionError(f"{spec.name}: {report.verdict}\n{report}")
    return report


def find(
    spec: Spec[Any],
    wanted: finding.Asked,
    *,
    scope: object = None,
    writers: int | None = None,
    symmetry: bool | None = None,
    seconds: float | None = None,
    max_states: int = MAX_STATES,
) -> Finding:
    """A shortest way to a step of the model for which an expression, or a function of the step, is true.

    Raises ValueError for a bad expression or scope, or if the model fails.
    """
    (spec,) = sizing.adjusted([spec], writers)
    names = sizing.affordable([spec])[0] if scope is None else [scope]
    chosen = [_scope(spec, it) for it in names] or machines(spec, spec.scopes)
    with _model_may_fail():
        return finding.search(wanted, chosen, symmetry=symmetry, seconds=seconds, max_states=max_states)


def why(spec: Spec[Any], actions: Iterable[Any], *, scope: object = None) -> Reason:
    """The guard behind the answer to the last of these actions. Raises ValueError if one is not enabled."""
    machine, step = machines(spec, spec.scopes)[0] if scope is None else _scope(spec, scope), None
    with _model_may_fail():
        for number, action in enumerate(actions, 1):
            state = machine.initial() if step is None else step.after
            if objection := machine.objection(state, action):
                raise ValueError(f"action {number}, {action!r}: {objection}")
            step = machine.step(state, action)
    if step is None:
        raise ValueError("give at least one action")
    return refusals.why(machine, step)


def _scope(spec: Spec[Any], scope: object) -> Machine:
    """By its name, or the scope itself."""
    known = by_name(spec)
    if isinstance(scope, str) and scope not in known:
        raise ValueError(f"there is no scope {scope!r}; choose from {', '.join(known)}")
    return known[scope] if isinstance(scope, str) else Machine(spec, scope)


@contextmanager
def _model_may_fail() -> Iterator[None]:
    try:
        yield
    except Mismatch as mismatch:
        raise ValueError(f"the model failed: {mismatch.error}") from None


def _run(
    spec: Spec[Any],
    adapter: NewAdapter | None,
    stages: tuple[Stage, ...],
    writers: int | None = None,
    symmetry: bool = True,
    folder: Path | str | None = None,
    jobs: int = 1,
    **options: Any,
) -> Report:
    if not isinstance(spec, Spec) or not (adapter is None or callable(adapter)):
        raise TypeError(
            "give a Spec, and the adapter's class, not an instance: a new one is made for each history"
        )
    pairs = [Pair(it, adapter) for it in sizing.adjusted([spec], writers, symmetry)]
    scopes, rules = sizing.affordable([it.spec for it in pairs])
    options |= {"scope_names": frozenset(scopes), "must_reach": rules}
    report = _CallersReport(plan := Plan(lambda: pairs, stages, model_only=adapter is None, **options))
    corpus = Corpus(plan, None if folder is None else Path(folder))
    deadline = time.monotonic() + (float("inf") if plan.seconds is None else plan.seconds)
    for number, job in enumerate(jobs_of(plan)):
        is_late = time.monotonic() >= deadline
        if report.failure or (is_late and plan.deep):
            break
        report.begin(number, job)
        if not is_late:
            equipped = corpus.equip(job) or job
            outcome = run_job(plan, equipped, lambda _: time.monotonic() < deadline, None, lambda: jobs - 1)
            corpus.collect(job, outcome)
            report.end(number, outcome)
    if not report.failure:
        corpus.save()
    report.finish()
    return report
