"""A disk that is full, read-only, failing or locked gives a named error, and loses nothing."""

import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from onceward import StoreError
from stores.support import PATIENCE, echo, need, perform, started

HERE = Path(__file__).parent
OWN_MOUNTS = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]


def tell(story, url, folder, prefix=(), **environment):
    command = [*prefix, sys.executable, "-m", "stores.bad_disks", story, url, folder]
    done = subprocess.run(
        command,
        cwd=HERE.parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("story", ["full_disk", "read_only_folder"])
def test_on_a_real_file_system(story, local_url, tmp_path):
    trial = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    need(
        shutil.which("unshare") and subprocess.run(trial).returncode == 0,
        "to mount in a namespace of its own",
    )
    tell(story, local_url, tmp_path, OWN_MOUNTS)


def test_a_failed_fsync(local_url, tmp_path, tmp_path_factory):
    need(sys.platform == "linux" and shutil.which("cc"), "Linux and a C compiler")
    shim = tmp_path_factory.mktemp("shim") / "shim.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, HERE / "failing_sync.c"], check=True)
    tell("failed_fsync", local_url, tmp_path, LD_PRELOAD=str(shim))


@contextmanager
def locked_by_another(url, path):
    if url.startswith("sqlite:"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("BEGIN IMMEDIATE")
            yield
    else:
        with next(path.glob("logs/*/.lock")).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def test_a_held_lock_is_waited_for_and_then_named(local_url, tmp_path):
    ran = []
    executor = lambda effect: ran.append(effect.id) or echo(effect)  # noqa: E731
    with started(local_url, executor=executor, lock_timeout=0.1) as kernel:
        before = kernel.status("s")
        with locked_by_another(local_url, tmp_path / "store"):
            for attempt in (lambda: perform(kernel, "x"), lambda: kernel.cancel("s")):
                with pytest.raises(StoreError, match="store-busy"):
                    attempt()
            assert (kernel.status("s"), ran) == (before, [])
        assert (perform(kernel, "x").outcome, ran) == ("advanced", ["x"])
