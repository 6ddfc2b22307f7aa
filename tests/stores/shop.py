"""What the other processes do in tests of locks and files. Payments are counted outside the store."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from random import Random

import pytest

from onceward import Kernel, StoreError
from onceward.stores import descriptors
from onceward.stores.urls import open_backend
from stores.campaign_crew import Tally
from stores.support import PATIENCE, PROCESSES, echo, perform, started, wait_until


def lose_range_locks():
    """As on macOS and the BSDs: the system refuses the call."""
    fcntl.F_OFD_GETLK = -1
    descriptors.has_range_locks.cache_clear()


def read_everything(folder):
    for path in Path(folder).rglob("*"):
        with suppress(OSError):
            path.read_bytes()


def paid(folder):
    return [line["effect"] for line in Tally(folder / "paid").lines()]


def shop(url, folder, then=lambda: None, **options):
    def pay(effect):
        Tally(folder / "paid").add(effect=effect.id)
        then()
        return echo(effect)

    return started(url, executor=pay, **options)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def _call(function, range_locks, *arguments):
    if not range_locks:
        lose_range_locks()
    function(*arguments)


def start(function, *arguments):
    """In a process that has range locks if this one has."""
    process = PROCESSES.Process(
        target=_call, args=(function, descriptors.has_range_locks(), *arguments), daemon=True
    )
    process.start()
    return process


def finish(function, *arguments):
    (process := start(function, *arguments)).join(PATIENCE)
    return process.exitcode


def pay_and_die(url, folder, *effects):
    kernel = shop(url, folder)
    for effect in effects:
        perform(kernel, effect)
    die()


def pay_slowly(url, folder, effect):
    with shop(url, folder, lambda: wait_until((folder / "go").exists, "the word to go on")) as kernel:
        assert perform(kernel, effect).outcome == "advanced"


def look(url):
    with Kernel.open(url, create=False) as kernel:
        kernel.status("s")


def expect_status(url, status):
    with Kernel.open(url) as kernel:
        assert kernel.status("s").effects["y"].status == status


def expect_alive(url, expected):
    with closing(open_backend(url)) as store:
        assert {owner: store.is_alive(owner) for owner in expected} == expected


def expect_busy(url):
    with pytest.raises(StoreError, match="store-busy"):
        open_backend(url, lock_timeout=0.01).append("log", 1, b"rival", [])


def read_then_die_paying(url, folder, read):
    kernel = shop(url, folder, lambda: paid(folder)[-1] == "y" and die())
    perform(kernel, "x")
    read(folder / "home")
    subprocess.run(
        [sys.executable, "-c", "import sqlite3; sqlite3.connect('s.db').execute('SELECT * FROM logs')"],
        cwd=folder / "home",
        check=True,
    )
    perform(kernel, "y")


def copy_everything(folder):
    shutil.copytree(folder, folder.parent / "copy")


def append_while_reading(url, folder, log):
    def read():
        while True:
            read_everything(folder)

    threading.Thread(target=read, daemon=True).start()
    for first in range(0, 120, 10):
        with closing(open_backend(url, lock_timeout=PATIENCE)) as store:
            for position in range(first, first + 10):
                assert store.append(log, position, b"%d" % position * 9000, [])
                assert store.read(log, position // 2, 1) == [b"%d" % (position // 2) * 9000]


def append_until_a_checkpoint_and_die(url, path, more):
    store, size, position = open_backend(url), path.stat().st_size, 0
    while path.stat().st_size < size + 2**20:
        position += store.append("log", position, bytes(200_000), [])
    for extra in range(more):
        store.append("log", position + extra, b"last", [])
    die()


def expect_refusal(url, words):
    with pytest.raises(StoreError, match=words):
        Kernel.open(url)


def append_through_interruptions(url, kind):
    store, random, stop = open_backend(url, lock_timeout=0), Random(0), threading.Event()

    def interrupt(*_):
        raise kind

    def beside():
        position = 0
        while not stop.is_set():
            assert store.append("beside", position, b"x", [])
            position += 1
            time.sleep(0.0005)

    signal.signal(signal.SIGALRM, interrupt)
    store.append("log", 0, b"0", ["0"])
    with ThreadPoolExecutor(1) as pool:
        other, length = pool.submit(beside), 1
        try:
            for _ in range(400):
                with suppress(kind):
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(0.00001, 0.0005))
                    for _ in range(3):
                        store.append("log", length, b"%d" % length, [str(length)])
                        length += len(store.read("log", length, 1))
                    signal.setitimer(signal.ITIMER_REAL, 0)
        finally:
            stop.set()
        other.result(PATIENCE)
    with closing(open_backend(url, lock_timeout=0)) as fresh:
        records = fresh.read("log", 0, 10**6)
        assert len(records) >= length
        assert records == [fresh.find("log", str(it), 10**6) for it in range(len(records))]
        assert fresh.append("log", len(records), b"last", [])
