"""Safety never rests on a turn: on PostgreSQL one ends with its connection."""

from contextlib import nullcontext

import pytest

from onceward import Done, Effect, Kernel, Operation, StoreError
from onceward.runner import keeping
from onceward.stores.authority import AuthorityStore
from onceward.stores.memory import MemoryBackend
from stores.support import wait_until


def test_a_write_in_doubt_that_lands_while_its_result_is_offered_again_is_charged_once():
    backend = MemoryBackend()
    append, backend.turn = backend.append, lambda log: nullcontext()

    def leave_in_doubt(*first):
        def land_it_first(*second):
            backend.append = append
            assert append(*first)
            return append(*second)

        backend.append = land_it_first
        raise StoreError("write-unknown", "the server went away")

    def execute(effect):
        backend.append = leave_in_doubt
        return Done("paid", {"tokens": 5})

    kernel = Kernel(AuthorityStore(backend), executor=execute)
    kernel.create("s", nodes={"a": {}})
    with pytest.raises(StoreError, match="write-unknown"):
        kernel.apply("s", Operation("start", node="a", effects=[Effect("x", "pay")]))
    wait_until(
        lambda: (backend.permit_key, "authority/s") not in keeping._keepers.values(),
        "the result to be stored",
    )
    assert (kernel.status("s").effects["x"].status, kernel.status("s").used["tokens"]) == ("completed", 5)
