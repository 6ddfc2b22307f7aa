"""Makes threads that call a PostgreSQL store fall into one group, in a chosen order."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from onceward import StoreError
from stores.support import PATIENCE, wait_until


def as_a_group(pool, sender, method, calls):
    """They form up behind a group that stays out until all have come. Gives a future for each."""
    groups, in_the_way, futures = sender._groups, threading.Lock(), []

    def tail():
        return (group := groups._forming) and group.requests[-1:]

    with in_the_way:
        groups._last_sent = in_the_way, time.monotonic() + PATIENCE
        for arguments in calls:
            before = tail()
            futures.append(pool.submit(method, *arguments))
            wait_until(lambda: (now := tail()) and not (before and now[0] is before[0]), "a thread")  # noqa: B023
    return futures


def fate(future):
    error = future.exception()
    return error.code if isinstance(error, StoreError) else error or future.result()


def fates(store, appends):
    with ThreadPoolExecutor(len(appends)) as pool:
        return [fate(it) for it in as_a_group(pool, store._appender, store.append, appends)]
