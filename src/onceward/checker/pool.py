"""Runs a plan's jobs on several processes, and passes their progress on."""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from queue import Empty
from typing import Any

from onceward.checker.jobs import Job, Plan, jobs_of, run_job
from onceward.checker.lockstep import explain
from onceward.checker.outcomes import Outcome, Violation
from onceward.checker.summary import Summary

# With no progress for this long, a job is in an endless loop or a deadlock. A busy machine is neither.
STALLS = {signal.ITIMER_PROF: 20, signal.ITIMER_REAL: 300}
GRACE_SECONDS = 3  # For jobs to notice that time is up.

_progress: Any = None  # In a worker, the queue that leads to the parent.


def run(plan: Plan, workers: int, on_progress: Callable[[Summary], None] = lambda summary: None) -> Summary:
    summary = Summary(plan)
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    progress = context.Queue()
    with (
        tempfile.TemporaryDirectory(prefix="onceward-") as scratch,
        killed_at_exit(ProcessPoolExecutor(workers, context, _start_worker, (progress, scratch))) as pool,
    ):
        try:
            for _ in _schedule(pool, workers, summary):
                _drain(progress, summary)
                on_progress(summary)
        except KeyboardInterrupt:
            summary.stopped = "interrupted"
        finally:
            _drain(progress, summary)
    summary.finish()
    return summary


@contextmanager
def killed_at_exit(pool: ProcessPoolExecutor) -> Iterator[ProcessPoolExecutor]:
    """A job may run for a minute, and nobody wants its result any more."""
    try:
        yield pool
    finally:
        for process in multiprocessing.active_children():
            process.kill()
        pool.shutdown(cancel_futures=True)


def _schedule(pool: ProcessPoolExecutor, workers: int, summary: Summary) -> Iterator[None]:
    """A violation waits for the jobs before it, so that the one reported never depends on timing."""
    plan, waiting = summary.plan, enumerate(jobs_of(summary.plan))
    deadline = None if plan.seconds is None else time.time() + plan.seconds
    running: dict[Future[Outcome], int] = {}
    while True:
        out_of_time = deadline is not None and time.time() >= deadline
        while (
            len(running) < workers
            and not (out_of_time or summary.violation)
            and (item := next(waiting, None))
        ):
            summary.begin(*item)
            running[pool.submit(_work, plan, *item, deadline)] = item[0]
        if summary.violation and all(number > summary.violation[0] for number in running.values()):
            return
        overdue = deadline is not None and time.time() > deadline + GRACE_SECONDS
        # A job that has found a fault is waited for, or running out of time would hide it.
        if not running or (overdue and not any(summary.outcomes[it].has_failed for it in running.values())):
            if "fuzz" not in plan.stages or not plan.deep:
                for item in waiting:
                    summary.begin(*item)
            return
        for future in wait(running, 0.2, FIRST_COMPLETED).done:
            number = running.pop(future)
            if error := future.exception():
                summary.outcomes[number].violation = Violation("either", [], error=explain(error))
            summary.end(number, summary.outcomes[number] if error else future.result())
        yield


def _drain(progress: Any, summary: Summary) -> None:
    try:
        while True:
            summary.update(*progress.get_nowait())
    except Empty:
        return


def _start_worker(progress: Any, scratch: str) -> None:
    global _progress
    _progress = progress
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    signal.signal(signal.SIGALRM, _stalled)
    signal.signal(signal.SIGPROF, _stalled)
    # The parent removes this folder, even after killing a worker in the middle of a job.
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = tempfile.tempdir = scratch


def _stalled(signal_number: int, frame: object) -> None:
    raise TimeoutError("a step never ended")


def _watch_for_stalls(watch: bool) -> None:
    for timer, seconds in STALLS.items():
        signal.setitimer(timer, seconds * watch)


def _work(plan: Plan, number: int, job: Job, deadline: float | None) -> Outcome:
    parent, reported = os.getppid(), time.monotonic()

    def pulse(outcome: Outcome) -> bool:
        nonlocal reported
        _watch_for_stalls(True)
        if os.getppid() != parent:
            os._exit(1)
        if outcome.has_failed or time.monotonic() > reported + 0.2:
            reported = time.monotonic()
            _progress.put((number, outcome.states, outcome.steps, outcome.has_failed))
        return deadline is None or time.time() < deadline

    try:
        _watch_for_stalls(job.stage != "prove")
        return run_job(plan, job, pulse, None if deadline is None else deadline - time.time())
    except Exception as error:
        return Outcome(
            job.stage, job.layer, job.name, violation=Violation("either", [], error=explain(error))
        )
    finally:
        _watch_for_stalls(False)
