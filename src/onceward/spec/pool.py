"""Runs jobs on several processes, and passes their progress on."""

import gc
import multiprocessing
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import Empty
from typing import Any, TypeVar

from attrs import evolve

from onceward.spec import memory_disk
from onceward.spec.corpus import Corpus
from onceward.spec.forks import CAN_FORK
from onceward.spec.mismatch import explain
from onceward.spec.outcomes import Outcome, Violation
from onceward.spec.plan import Job, Plan, jobs_of, run_job
from onceward.spec.report import Report

# With no progress for this long, a job is in an endless loop or a deadlock. A busy machine is neither.
STALLS = {signal.ITIMER_PROF: 20, signal.ITIMER_REAL: 300}
GRACE_SECONDS = 3  # For jobs to notice that time is up.
COLLECTION_THRESHOLDS = 50_000, 100  # Jobs make many values, keep many in caches, and make few cycles.

Item = TypeVar("Item")
Result = TypeVar("Result")
GoOn = Callable[[], bool]

# In a worker: the queue that leads to the parent, and how many workers the parent has no job for.
_progress: Any = None
_idle: Any = None


def run(
    plan: Plan,
    workers: int,
    on_progress: Callable[[Report], None] = lambda report: None,
    corpus: Corpus | None = None,
) -> Report:
    report = Report(plan)
    with _pool(workers) as (pool, progress, idle):
        try:
            for _ in _schedule(pool, workers, idle, report, corpus or Corpus(plan)):
                _drain(progress, report)
                on_progress(report)
        except KeyboardInterrupt:
            report.stopped = "interrupted"
        finally:
            _drain(progress, report)
    report.finish()
    return report


def each(
    work: Callable[[Item, GoOn], Result], items: Iterable[Item], workers: int, deadline: float | None
) -> Generator[Result, None, None]:
    """For jobs that are no plan's, in order. `work` asks every so often whether to go on."""
    with _pool(workers) as (pool, *_):
        yield from pool.map(partial(_watched, work, deadline), items)


@contextmanager
def _pool(workers: int) -> Iterator[tuple[ProcessPoolExecutor, Any, Any]]:
    context = multiprocessing.get_context("fork" if CAN_FORK else "spawn")
    progress, idle = context.Queue(), context.RawValue("i", 0)
    with tempfile.TemporaryDirectory(prefix="onceward-") as scratch, memory_disk.temporary_folder() as quick:
        pool = ProcessPoolExecutor(workers, context, _start_worker, (progress, idle, scratch, quick))
        try:
            yield pool, progress, idle
        finally:  # A job may run for a minute, and nobody wants its result any more.
            for process in multiprocessing.active_children():
                process.kill()
            pool.shutdown(cancel_futures=True)
            _remove_in_use(scratch, quick)


def _remove_in_use(*folders: str) -> None:
    """What a killed worker had started may still be writing there, until it finds its folder gone."""
    deadline = time.monotonic() + GRACE_SECONDS
    for folder in map(Path, folders):
        while folder.exists() and time.monotonic() < deadline:
            shutil.rmtree(folder, ignore_errors=True)


def _schedule(
    pool: ProcessPoolExecutor, workers: int, idle: Any, report: Report, corpus: Corpus
) -> Iterator[None]:
    """A violation waits for the jobs before it, so that the one reported never depends on timing."""
    plan, waiting = report.plan, enumerate(jobs_of(report.plan))
    deadline = None if plan.seconds is None else time.time() + plan.seconds
    running: dict[Future[Outcome], tuple[int, Job]] = {}
    item = next(waiting, None)
    while True:
        out_of_time = deadline is not None and time.time() >= deadline
        while item and len(running) < workers and not (out_of_time or report.failure):
            if (job := corpus.equip(item[1])) is None:
                break
            report.begin(*item)
            running[pool.submit(_watched, partial(_work, plan, item[0], deadline), deadline, job)] = item
            item = next(waiting, None)
        idle.value = workers - len(running)
        if report.failure and all(number > report.failed_job for number in report.running):
            return
        overdue = deadline is not None and time.time() > deadline + GRACE_SECONDS
        # A job that has found a fault is waited for, or running out of time would hide it.
        if not running or (overdue and not any(report.outcomes[it].has_failed for it in report.running)):
            for unbegun in (item, *waiting) if item and not plan.is_endless else ():
                report.begin(*unbegun)
            return
        for future in wait(running, 0.2, FIRST_COMPLETED).done:
            number, job = running.pop(future)
            if error := future.exception():
                report.outcomes[number].violation = Violation("either", [], error=explain(error))
            report.end(number, report.outcomes[number] if error else future.result())
            corpus.collect(job, report.outcomes[number])
        yield


def _drain(progress: Any, report: Report) -> None:
    try:
        while True:
            report.update(*progress.get_nowait())
    except Empty:
        return


def _start_worker(progress: Any, idle: Any, scratch: str, quick: str) -> None:
    global _progress, _idle
    _progress, _idle = progress, idle
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    _answer_stalls()
    gc.freeze()  # What is loaded by now stays to the end.
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    # The parent removes these folders, even after killing a worker in the middle of a job.
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = tempfile.tempdir = scratch
    memory_disk.keep_within(quick)


@contextmanager
def ending_a_stall() -> Iterator[None]:
    """For a short piece of work in this process, which may hold a step that never ends."""
    _answer_stalls()
    _watch_for_stalls(True)
    try:
        yield
    finally:
        _watch_for_stalls(False)


def _answer_stalls() -> None:
    signal.signal(signal.SIGALRM, _stalled)
    signal.signal(signal.SIGPROF, _stalled)


def _stalled(signal_number: int, frame: object) -> None:
    raise TimeoutError("a step never ended")


def _watch_for_stalls(watch: bool) -> None:
    for timer, seconds in STALLS.items():
        signal.setitimer(timer, seconds * watch)


def _watched(work: Callable[[Item, GoOn], Result], deadline: float | None, item: Item) -> Result:
    parent = os.getppid()

    def go_on() -> bool:
        _watch_for_stalls(True)
        if os.getppid() != parent:
            os._exit(1)
        return deadline is None or time.time() < deadline

    try:
        _watch_for_stalls(True)
        return work(item, go_on)
    finally:
        _watch_for_stalls(False)


def _work(plan: Plan, number: int, deadline: float | None, job: Job, go_on: GoOn) -> Outcome:
    reported = time.monotonic()

    def on_progress(outcome: Outcome) -> bool:
        nonlocal reported
        if outcome.has_failed or time.monotonic() > reported + 0.2:
            reported = time.monotonic()
            _progress.put((number, outcome.states, outcome.steps, outcome.has_failed))
        return go_on()

    try:
        _watch_for_stalls(job.stage != "prove")
        seconds_left = None if deadline is None else deadline - time.time()
        outcome = run_job(plan, job, on_progress, seconds_left, lambda: _idle.value)
        if outcome.violation:  # A model's own values need not pickle, and the trace holds them as text.
            outcome.violation = evolve(outcome.violation, actions=[])
        return outcome
    except Exception as error:
        return Outcome(job.stage, job.spec, job.name, violation=Violation("either", [], error=explain(error)))
