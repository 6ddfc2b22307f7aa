"""Stories that need a process of their own: one with a small file system, or with an fsync that fails.

Run as: python -m stores.bad_disks STORY URL FOLDER
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from onceward import Kernel, StoreError
from stores.support import do, echo, perform, started, work

ran = []


def execute(effect):
    ran.append(effect.id)
    return echo(effect)


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def finish(url, kept, effect_id, payload=None):
    """What was acknowledged is still there, and the interrupted effect ends up run exactly once."""
    with Kernel.open(url, executor=execute) as kernel:
        for operation, permit, result in kept:
            assert kernel.run(operation, permit) == result
        if (effect := kernel.status("s").effects.get(effect_id)) and effect.status == "unknown":
            do(kernel, "decide", node="a", effect_id=effect_id, happened=effect_id in ran)
        assert perform(kernel, effect_id, payload=payload).outcome == "advanced"
    assert sorted(ran) == sorted({effect_id, *(operation.effects[0].id for operation, _, _ in kept)})


def keep(kernel, kept, effect_id, payload=None):
    permit = kernel.issue_permit("s", operation := work(effect_id, payload=payload))
    kept.append((operation, permit, kernel.run(operation, permit)))


def full_disk(url, folder):
    mount("-t", "tmpfs", "-o", "size=1m", "tmpfs", folder)
    kept, payload = [], "x" * 3000
    with started(url, executor=execute) as kernel:
        keep(kernel, kept, "first")
        with suppress(OSError), Path(folder, "ballast").open("wb", buffering=0) as ballast:
            while ballast.write(bytes(4096)):
                pass
            pytest.fail("the disk never filled")
        os.truncate(Path(folder, "ballast"), Path(folder, "ballast").stat().st_size - 100_000)
        with pytest.raises(StoreError, match="store-full"):
            for number in range(1000):
                keep(kernel, kept, f"e{number}", payload)
        with pytest.raises(StoreError, match="store-full"):
            kernel.create("other", nodes={f"n{it}": {} for it in range(2000)})
        assert len(kept) > 1 and kernel.subjects() == ["s"]
        Path(folder, "ballast").unlink()
        finish(url, kept, f"e{number}", payload)
        kernel.create("other", nodes={"a": {}})


def read_only_folder(url, folder):
    mount("-t", "tmpfs", "tmpfs", folder)
    kept = []
    with started(url, executor=execute) as kernel:
        keep(kernel, kept, "first")
        before = kernel.status("s")
    mount("-o", "remount,ro", folder)
    for attempt in (
        lambda: perform(Kernel.open(url, executor=execute), "second"),
        lambda: Kernel.open(url).cancel("s"),
        lambda: Kernel.open(url).create("other", nodes={"a": {}}),
        lambda: Kernel.open(url + "-new"),
    ):
        with pytest.raises(StoreError, match="store-read-only"):
            attempt()
    if url.startswith("file:"):  # SQLite cannot read a WAL database without making its -shm file.
        assert Kernel.open(url).status("s") == before
    assert ran == ["first"]
    mount("-o", "remount,rw", folder)
    finish(url, kept, "second")


def failed_fsync(url, folder):
    kept = []
    for checkpoint in ("before-journal", "before-state-commit"):
        for failures in (1, 99):

            def fail_at(reached, checkpoint=checkpoint, failures=failures):
                if reached == checkpoint:
                    os.putenv("SYNCS_TO_FAIL", str(failures))

            effect_id = f"{checkpoint}-{failures}"
            with (
                started(url, executor=execute) as healthy,
                started(url, executor=execute, on_checkpoint=fail_at) as kernel,
            ):
                keep(healthy, kept, f"before {effect_id}")
                # The file store takes the write back, and says so if that could be synced.
                undone = url.startswith("file:") and failures == 1
                with pytest.raises(StoreError, match="store-unavailable" if undone else "write-unknown"):
                    perform(kernel, effect_id)
                assert (effect_id in ran) == (checkpoint == "before-state-commit")
                os.putenv("SYNCS_TO_FAIL", "0")
                finish(url, kept, effect_id)
                keep(healthy, kept, effect_id)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
