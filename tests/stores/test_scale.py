"""Work and memory that do not grow with a store, and input at and past each limit."""

import gc
import tracemalloc
from contextlib import closing
from functools import reduce

import pytest

from onceward import Done, Effect, InvalidInput, Kernel, Operation
from onceward.kernel.authority import inputs
from onceward.kernel.sizes import SIZES
from onceward.stores.files import frames
from onceward.stores.urls import open_backend
from stores.support import do, perform, started


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), 0)


def effects(count):
    return [Effect(str(number), "work") for number in range(count)]


def test_opening_a_long_log_of_files_reads_only_its_tail(tmp_path, monkeypatch):
    with closing(open_backend(url := f"file://{tmp_path}/store")) as writer:
        for position in range(3000):
            writer.append("log", position, b"%d" % position, [f"k{position}"])
    read, offsets = frames.read, []
    monkeypatch.setattr(frames, "read", lambda file, offset: offsets.append(offset) or read(file, offset))
    reader = open_backend(url)
    assert (reader.read("log", 7, 1), reader.find("log", "k1500", 3000)) == ([b"7"], b"1500")
    assert len(offsets) <= SIZES.tail_records + 2
    assert len(list(tmp_path.glob("store/logs/*/index-*"))) <= 4


def test_memory_does_not_grow_with_the_subjects_touched(durable_url, monkeypatch):
    monkeypatch.setattr(SIZES, "cached_subjects", 16)
    monkeypatch.setattr(SIZES, "cached_logs", 16)

    def held_after(numbers):
        for number in numbers:
            kernel.create(str(number), nodes={"a": {}})
            kernel.status(str(number))
        gc.collect()
        # pathlib interns names, and the table of interned strings grows in leaps of its own.
        snapshot = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*pathlib*")])
        return sum(trace.size for trace in snapshot.traces)

    tracemalloc.start()
    try:
        with Kernel.open(durable_url) as kernel:
            before, after = held_after(range(100)), held_after(range(100, 400))
    finally:
        tracemalloc.stop()
    assert after - before < 300 * 100  # A subject that is kept takes over 1,000 bytes.


def test_input_at_the_limits_is_kept(durable_url):
    name = "".join(chr(0x20000 + 83 * number) for number in range(inputs.MAX_ID_LENGTH))
    value = [nested(inputs.MAX_JSON_DEPTH - 1), "x" * 3_000_000]
    with started(durable_url, name, [name], executor=lambda effect: Done(effect.payload, usage={})) as kernel:
        assert perform(kernel, name, name, name, value).outcome == "advanced"
        assert (
            do(kernel, "perform", name, node=name, effects=effects(2000), together=True).outcome == "advanced"
        )
    with Kernel.open(durable_url) as kernel:
        assert kernel.status(name).effects[name].value == value
        assert kernel.status(name).effects["1999"].status == "completed"


@pytest.mark.parametrize(
    ("attempt", "named"),
    [
        (lambda kernel: Effect("x", "work", "x" * inputs.MAX_JSON_BYTES), "the limit is 67,108,864"),
        (lambda kernel: Effect("x", "work", nested(inputs.MAX_JSON_DEPTH + 1)), "nested more than 100 deep"),
        (lambda kernel: kernel.create("x" * 513, nodes={"a": {}}), "the limit is 512"),
        (lambda kernel: kernel.create("t", nodes=dict.fromkeys(range(200_001))), "the limit is 200,000"),
        (lambda kernel: Operation("perform", node="a", effects=effects(1) * 10_001), "the limit is 10,000"),
    ],
)
def test_input_past_a_limit_is_refused_before_any_write(attempt, named):
    with started("memory://") as kernel:
        with pytest.raises(InvalidInput, match=named):
            attempt(kernel)
        assert kernel.subjects() == ["s"]
