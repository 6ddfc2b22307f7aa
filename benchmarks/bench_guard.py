"""A guarded call beside a one-step DBOS workflow with a fixed id, and its cost as keys pile up.

    python benchmarks/bench_guard.py [MOST_KEYS]

Each contender is a context manager that gives `call(key)`, which is a coroutine function if it is asked for.
"""

import asyncio
import sys
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import peers
import tables
from bench_peers import new_stores, own_process, rates

from onceward import Guard
from onceward.guard.function import id_of
from onceward.guard.log import GUARD_PREFIX
from onceward.stores.authority import now_ms
from onceward.stores.index import IndexEntry
from onceward.stores.urls import open_backend

CALLS = 100  # In a round.


@contextmanager
def guarded(url, is_async):
    def refund(order: str, cents: int = 900) -> str:
        return f"{cents} for {order}"

    async def arefund(order: str, cents: int = 900) -> str:
        return refund(order, cents)

    with Guard(url) as guard:
        yield guard.once(key=lambda order: order)(arefund if is_async else refund)


@contextmanager
def dbos(url, is_async):
    from dbos import DBOS, SetWorkflowID

    @DBOS.step()
    def pay(order, cents):
        return f"{cents} for {order}"

    @DBOS.step()
    async def apay(order, cents):
        return f"{cents} for {order}"

    @DBOS.workflow()
    def refund(order, cents):
        return pay(order, cents)

    @DBOS.workflow()
    async def arefund(order, cents):
        return await apay(order, cents)

    def call(order):
        with SetWorkflowID(order):
            return refund(order, 900)

    async def acall(order):
        with SetWorkflowID(order):
            return await arefund(order, 900)

    with peers.launched_dbos(url):
        yield acall if is_async else call


_here = ExitStack()  # In a contender's own process.


def _enter(contender, url, is_async):
    _here.loop = _here.enter_context(asyncio.Runner()) if is_async else None
    _here.call, _here.made = _here.enter_context(contender(url, is_async)), 0


def _calls(are_new, how_many=CALLS):
    """Repeats are spread over all the keys so far."""
    made = _here.made
    numbers = range(made, made + how_many) if are_new else [it * 7919 % made for it in range(how_many)]
    keys, _here.made = [f"order-{it}" for it in numbers], made + how_many * are_new

    async def one_by_one():
        return [await _here.call(it) for it in keys]

    results = _here.loop.run(one_by_one()) if _here.loop else list(map(_here.call, keys))
    assert results == [f"900 for {it}" for it in keys]


def _fill(url, keys):
    """One key in a hundred is called. The logs of the others are copies, which are quicker to make."""
    _calls(True, 1)
    with closing(open_backend(url)) as store:
        claim, result = store.read(store.logs()[0], 0, 2)
        for number in range(1, keys):
            if number % 100 == 0:
                _calls(True, 1)
                continue
            log, now = GUARD_PREFIX + id_of("refund", f"copy-{number}"), now_ms()
            assert store.append(log, 0, claim, [], IndexEntry("active", now, "0" * 16))
            assert store.append(log, 1, result, [], IndexEntry("completed", now))


def _leave():
    _here.close()


def started(stack, contender, url, is_async=False):
    call = stack.enter_context(own_process())
    call(_enter, contender, url, is_async)
    stack.callback(call, _leave)
    return call


def compare(calls):
    """The rates of first calls, and then of repeats."""
    return [
        rates({name: partial(it, _calls, new) for name, it in calls.items()}, CALLS) for new in (True, False)
    ]


def beside_dbos(store, new_url):
    for is_async in (False, True):
        with ExitStack() as stack:
            calls = {it: started(stack, it, new_url(), is_async) for it in (guarded, dbos)}
            for kind, rate in zip(("first calls", "repeats"), compare(calls), strict=True):
                work = f"{store}, {'async' if is_async else 'plain'}, {kind}"
                ours, theirs = rate[guarded], rate[dbos]
                tables.row(work, ours, theirs, tables.ratio(ours / theirs))


def as_keys_grow(store, new_url, keys):
    with ExitStack() as stack:
        urls = {"small": new_url(), "large": new_url()}
        calls = {name: started(stack, guarded, url) for name, url in urls.items()}
        calls["large"](_fill, urls["large"], keys)
        costs = [tables.ratio(rate["small"] / rate["large"]) for rate in compare(calls)]
        tables.row(f"{store}, {keys:,} keys", *costs)


def main(keys=30_000):
    with new_stores() as (_, stores):
        tables.head("calls a second", "Guard", "DBOS", "ratio")
        for it in stores.items():
            beside_dbos(*it)
        tables.head("cost against a new store", "first calls", "repeats")
        for it in stores.items() if keys else ():
            as_keys_grow(*it, keys)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
