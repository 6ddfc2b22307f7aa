"""The file store, with the power cut after every write, fsync and rename."""

import shutil
from collections import Counter
from contextlib import closing
from random import Random
from types import SimpleNamespace

import pytest

from onceward import Kernel, StoreError
from onceward.kernel.sizes import SIZES
from onceward.stores import disk as file_disk
from onceward.stores.files import log
from stores.power import Disk
from stores.support import NO_LIMITS, do, echo, work

EFFECTS = 7
TEARS = 3


@pytest.fixture(autouse=True)
def short_tails(monkeypatch):
    """So that a short history moves the head, merges the index and is checkpointed several times."""
    monkeypatch.setattr(SIZES, "subject_checkpoint", 4)
    monkeypatch.setattr(SIZES, "tail_records", 3)


def open_kernel(folder, executor):
    return Kernel.open(f"file://{folder}/store", executor=executor)


def live_a_life(folder, monkeypatch):
    """Starts from an empty folder. Each moment notes what had been promised, and what had run."""
    promised, ran = [], []

    def execute(effect):
        ran.append(effect.id)
        disk.take_note("effect")
        return echo(effect)

    def promise(what):
        promised.append(what)
        disk.take_note("promise")

    folder.mkdir()
    with monkeypatch.context() as patches:
        disk = Disk(folder, patches, lambda: (tuple(promised), tuple(ran)))
        with closing(disk), open_kernel(folder, execute) as kernel:
            kernel.create("s", nodes={"a": NO_LIMITS})
            promise(None)
            do(kernel, "start", node="a")
            for operation in [work(f"e{number}") for number in range(EFFECTS)]:
                permit = kernel.issue_permit("s", operation)
                promise((operation, permit, kernel.run(operation, permit)))
    return disk


def carry_on(folder, promised, ran):
    """Every promise still holds, and the work can be finished with each effect run exactly once."""
    ran = list(ran)
    with open_kernel(folder, lambda effect: ran.append(effect.id) or echo(effect)) as kernel:
        assert kernel.subjects() == ["s"] or not promised
        for operation, permit, result in filter(None, promised):
            assert kernel.run(operation, permit) == result
        kernel.create("s", nodes={"a": NO_LIMITS})
        for offer in kernel.status("s").offers:
            if offer.operation == "start":
                do(kernel, "start", node="a")
            if offer.operation == "decide":
                do(kernel, "decide", node="a", effect_id=offer.effect_id, happened=offer.effect_id in ran)
        everything = [f"e{number}" for number in range(len(ran) + 1)]
        effects = [work(effect_id).effects[0] for effect_id in everything]
        assert do(kernel, "perform", node="a", effects=effects).outcome == "advanced"
    assert ran == everything


def cut_everywhere(tmp_path, monkeypatch):
    disk, random, cut = live_a_life(tmp_path / "life", monkeypatch), Random(0), tmp_path / "cut"
    fates = [lambda: False, lambda: True, *[lambda: random.random() < 0.5] * TEARS]
    monkeypatch.setattr(file_disk, "sync", lambda descriptor: None)  # The copies are thrown away.
    for _, synced, now, (promised, ran) in disk.moments:
        for fate in fates:
            disk.leave(synced, now, fate, cut)
            carry_on(cut, promised, ran)
            shutil.rmtree(cut)
    return Counter(call for call, *_ in disk.moments)


def test_a_power_cut_at_any_moment_loses_nothing_acknowledged(tmp_path, monkeypatch, caplog):
    cuts = cut_everywhere(tmp_path, monkeypatch)
    print(f"{cuts.total()} moments: {dict(cuts)}")
    assert min(cuts[call] for call in ("pwrite", "fsync", "replace", "effect")) >= EFFECTS
    assert cuts["rename"] and cuts["unlink"]
    assert not caplog.records  # No head, index or checkpoint had to be repaired.


@pytest.mark.parametrize(
    ("module", "name", "careless"),
    [
        (file_disk, "sync_folder", lambda folder: None),
        (log, "disk", SimpleNamespace(**vars(file_disk) | {"sync": lambda descriptor: None})),
    ],
    ids=["of folders", "of appends"],
)
def test_the_simulation_notices_a_missing_sync(tmp_path, monkeypatch, module, name, careless):
    monkeypatch.setattr(module, name, careless)
    with pytest.raises((AssertionError, StoreError)):
        cut_everywhere(tmp_path, monkeypatch)
