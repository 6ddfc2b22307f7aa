"""Bundles are stored compressed: small, whole, and refused when damaged."""

import base64
from hashlib import sha256
from itertools import count
from random import Random

import pytest

from onceward import Agent, Guard, Reply, Runs, StoreError, ToolCall
from onceward.stores import packing
from onceward.stores.memory import MemoryBackend
from onceward.tooling.audit.store import audit


def test_the_dictionary_that_stored_bundles_need_is_unchanged():
    assert sha256(packing.dictionary().as_bytes()).hexdigest().startswith("64839495f7a1d310c78a4b688dd2f0e0")


def stored_for(turns, result):
    numbers, store = count(), MemoryBackend()

    def look_up(order: int) -> str:
        return result()

    def model(request):
        number = next(numbers)
        return Reply("", [ToolCall(f"c{number}", "look_up", {"order": number})], 1) if number < turns else END

    assert Agent(model, [look_up], store=store, max_turns=turns + 1).run("Go", run_id="r").text == "Done."
    return store


END = Reply("Done.", tokens=1)


def size_of(store):
    return sum(map(len, store.read("run/r", 0, 10**6)))


def test_a_result_is_stored_once_even_when_it_is_trimmed_and_archived():
    random = Random(0)
    trivial = stored_for(120, lambda: "ok")
    large = stored_for(120, lambda: base64.b64encode(random.randbytes(3750)).decode())
    assert sum(it.kind == "compacted" for it in Runs(large).log("r")) > 0
    assert size_of(trivial) < 120 * 1300
    assert size_of(large) - size_of(trivial) < 120 * 3750 * 1.1
    assert audit(large).disagreement is None


def test_a_bundle_with_any_bit_flipped_or_any_end_is_refused_or_reads_the_same():
    Guard(store := MemoryBackend()).once(lambda order: "paid", name="pay")(7)
    (log,) = store.logs()
    packed = store.read(log, 1, 1)[0]
    whole, refused = packing.unpack(packed, "it"), 0
    after_the_magic = range(4 * 8, len(packed) * 8)
    flipped = [
        (int.from_bytes(packed, "little") ^ 1 << bit).to_bytes(len(packed), "little")
        for bit in after_the_magic
    ]
    for damaged in (*flipped, *(packed[:end] for end in range(4, len(packed))), packed + b"\0"):
        try:
            assert packing.unpack(damaged, "it") == whole
        except StoreError as error:
            assert error.code == "record-corrupted"
            refused += 1
    assert refused > 8 * len(packed)


def test_a_bundle_that_has_lost_its_first_bytes_is_refused():
    whole, damaged = stored_for(0, str), MemoryBackend()
    for position, record in enumerate(whole.read("run/r", 0, 9)):
        damaged.append("run/r", position, record[1:], [])
    with pytest.raises(StoreError, match="record-corrupted: record 0"):
        Runs(damaged).status("r")
