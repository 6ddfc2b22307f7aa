"""What the crash campaigns share: processes to kill, ledgers outside the store, and the command line."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from stores.postgres_server import Postgres
from stores.support import PROCESSES, wait_until

LIFETIME = 600  # Seconds. A worker ends even if its supervisor has gone.


class Tally:
    """Lines in a file that onceward knows nothing of. One small append is all or nothing."""

    def __init__(self, path):
        self._path = Path(path)

    def add(self, **line):
        # Padded, so that no line crosses a page, where a kill could tear it.
        data = json.dumps(line).encode().ljust(511) + b"\n"
        assert len(data) == 512
        with self._path.open("ab", buffering=0) as file:
            file.write(data)

    def __len__(self):
        return self._path.stat().st_size // 512 if self._path.exists() else 0

    def lines(self, start=0):
        if not (count := len(self)):
            return []
        with self._path.open("rb") as file:
            file.seek(start * 512)
            return [json.loads(file.read(512)) for _ in range(start, count)]

    def mentions(self, text):
        return len(self) > 0 and json.dumps(text).encode() in self._path.read_bytes()


class Crew:
    """Processes that each call `work(url, folder, seed, *more)` until they are killed. None may raise."""

    def __init__(self, size, random, work, url, folder, *more):
        self._size, self._random, self._folder = size, random, folder
        self._work, self._url, self._more = work, url, more
        self._workers = []

    def __enter__(self):
        for _ in range(self._size):
            self._hire()
        return self

    def __exit__(self, *error):
        while self._workers:
            self._kill(0)
        self._check()

    @property
    def pids(self):
        return [it.pid for it in self._workers]

    def replace_one(self, pid=None):
        self._check()
        self._kill(self.pids.index(pid) if pid else self._random.randrange(self._size))
        self._hire()

    def wait_until(self, condition, what):
        wait_until(lambda: self._check() or condition(), what)

    def _hire(self):
        arguments = (self._work, self._url, self._folder, self._random.getrandbits(64), *self._more)
        (worker := PROCESSES.Process(target=_serve, args=arguments, daemon=True)).start()
        self._workers.append(worker)

    def _kill(self, number):
        worker = self._workers.pop(number)
        worker.kill()
        worker.join()
        worker.close()

    def _check(self):
        for path in self._folder.glob("error-*"):
            raise AssertionError(path.read_text())


def _serve(work, url, folder, *more):
    signal.alarm(LIFETIME)
    try:
        work(url, folder, *more)
    except BaseException:
        (folder / f"error-{os.getpid()}").write_text(traceback.format_exc())
        raise


def check_audit(url):
    audit = subprocess.run([sys.executable, "-m", "onceward", "audit", url], capture_output=True, text=True)
    assert audit.returncode == 0, audit.stdout + audit.stderr


def command(manual, campaign, kills=1000, **numbers):
    """Runs `campaign(url, folder, server, options)` on a new store. `numbers` are further options."""
    parser = argparse.ArgumentParser(description=manual.partition("\n")[0])
    parser.add_argument("store", choices=["sqlite", "file", "postgresql"])
    parser.add_argument("--kills", type=int, default=kills)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    for name, text in numbers.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=0, metavar="N", help=text)
    options, began, server = parser.parse_args(), time.monotonic(), None
    with ExitStack() as stack:
        if options.keep:
            (folder := options.keep.resolve()).mkdir()
        else:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="onceward-campaign-")))
        url = f"sqlite:///{folder}/store" if options.store == "sqlite" else f"file://{folder}/store"
        if options.store == "postgresql":
            url = (server := stack.enter_context(Postgres())).empty_database()
        report = campaign(url, folder, server, options)
    print(json.dumps({"store": options.store, **report, "seconds": round(time.monotonic() - began)}))
