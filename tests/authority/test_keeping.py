"""A result that the store turns away is kept, and what an executor raises is not."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event, Thread

import pytest

from onceward import Done, Effect, InvalidInput, Kernel, Operation, StoreError
from onceward.stores.authority import AuthorityStore
from onceward.stores.memory import MemoryBackend
from stores.support import PATIENCE, wait_until


@pytest.mark.parametrize("waits", [True, False])
def test_a_result_that_meets_a_locked_store_is_stored_and_the_retry_adopts_it(tmp_path, waits):
    ran = []

    def execute(effect):
        if not ran:
            other.execute("BEGIN IMMEDIATE")
        ran.append(effect.id)
        return Done(effect.id, usage={"commands": 1})

    start = Operation("start", node="n", effects=[Effect("a", "pay"), Effect("b", "pay")])
    with Kernel.open(f"sqlite:///{tmp_path}/s.db", executor=execute, lock_timeout=0.05) as kernel:
        kernel.create("s", nodes={"n": {}})
        permit = kernel.issue_permit("s", start)
        other = sqlite3.connect(tmp_path / "s.db", isolation_level=None)
        with closing(other), pytest.raises(StoreError, match="store-busy"):
            kernel.run(start, permit)
        if waits:
            wait_until(lambda: kernel.status("s").effects["a"].status == "completed", "the result")
        assert ran == ["a"]
        assert (kernel.run(start, permit).values, ran) == ({"a": "a", "b": "b"}, ["a", "b"])
        assert kernel.status("s").used["commands"] == 2


def test_a_new_subject_needs_an_id_that_can_be_pasted():
    with pytest.raises(InvalidInput, match=r"U\+FEFF"):
        Kernel.open("memory://").create("\ufefforder-7", nodes={"n": {}})


def test_the_caller_gets_the_text_of_an_executors_exception_and_the_store_does_not():
    def execute(effect):
        raise OSError("https://ann:hunter2@api.example")

    kernel, start = (
        Kernel.open("memory://", executor=execute),
        Operation("start", node="n", effects=[Effect("a", "pay")]),
    )
    kernel.create("s", nodes={"n": {}})
    result = kernel.run(start, kernel.issue_permit("s", start))
    assert (kernel.status("s").effects["a"].error, "hunter2" in result.detail) == ("OSError", True)


class Faltering(MemoryBackend):
    def __init__(self):
        super().__init__()
        self.before_append = self.after_append = lambda: None

    def append(self, *arguments):
        self.before_append()
        written = super().append(*arguments)
        self.after_append()
        return written


def test_a_kept_result_is_not_in_doubt_while_the_store_goes_on_failing():
    def execute(effect):
        backend.before_append = fail
        return Done(usage={})

    def fail():
        seen.append(onlooker.status("s").effects["a"].status)
        if len(seen) < 3:
            raise StoreError("store-busy", "for now")

    backend, seen = Faltering(), []
    kernel, onlooker = (Kernel(AuthorityStore(backend), executor=execute) for _ in range(2))
    kernel.create("s", nodes={"n": {}})
    start = Operation("start", node="n", effects=[Effect("a", "pay")])
    with pytest.raises(StoreError):
        kernel.run(start, kernel.issue_permit("s", start))
    wait_until(lambda: onlooker.status("s").effects["a"].status == "completed", "the result")
    assert seen == ["started"] * 3


def test_a_thread_that_is_slow_to_note_its_write_costs_another_nothing():
    def fall_behind():
        backend.after_append = lambda: None
        other.append(pool.submit(kernel.run, pay, kernel.issue_permit("s", pay)))
        assert paying.wait(PATIENCE)

    def execute(effect):
        paying.set()
        assert noted.wait(PATIENCE)
        return Done("paid", usage={})

    backend, paying, noted, other = Faltering(), Event(), Event(), []
    kernel = Kernel(AuthorityStore(backend), executor=execute)
    kernel.create("s", nodes={"m": {}, "n": {}})
    start, pay = Operation("start", node="m"), Operation("start", node="n", effects=[Effect("a", "pay")])
    backend.after_append = fall_behind
    with ThreadPoolExecutor() as pool:
        kernel.run(start, kernel.issue_permit("s", start))
        noted.set()
    assert other[0].result().values == {"a": "paid"}


def test_a_second_interruption_leaves_effects_that_are_running_their_ticket(monkeypatch):
    def interrupted(*arguments, **options):
        monkeypatch.undo()
        raise KeyboardInterrupt

    def execute(effect):
        if effect.id == "a":
            assert is_running.wait(PATIENCE)
            monkeypatch.setattr(Thread, "join", interrupted)
            raise KeyboardInterrupt
        is_running.set()
        assert may_end.wait(PATIENCE)
        return Done(usage={})

    kernel, is_running, may_end = Kernel.open("memory://", executor=execute), Event(), Event()
    kernel.create("s", nodes={"n": {}})
    kernel.run(start := Operation("start", node="n"), kernel.issue_permit("s", start))
    pay = Operation("perform", node="n", effects=[Effect("a", "pay"), Effect("b", "pay")], together=True)
    with pytest.raises(KeyboardInterrupt):
        kernel.run(pay, kernel.issue_permit("s", pay))
    assert kernel.status("s").effects["b"].status == "started"
    may_end.set()
    wait_until(lambda: kernel.status("s").effects["b"].status == "unknown", "the end of the ticket")
