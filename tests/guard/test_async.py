"""Async functions wait on the loop, and a caller that leaves harms nothing."""

import asyncio
import inspect
import threading

import pytest

from onceward import Happened, InDoubt


def test_many_calls_wait_without_a_thread_each(guard, paid):
    @guard.once(key=lambda order: order)
    async def refund(order: int, everyone: asyncio.Barrier) -> int:
        paid.append(order)
        await everyone.wait()
        return threading.active_count()

    async def main():
        everyone = asyncio.Barrier(100)
        return await asyncio.gather(*(refund(it % 100, everyone) for it in range(200)))

    before, threads = threading.active_count(), asyncio.run(main())
    assert inspect.iscoroutinefunction(refund) and sorted(paid) == list(range(100))
    assert threads[:100] == threads[100:] and max(threads) <= before + 16


@pytest.mark.parametrize(
    ("effect_class", "steps"), [("irreversible", ["in", "out"]), ("pure", ["in", "in", "out"])]
)
def test_only_a_pure_call_is_cancelled_with_its_caller(guard, paid, effect_class, steps):
    async def main():
        entered, go_on = asyncio.Event(), asyncio.Event()

        @guard.once(effect_class=effect_class)
        async def refund() -> str:
            paid.append("in")
            entered.set()
            await go_on.wait()
            paid.append("out")
            return "done"

        task = asyncio.create_task(refund())
        await entered.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        go_on.set()
        return await refund()

    assert (asyncio.run(main()), paid) == ("done", steps)


def test_a_call_that_its_loop_cuts_short_is_in_doubt_and_is_probed(guard, paid):
    async def refund(order: str) -> str:
        paid.append(order)
        await asyncio.Event().wait()

    async def leave():
        task = asyncio.create_task(guard.once(refund, **options)(order))
        while order not in paid:
            await asyncio.sleep(0.001)
        assert not task.done()

    async def probe(order):
        return Happened("seen")

    order, options = "7", {}
    asyncio.run(leave())
    with pytest.raises(InDoubt):
        asyncio.run(guard.once(refund)("7"))
    order, options = "8", {"probe": probe}
    asyncio.run(leave())
    assert (asyncio.run(guard.once(refund, probe=probe)("8")), paid) == ("seen", ["7", "8"])
