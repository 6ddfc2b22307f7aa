"""A result that the store turns away is kept, and what an executor raises is not."""

import sqlite3
from contextlib import closing

import pytest

from onceward import Done, Effect, InvalidInput, Kernel, Operation, StoreError
from stores.support import wait_until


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
